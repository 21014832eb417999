#include "lower/families/resample.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lower/copy.h"

namespace systile::lowering {
namespace {

/// Axes share a pass over the data as long as that takes no more operations than this.
constexpr size_t kMostPiecesInPass = 32;
/// Past this many runs of channels, the array picks them faster.
constexpr size_t kMostChannelRuns = 4;
constexpr int64_t kMostSelectedWeights = 1 << 22;
constexpr double kBlendTolerance = 1e-6;

/// Evenly spaced outputs with evenly spaced sources.
struct Run {
  int64_t output = 0;
  int64_t output_step = 1;
  int64_t count = 1;
  Source source;
  int64_t source_step = 0;

  bool extends_to(const Source& next) const {
    if (source.index == Source::kFiller || next.index == Source::kFiller) return source.index == next.index;
    if (std::abs(next.blend - source.blend) > kBlendTolerance || (next.blend > 0) != (source.blend > 0))
      return false;
    return count == 1 ? next.index >= source.index : next.index == source.index + count * source_step;
  }
};

using Runs = std::vector<Run>;

Runs runs_with_period(const Sources& sources, int64_t period) {
  Runs runs;
  for (int64_t phase = 0; phase < period; ++phase) {
    for (int64_t output = phase; output < std::ssize(sources); output += period) {
      if (output == phase || !runs.back().extends_to(sources[output])) {
        runs.push_back({output, period, 1, sources[output]});
      } else if (++runs.back().count == 2) {
        runs.back().source_step = sources[output].index - runs.back().source.index;
      }
    }
  }
  return runs;
}

/// A resize repeats its pattern as often as its two extents have a factor in common.
Runs fewest_runs(const Sources& sources, int64_t input_extent) {
  const Runs plain = runs_with_period(sources, 1);
  const Runs periodic =
      runs_with_period(sources, std::ssize(sources) / std::gcd(std::ssize(sources), input_extent));
  return periodic.size() < plain.size() ? periodic : plain;
}

bool blends(const Runs& runs) {
  return std::any_of(runs.begin(), runs.end(), [](const Run& run) { return run.source.blend > 0; });
}

bool fills(const Runs& runs) {
  return std::any_of(runs.begin(), runs.end(),
                     [](const Run& run) { return run.source.index == Source::kFiller; });
}

/// One reading of the data, which resamples these axes. At most one of them blends.
using Pass = std::vector<std::pair<int64_t, Runs>>;

/// A block of the output that one operation can write.
struct Piece {
  Stored from;
  Stored to;
  bool is_filler = false;
  double blend = 0;
  /// From each element to the one that it blends with.
  int64_t neighbour = 0;
};

class Resampler {
 public:
  Resampler(Context& context, const std::map<int64_t, Sources>& axes, float filler, Stored input)
      : context_(context),
        axes_(axes),
        filler_(filler),
        value_(std::move(input)),
        order_(value_.elements.order()) {
    for (const auto& axis : axes)
      add(axis.first, fewest_runs(axis.second, value_.elements.shape[axis.first]));
  }

  void define(const std::string& name) {
    if (passes_.empty()) return context_.alias(name, value_);
    for (size_t i = 0; i < passes_.size(); ++i) {
      Shape shape = value_.elements.shape;
      for (const auto& axis : passes_[i]) shape[axis.first] = std::ssize(axes_.at(axis.first));
      // The filler may lie outside the input's grid.
      const Grid grid =
          filler_ != 0 || context_.value(name).quantization ? context_.grid_for(name) : value_.grid;
      const bool is_result = i + 1 == passes_.size() && shape == context_.shape(name);
      const Stored to = is_result
                            ? context_.allocate(name, order_, grid)
                            : Stored{context_.scratch(shape, order_), filler_ != 0 ? grid : value_.grid};
      run(passes_[i], to);
      value_ = to;
      if (is_result) return;
    }
    context_.alias(name, value_);
  }

 private:
  bool selects_channels(int64_t axis, const Runs& runs) const {
    return runs.size() > kMostChannelRuns && axis == order_.back() &&
           value_.elements.is_contiguous_along(axis) && !blends(runs) && !fills(runs) &&
           value_.elements.shape[axis] * std::ssize(axes_.at(axis)) <= kMostSelectedWeights;
  }

  void add(int64_t axis, const Runs& runs) {
    const Run& first = runs[0];
    if (runs.size() == 1 && !blends(runs) && !fills(runs) && (first.count == 1 || first.source_step > 0)) {
      value_.elements = value_.elements.sliced(axis, first.source.index, first.count, first.source_step);
      return;
    }
    size_t pieces = runs.size();
    bool joins = !passes_.empty() && !selects_channels(axis, runs);
    for (size_t i = 0; joins && i < passes_.back().size(); ++i) {
      const auto& other = passes_.back()[i];
      pieces *= other.second.size();
      joins = pieces <= kMostPiecesInPass && !(blends(runs) && blends(other.second)) &&
              !selects_channels(other.first, other.second);
    }
    if (!joins) passes_.emplace_back();
    passes_.back().emplace_back(axis, runs);
  }

  void run(const Pass& pass, const Stored& to) {
    const int64_t axis = pass[0].first;
    if (pass.size() > 1 || !selects_channels(axis, pass[0].second)) return split(pass, 0, {value_, to});
    Integers indices;
    for (const Source& source : axes_.at(axis)) indices.push_back(source.index);
    select_channels(context_, value_, axis, indices, to);
  }

  void split(const Pass& pass, size_t depth, const Piece& whole) {
    if (depth == pass.size()) return write(whole);
    const int64_t axis = pass[depth].first;
    for (const Run& run : pass[depth].second) {
      Piece piece = whole;
      piece.to.elements = whole.to.elements.sliced(axis, run.output, run.count, run.output_step);
      piece.from.elements = whole.from.elements.sliced(axis, run.source.index, run.count, run.source_step);
      piece.is_filler |= run.source.index == Source::kFiller;
      if (run.source.blend > 0) {
        piece.blend = run.source.blend;
        piece.neighbour = whole.from.elements.strides[axis];
      }
      split(pass, depth + 1, piece);
    }
  }

  void write(const Piece& piece) {
    if (piece.is_filler) return fill(piece.to);
    if (piece.blend == 0) return copy(context_, piece.from, piece.to);
    Stored next = piece.from;
    next.elements.offset += piece.neighbour;
    append_sum(context_, {{piece.from, {1 - piece.blend}}, Term{next, {piece.blend}}},
               {piece.to.elements, Target(piece.to.grid)});
  }

  /// Repeats one constant run along the innermost axis.
  void fill(const Stored& to) {
    Shape shape(order_.size(), 1);
    const int64_t length = shape[order_.back()] = to.elements.shape[order_.back()];
    Stored run = context_.store_constant(
        Tensor::of(DType::Float32, shape, std::vector<float>(length, filler_)), order_, to.grid);
    run.elements = run.elements.broadcast_to(to.elements.shape);
    copy(context_, run, to);
  }

  Context& context_;
  const std::map<int64_t, Sources>& axes_;
  float filler_;
  Stored value_;
  Order order_;
  std::vector<Pass> passes_;
};

}  // namespace

void resample(Context& context, const Step& step, const std::map<int64_t, Sources>& axes, float filler) {
  const std::string& name = step.head->inputs[0];
  Resampler(context, axes, filler, context.read_plain(name, context.order_of(name))).define(step.output);
}

}  // namespace systile::lowering
