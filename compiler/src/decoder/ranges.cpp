#include "decoder/ranges.h"

#include <systile/compiler/interpret.h>
#include <systile/isa/error.h>

#include <cmath>
#include <set>

#include "formats/activation.h"
#include "place/passes.h"

namespace systile::decoder {
namespace {

/// So many different tokens are tried at position 0.
constexpr size_t kFirstTokens = 48;
/// Position 0 gets ranges of its own if it would cost the others more than two bits.
constexpr float kMostShared = 4;
/// Text has long tails, and 16 bits can spare this on top of the bit that every wide format does.
constexpr float kHeadroom = 1.5F;
/// A wide table spans the output's range at most, and must reach to where an activation is straight.
constexpr float kLeastActivationReach = 6;

struct Extremes {
  float min = HUGE_VALF;
  float max = -HUGE_VALF;

  void add(const Extremes& other) { *this = {std::min(min, other.min), std::max(max, other.max)}; }
  float reach() const { return std::max({-min, max, 0.0F}); }
};

struct Seen {
  Extremes first;
  Extremes later;
  bool finite = true;
  /// For each channel of tokens x channels.
  struct Channel {
    Extremes extremes;
    double first_sum = 0;
    double later_sum = 0;
  };
  std::vector<Channel> channels;
};

class Calibrator {
 public:
  Calibrator(Form& form, const DecoderOptions& options)
      : form_(form), graph_(form.graph), options_(options) {}

  DecoderRanges run() {
    const std::vector<Tokens> sequences = pieces();
    const int64_t count = std::ssize(sequences);
    std::set<int64_t> known;
    Tokens firsts;
    for (int64_t index = 0; const Tokens& tokens : sequences) {
      if (options_.progress) options_.progress("calibrating", index, count);
      // Keys turn with their position, so the sequences are spread over the context. The last one ends it.
      const int64_t room = options_.context - std::ssize(tokens);
      observe(tokens, count > 1 ? room * index / (count - 1) : room, false);
      ++index;
      for (const int64_t token : tokens) {
        if (firsts.size() < kFirstTokens && known.insert(token).second) firsts.push_back(token);
      }
    }
    require(later_tokens_ > 0, "{}: calibration needs a sequence of more than one token", graph_.source);
    observe(firsts, 0, true);
    for (const AttentionMaps& maps : form_.attentions) choose_maps(maps);
    leave_room_for_tables();

    const bool is_apart = std::ranges::any_of(seen_, [](const auto& entry) {
      const Seen& seen = entry.second;
      return seen.finite && seen.later.reach() > 0 && seen.first.reach() > kMostShared * seen.later.reach();
    });
    if (!is_apart) return {ranges(true), std::nullopt};
    return {ranges(false), ranges(true)};
  }

 private:
  std::vector<Tokens> pieces() const {
    std::vector<Tokens> found;
    for (const Tokens& tokens : options_.calibration) {
      for (int64_t index = 0; const int64_t token : tokens) {
        require(
            token >= 0 && token < form_.vocabulary(),
            "{}: calibration has the token {}, and the vocabulary is 0 to {}; use the model's own tokenizer",
            graph_.source, token, form_.vocabulary() - 1);
        if (index++ % options_.context == 0) found.emplace_back();
        found.back().push_back(token);
      }
    }
    return found;
  }

  /// All but the first token lie `gap` further on; or else each is at position 0, and alone.
  void observe(const Tokens& tokens, int64_t gap, bool are_alone) {
    const int64_t count = std::ssize(tokens);
    Integers positions(count);
    std::vector<uint8_t> visible(count * count);
    for (int64_t row = 0; row < count; ++row) {
      if (!are_alone && row > 0) positions[row] = row + gap;
      for (int64_t key = are_alone ? row : 0; key <= row; ++key) visible[row * count + key] = 1;
    }
    const int64_t firsts = are_alone ? count : 1;
    first_tokens_ += firsts;
    later_tokens_ += count - firsts;
    const Sample inputs{Tensor::of(DType::Int64, {1, count}, tokens),
                        Tensor::of(DType::Int64, {1, count}, positions),
                        Tensor::of(DType::Bool, {1, 1, count, count}, visible)};
    interpret(form_.for_tokens(count), inputs, {.observe = [&](const std::string& name, const Tensor& value) {
                if (value.type() == DType::Float32) add(name, value, firsts);
              }});
  }

  void add(const std::string& name, const Tensor& value, int64_t firsts) {
    Seen& seen = seen_[name];
    const Shape& shape = value.shape();
    const Shape& general = graph_.values.at(name).shape;
    const auto axis = static_cast<size_t>(std::ranges::find(general, Form::kTokens) - general.begin());
    const bool has_tokens = axis < shape.size();
    const bool has_channels = axis == 0 && shape.size() == 2;
    const int64_t run =
        has_tokens ? element_count({shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, shape.end()})
                   : value.size();
    if (has_channels) seen.channels.resize(run);
    for (int64_t row = 0; row * run < value.size(); ++row) {
      const std::span<const float> reals = value.values<float>().subspan(row * run, run);
      const bool is_first = has_tokens && row % shape[axis] < firsts;
      Extremes own;
      bool finite = true;
      for (const float real : reals) {
        own.add({real, real});
        finite &= std::isfinite(real);
      }
      (is_first ? seen.first : seen.later).add(own);
      seen.finite &= finite;
      for (int64_t c = 0; has_channels && c < run; ++c) {
        Seen::Channel& channel = seen.channels[c];
        channel.extremes.add({reals[c], reals[c]});
        (is_first ? channel.first_sum : channel.later_sum) += reals[c];
      }
    }
  }

