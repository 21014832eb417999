#include "simplify/rearrangement.h"

#include <algorithm>
#include <numeric>

#include "simplify/movement.h"

namespace systile {
namespace {

/// Longer than any exporter's, and short enough that following every path stays linear.
constexpr size_t kLongestPath = 32;

}  // namespace

Rearrangement::Rearrangement(const Composer& composer, const std::string& source)
    : composer_(&composer), source_(source), shape_(composer.shape(source)) {
  if (element_count(shape_) > 1) runs_ = {{element_count(shape_), 1}};
}

std::optional<std::vector<Rearrangement::Runs>> Rearrangement::split() const {
  std::vector<Runs> axes(shape_.size());
  Runs left = runs_;
  for (size_t axis = shape_.size(); axis-- > 0;) {
    for (int64_t wanted = shape_[axis]; wanted > 1;) {
      Run& run = left.back();
      const int64_t taken = std::min(wanted, run.extent);
      if (wanted % taken != 0 || run.extent % taken != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {taken, run.stride});
      wanted /= taken;
      run = {run.extent / taken, run.stride * taken};
      if (run.extent == 1) left.pop_back();
    }
  }
  return axes;
}

std::vector<Rearrangement::Runs> Rearrangement::axes() {
  if (!split()) *this = Rearrangement(*composer_, spell());
  return split().value();
}

void Rearrangement::join(const std::vector<Runs>& axes) {
  shape_.clear();
  runs_.clear();
  for (const Runs& axis : axes) {
    shape_.push_back(1);
    for (const Run& run : axis) {
      shape_.back() *= run.extent;
      if (!runs_.empty() && runs_.back().stride == run.extent * run.stride) {
        runs_.back() = {runs_.back().extent * run.extent, run.stride};
      } else if (run.extent > 1) {
        runs_.push_back(run);
      }
    }
  }
}

Rearrangement& Rearrangement::reshape(const Shape& shape) {
  shape_ = shape;
  return *this;
}

Rearrangement& Rearrangement::transpose(const Integers& permutation) {
  const std::vector<Runs> before = axes();
  std::vector<Runs> after;
  for (const int64_t axis : permutation) after.push_back(before[axis]);
  join(after);
  return *this;
}

Rearrangement& Rearrangement::swap_last_axes() {
  std::vector<Runs> all = axes();
  std::iter_swap(all.rbegin(), all.rbegin() + 1);
  join(all);
  return *this;
}

Rearrangement& Rearrangement::broadcast(const Shape& shape) {
  if (element_count(shape) == element_count(shape_)) return reshape(shape);
  std::vector<Runs> all = axes();
  all.insert(all.begin(), shape.size() - all.size(), {});
  for (size_t axis = 0; axis < all.size(); ++axis) {
    if (all[axis].empty()) all[axis] = {{shape[axis], 0}};
  }
  join(all);
  return *this;
}

Rearrangement& Rearrangement::apply(const Graph& graph, const Node& node) {
  return node.op == "Transpose" ? transpose(permutation_of(graph, node))
                                : broadcast(graph.values.at(node.outputs[0]).shape);
}

int64_t Rearrangement::repeats(int64_t axis) {
  const Runs runs = axes()[axis];
  return !runs.empty() && runs.back().stride == 0 ? runs.back().extent : 1;
}

Rearrangement& Rearrangement::drop_repeats(int64_t axis, int64_t count) {
  if (count == 1) return *this;
  std::vector<Runs> all = axes();
  all[axis].back().extent /= count;
  join(all);
  return *this;
}

Rearrangement& Rearrangement::narrow(int64_t axis, int64_t count, const std::string& part) {
  std::vector<Runs> all = axes();
  const Run cut = all[axis].at(0);
  all[axis][0].extent = count;
  for (Runs& runs : all) {
    for (Run& run : runs) run.stride = run.stride > cut.stride ? run.stride / cut.extent * count : run.stride;
  }
  source_ = part;
  join(all);
  return *this;
}

std::string Rearrangement::spell() const {
  const Composer& c = *composer_;
  const auto reshaped = [&](const std::string& name, const Shape& shape) {
    return c.shape(name) == shape ? name : c.reshape(name, shape);
  };
  // If each axis is one run, the Transpose can give the shape itself.
  Runs runs = runs_;
  const std::optional<std::vector<Runs>> axes = split();
  if (axes && std::ranges::all_of(*axes, [](const Runs& axis) { return axis.size() <= 1; })) {
    runs.clear();
    for (const Runs& axis : *axes) runs.push_back(axis.empty() ? Run() : axis[0]);
  }
  Shape distinct;
  Shape whole;
  Integers strides;
  for (const Run& run : runs) {
    distinct.push_back(run.stride == 0 ? 1 : run.extent);
    whole.push_back(run.extent);
    // An axis of one element stays behind its neighbour.
    strides.push_back(run.stride != 0 ? run.stride : strides.empty() ? INT64_MAX : strides.back());
  }
  Integers order(runs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  std::string result = source_;
  if (moves_data(distinct, order))
    result = c.transpose(reshaped(result, permuted(distinct, order)), inverse(order));
  if (distinct != whole) result = c.op("Expand", {reshaped(result, distinct), c.list(whole)});
  return reshaped(result, shape_);
}

bool rearranges(const Node& node) {
  return node.op == "Reshape" || node.op == "Transpose" || node.op == "Expand";
}

Path path_to(Editor& editor, const std::string& name, const std::function<bool(const Node&)>& passes) {
  Path path{name, {}};
  while (path.nodes.size() < kLongestPath && !editor.value(path.source).quantization) {
    const Node* node = editor.producer(path.source);
    if (node == nullptr || !passes(*node)) break;
    path.nodes.insert(path.nodes.begin(), node);
    path.source = node->inputs[editor.constant(node->inputs[0]) != nullptr ? 1 : 0];
  }
  return path;
}

}  // namespace systile
