// Operators that sum, search or sort along axes, in double or int64.

#include <systile/base/parallel.h>
#include <systile/base/vectorized.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "arithmetic.h"
#include "layout.h"
#include "rows.h"

namespace systile::host {
namespace {

/// Calls visit(a copy of `input` as double or int64, a value of that type).
template <typename Visit>
auto with_widened(const Tensor& input, Visit visit) {
  if (is_float(input.type())) return visit(input.cast(DType::Float64), double{});
  return visit(input.cast(DType::Int64), int64_t{});
}

enum class Reduction { Sum, Mean, Product, Max, Min, L1, L2, SumSquare, LogSumExp };

/// The powers are taken relative to the largest value, so that none overflows.
template <typename T>
double log_sum_exp(std::span<const T> values) {
  const auto largest =
      static_cast<double>(std::accumulate(values.begin(), values.end(), values[0], larger<T>));
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const T value : values) sum += std::exp(static_cast<double>(value) - largest);
  return largest + std::log(sum);
}

template <typename T>
T reduce_values(Reduction kind, std::span<const T> values) {
  const auto fold = [&](T start, auto step) {
    return std::accumulate(values.begin(), values.end(), start, step);
  };
  const auto add_square = [](T sum, T x) { return wrapping_add(sum, wrapping_multiply(x, x)); };
  switch (kind) {
    case Reduction::Sum:
      return fold(0, wrapping_add<T>);
    case Reduction::Mean:
      return fold(0, wrapping_add<T>) / static_cast<T>(values.size());
    case Reduction::Product:
      return fold(1, wrapping_multiply<T>);
    case Reduction::Max:
      return fold(values[0], larger<T>);
    case Reduction::Min:
      return fold(values[0], smaller<T>);
    case Reduction::L1:
      return fold(0, [](T sum, T x) { return x < 0 ? wrapping_subtract(sum, x) : wrapping_add(sum, x); });
    case Reduction::L2:
      return static_cast<T>(std::sqrt(std::abs(static_cast<double>(fold(0, add_square)))));
    case Reduction::SumSquare:
      return fold(0, add_square);
    case Reduction::LogSumExp:
      return static_cast<T>(log_sum_exp(values));
  }
  throw InternalError("unknown reduction");
}

/// One Result for each row of that length, which is not 0.
template <typename Result, typename T, typename Reduce>
Tensor reduce_rows(DType type, std::span<const T> rows, int64_t length, const Reduce& reduce) {
  Tensor result = Tensor::unfilled(type, {std::ssize(rows) / length});
  Result* results = result.mutable_values<Result>().data();
  parallel_stretches(result.size(), length, [&](int64_t begin, int64_t end) {
    vectorized([=] {
      for (int64_t row = begin; row < end; ++row) results[row] = reduce(rows.subspan(row * length, length));
    });
  });
  return result;
}

Tensor reduce_rows(Reduction kind, const Tensor& rows, int64_t length) {
  using Floats = std::span<const float>;
  if (rows.type() == DType::Float32 && kind == Reduction::Max)
    return reduce_rows<float>(rows.type(), rows.values<float>(), length,
                              [](Floats row) { return largest_of(row); });
  if (rows.type() == DType::Int8 && kind == Reduction::Max)
    return reduce_rows<int8_t>(rows.type(), rows.values<int8_t>(), length,
                               [](std::span<const int8_t> row) { return largest_of(row); });
  if (rows.type() == DType::Float32 && (kind == Reduction::Sum || kind == Reduction::Mean)) {
    const auto divisor = static_cast<double>(kind == Reduction::Mean ? length : 1);
    return reduce_rows<double>(DType::Float64, rows.values<float>(), length,
                               [=](Floats row) { return sum_of(row) / divisor; });
  }
  return with_widened(rows, [&]<typename T>(const Tensor& wide, T) {
    return reduce_rows<T>(wide.type(), wide.values<T>(), length,
                          [=](std::span<const T> row) { return reduce_values(kind, row); });
  });
}

/// What reducing no values gives. Casting saturates the infinities to an integer type's ends.
double empty_reduction(Reduction kind, DType type) {
  if (kind == Reduction::Max) return type == DType::Bool ? 0 : -HUGE_VAL;
  if (kind == Reduction::LogSumExp) return -HUGE_VAL;
  if (kind == Reduction::Min) return HUGE_VAL;
  if (kind == Reduction::Mean) return std::nan("");
  return kind == Reduction::Product ? 1 : 0;
}

Shape reduced_shape(const Shape& input, const Integers& axes, bool keeps_axes) {
  Shape shape;
  for (int64_t axis = 0; axis < std::ssize(input); ++axis) {
    const bool is_reduced = std::count(axes.begin(), axes.end(), axis) > 0;
    if (!is_reduced || keeps_axes) shape.push_back(is_reduced ? 1 : input[axis]);
  }
  return shape;
}

Plan plan_reduction(const Call& call, Reduction kind, const Integers& axes, bool keeps_axes) {
  if (kind == Reduction::LogSumExp) call.expect_float();
  if (kind != Reduction::Max && kind != Reduction::Min) call.expect_number();
  const Shape shape = reduced_shape(call.shape(), axes, keeps_axes);
  Integers reduced_last = first_integers(call.rank());
  std::stable_partition(reduced_last.begin(), reduced_last.end(),
                        [&](int64_t axis) { return std::count(axes.begin(), axes.end(), axis) == 0; });
  return produce(call.type(), shape, [=](Inputs inputs) {
    if (inputs[0]->size() == 0) return broadcast(scalar(empty_reduction(kind, inputs[0]->type())), shape);
    return reduce_rows(kind, transpose(*inputs[0], reduced_last), inputs[0]->size() / element_count(shape));
  });
}

template <Reduction kKind>
Plan reduce(const Call& call) {
  Integers axes = call.has(1) ? resolve_axes(call.constant_integers(1, "axes"), call.rank()) : Integers{};
  if (!call.flag("noop_with_empty_axes") && axes.empty()) axes = first_integers(call.rank());
  return plan_reduction(call, kKind, axes, call.flag("keepdims", true));
}

template <Reduction kKind>
Plan global_pool(const Call& call) {
  call.expect_float();
  call.expect_rank_at_least(3);
  Integers axes = first_integers(call.rank());
  axes.erase(axes.begin(), axes.begin() + 2);
  return plan_reduction(call, kKind, axes, true);
}

/// A total order, in which NaN is above every number.
template <typename T>
bool is_below(T a, T b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

struct Ranking {
  Lanes lanes;
  int64_t count;
  bool largest_first;
  bool last_of_ties_first;
};

/// The `count` best values of each lane, in order, and their indices.
template <typename T>
std::vector<Tensor> rank_lanes(const Tensor& input, const Ranking& ranking) {
  const Lanes& from = ranking.lanes;
  const Lanes to{from.outer, ranking.count, from.inner};
  Tensor values(input.type(), {to.count() * to.length});
  Tensor indices(DType::Int64, values.shape());
  T* best = values.mutable_values<T>().data();
  int64_t* places = indices.mutable_values<int64_t>().data();
  constexpr int64_t kComparisonCost = 16;
  parallel_stretches(from.count(), kComparisonCost * from.length, [&](int64_t lane, int64_t end) {
    for (Integers order(from.length); lane < end; ++lane) {
      const T* first = input.values<T>().data() + from.start(lane);
      std::iota(order.begin(), order.end(), 0);
      std::partial_sort(order.begin(), order.begin() + to.length, order.end(), [&](int64_t i, int64_t j) {
        if (is_below(first[j * from.inner], first[i * from.inner])) return ranking.largest_first;
        if (is_below(first[i * from.inner], first[j * from.inner])) return !ranking.largest_first;
        return ranking.last_of_ties_first ? i > j : i < j;
      });
      for (int64_t place = 0; place < to.length; ++place) {
        best[to.start(lane) + place * to.inner] = first[order[place] * from.inner];
        places[to.start(lane) + place * to.inner] = order[place];
      }
    }
  });
  return {values, indices};
}

std::vector<Tensor> best_of(const Tensor& input, const Ranking& ranking) {
  if (input.type() == DType::Float32) return rank_lanes<float>(input, ranking);
  return with_widened(input, [&]<typename T>(const Tensor& wide, T) { return rank_lanes<T>(wide, ranking); });
}

Tensor index_of_best(const Tensor& input, const Ranking& ranking) {
  if ((input.type() != DType::Float32 && input.type() != DType::Int8) || !ranking.largest_first ||
      ranking.last_of_ties_first)
    return best_of(input, ranking)[1];
  const Lanes& lanes = ranking.lanes;
  const Tensor rows = transpose(input.reshaped({lanes.outer, lanes.length, lanes.inner}), {0, 2, 1});
  const auto search = [](auto row) { return index_of_largest(row); };
  return rows.type() == DType::Int8
             ? reduce_rows<int64_t>(DType::Int64, rows.values<int8_t>(), lanes.length, search)
             : reduce_rows<int64_t>(DType::Int64, rows.values<float>(), lanes.length, search);
}

template <bool kLargest>
Plan arg_extreme(const Call& call) {
  call.expect_number();
  const int64_t axis = call.axis(0);
  require(call.shape()[axis] > 0, "axis {} is empty", axis);
  const Ranking ranking{lanes_along(call.shape(), axis), 1, kLargest, call.flag("select_last_index")};
  return produce(DType::Int64, reduced_shape(call.shape(), {axis}, call.flag("keepdims", true)),
                 [ranking](Inputs inputs) { return index_of_best(*inputs[0], ranking); });
}

// With sorted = 0 any order is right, the sorted one too.
Plan top_k(const Call& call) {
  call.expect_number();
  call.flag("sorted");
  const int64_t axis = call.axis(-1);
  const int64_t count = call.constant_integer(1, "K");
  Shape shape = call.shape();
  require(count >= 0 && count <= shape[axis], "K is {}, but axis {} has {} elements", count, axis,
          shape[axis]);
  const Ranking ranking{lanes_along(shape, axis), count, call.flag("largest", true), false};
  shape[axis] = count;
  return {{{call.type(), shape}, {DType::Int64, shape}},
          [ranking](Inputs inputs) { return best_of(*inputs[0], ranking); }};
}

Plan cumulative_sum(const Call& call) {
  call.expect_number();
  const Lanes lanes = lanes_along(call.shape(), resolve_axis(call.constant_integer(1, "axis"), call.rank()));
  const bool exclusive = call.flag("exclusive");
  const bool reverse = call.flag("reverse");
  return produce(call.type(), call.shape(), [=](Inputs inputs) {
    return with_widened(*inputs[0], [&]<typename T>(Tensor result, T) {
      for (int64_t lane = 0; lane < lanes.count(); ++lane) {
        T* first = result.mutable_values<T>().data() + lanes.start(lane);
        T sum = 0;
        for (int64_t step = 0; step < lanes.length; ++step) {
          T& value = first[(reverse ? lanes.length - 1 - step : step) * lanes.inner];
          const T before = sum;
          sum = wrapping_add(sum, value);
          value = exclusive ? before : sum;
        }
      }
      return result;
    });
  });
}

}  // namespace

std::span<const Row> reduction_operators() {
  static const std::vector<std::string_view> reducing{"keepdims", "noop_with_empty_axes"};
  static const Row rows[] = {
      {{"ArgMax", 1, 1, 1, {"axis", "keepdims", "select_last_index"}}, arg_extreme<true>},
      {{"ArgMin", 1, 1, 1, {"axis", "keepdims", "select_last_index"}}, arg_extreme<false>},
      {{"CumSum", 2, 2, 1, {"exclusive", "reverse"}}, cumulative_sum},
      {{"GlobalAveragePool", 1, 1, 1, {}}, global_pool<Reduction::Mean>},
      {{"GlobalMaxPool", 1, 1, 1, {}}, global_pool<Reduction::Max>},
      {{"ReduceL1", 1, 2, 1, reducing}, reduce<Reduction::L1>},
      {{"ReduceL2", 1, 2, 1, reducing}, reduce<Reduction::L2>},
      {{"ReduceLogSumExp", 1, 2, 1, reducing}, reduce<Reduction::LogSumExp>},
      {{"ReduceMax", 1, 2, 1, reducing}, reduce<Reduction::Max>},
      {{"ReduceMean", 1, 2, 1, reducing}, reduce<Reduction::Mean>},
      {{"ReduceMin", 1, 2, 1, reducing}, reduce<Reduction::Min>},
      {{"ReduceProd", 1, 2, 1, reducing}, reduce<Reduction::Product>},
      {{"ReduceSum", 1, 2, 1, reducing}, reduce<Reduction::Sum>},
      {{"ReduceSumSquare", 1, 2, 1, reducing}, reduce<Reduction::SumSquare>},
      {{"TopK", 2, 2, 2, {"axis", "largest", "sorted"}}, top_k},
  };
  return rows;
}

}  // namespace systile::host