  /// A step and a middle for each channel, with which it fills the cache's 8 bits.
  std::pair<std::vector<float>, std::vector<float>> fill_bytes(const Node& map) {
    const Seen& seen = seen_.at(map.inputs[0]);
    require(seen.finite, "{}: '{}' was infinite or NaN during calibration", graph_.source, map.inputs[0]);
    const auto margin = static_cast<float>(1.1 + 4 / std::sqrt(later_tokens_));
    const float least = std::max(seen.later.reach() / 256, 1e-10F);
    std::vector<float> steps;
    std::vector<float> factors;
    std::vector<float> middles;
    for (const Seen::Channel& channel : seen.channels) {
      const auto [min, max] = channel.extremes;
      const float step = steps.emplace_back(std::max((max - min) / 2, least) * margin / INT8_MAX);
      factors.push_back(1 / step);
      // Position 0 takes most of the attention, and varies little. So its mean lies on a level.
      const auto first = static_cast<float>(channel.first_sum / static_cast<double>(first_tokens_));
      middles.push_back(first + step * std::round(((min + max) / 2 - first) / step));
    }
    set_map(graph_, map, middles, factors, std::vector<float>(steps.size()));
    graph_.values.at(map.outputs[0]).quantization = {{1}, {0}, DType::Int8};
    return {std::move(steps), std::move(middles)};
  }

  /// A softmax ignores what is added to all keys, and its shares add up to 1.
  void choose_maps(const AttentionMaps& maps) {
    const Node& attention = graph_.nodes[maps.attention];
    const auto for_each_head = [&](const std::vector<float>& shared, size_t operand) {
      const Shape& shape = graph_.values.at(attention.inputs[operand]).shape;
      const int64_t heads = graph_.values.at(attention.inputs[0]).shape[1];
      std::vector<float> all;
      for (int64_t head = 0; head < heads; ++head)
        std::copy_n(shared.begin() + head / (heads / shape[1]) * shape[3], shape[3], std::back_inserter(all));
      return all;
    };
    const Node& queries = graph_.nodes[maps.queries];
    const std::vector<float> factors = for_each_head(fill_bytes(graph_.nodes[maps.keys]).first, 1);
    const std::vector<float> zeros(factors.size());
    set_map(graph_, queries, zeros, factors, zeros);
    Extremes scaled;
    for (size_t c = 0; const Seen::Channel& channel : seen_.at(queries.inputs[0]).channels) {
      scaled.add({channel.extremes.min * factors[c], channel.extremes.max * factors[c]});
      ++c;
    }
    // The scores' precision rests on this range, so it has no headroom beyond the usual.
    seen_.at(queries.outputs[0]) = {{}, {scaled.min / kHeadroom, scaled.max / kHeadroom}, true, {}};

    const auto [steps, middles] = fill_bytes(graph_.nodes[maps.values]);
    const std::vector<float> offsets = for_each_head(middles, 2);
    set_map(graph_, graph_.nodes[maps.results], std::vector<float>(offsets.size()), for_each_head(steps, 2),
            offsets);
    // A mean of bytes.
    seen_.at(attention.outputs[0]) = {{}, {-66 / kHeadroom, 66 / kHeadroom}, true, {}};
  }

  void leave_room_for_tables() {
    ir::Module module{graph_, options_.architecture};
    ir::place(module, {});
    ir::fuse(module);
    for (const ir::Layer& layer : module.layers) {
      if (layer.head != nullptr && layer.head->op == "Gemm" && !ir::as_ramp(graph_, layer))
        seen_.at(layer.output).later.add({0, kLeastActivationReach / kHeadroom});
    }
  }

  Ranges ranges(bool with_first) const {
    Ranges all;
    for (const auto& [name, seen] : seen_) {
      Extremes extremes = seen.later;
      if (with_first) extremes.add(seen.first);
      extremes.add({0, 0});
      Range& range = all[name];
      range.min = kHeadroom * extremes.min;
      range.max = kHeadroom * extremes.max;
      range.low = 2 * range.min;
      range.high = 2 * range.max;
      range.finite = seen.finite;
      // So the core counts whatever it clamps.
      range.keeps_peaks = true;
      for (const Seen::Channel& channel : seen.channels)
        range.channels.push_back(
            {.mean = static_cast<float>(channel.later_sum / static_cast<double>(later_tokens_))});
    }
    return all;
  }

  Form& form_;
  Graph& graph_;
  const DecoderOptions& options_;
  std::unordered_map<std::string, Seen> seen_;
  int64_t first_tokens_ = 0;
  int64_t later_tokens_ = 0;
};

}  // namespace

DecoderRanges calibrate(Form& form, const DecoderOptions& options) { return Calibrator(form, options).run(); }

}  // namespace systile::decoder
