#include <systile/compiler/frames.h>
#include <systile/isa/error.h>

#include <algorithm>

#include "import/source.h"
#include "simplify/pixels.h"
#include "simplify/quantization.h"

namespace systile {
namespace {

/// A channel's reals are gain * pixel + offset.
struct Channel {
  double gain = 1;
  double offset = 0;
};

/// Where the input's numbers become the model's reals, and how.
struct Entrance {
  std::string reals;
  Quantization conversion{};
};

/// Leaves the reals without a producer, and the input without a reader.
Entrance detach(Graph& graph, const std::string& input) {
  require(std::ranges::count(graph.outputs, input) == 0, "it is an output too");
  const Value value = graph.values.at(input);
  if (value.type == DType::Float32) {
    const Renaming renaming{{input, names_in(graph).fresh(input + "/real")}};
    for (Node& node : graph.nodes) rename(node.inputs, renaming);
    graph.values[renaming.at(input)] = value;
    return {renaming.at(input)};
  }
  const auto reads = [&](const Node& node) { return std::ranges::count(node.inputs, input) > 0; };
  const auto reader = std::ranges::find_if(graph.nodes, reads);
  std::optional<Quantization> conversion;
  if (std::ranges::count_if(graph.nodes, reads) == 1 &&
      graph.values.at(reader->outputs[0]).type == DType::Float32) {
    if (reader->op == "Cast") conversion.emplace();
    if (reader->op == "DequantizeLinear") conversion = quantization_of(graph, *reader);
  }
  require(conversion && !conversion->is_per_axis(),
          "it is {}, and the model does not begin by making it float32", name_of(value.type));
  Entrance entrance{reader->outputs[0], *conversion};
  graph.nodes.erase(reader);
  return entrance;
}

std::vector<Channel> channels_of(const ImageOptions& scaling, const Quantization& conversion, int64_t count) {
  const auto entry = [&](const std::vector<float>& values, int64_t channel, double fallback) {
    require(values.size() <= 1 || std::ssize(values) == count,
            "it has {} channel, and the mean or the deviation {}", count, values.size());
    return values.empty() ? fallback : values[channel % values.size()];
  };
  std::vector<Channel> channels;
  for (int64_t channel = 0; channel < count; ++channel) {
    const double deviation = entry(scaling.deviation, channel, 1);
    channels.push_back(
        {scaling.scale / deviation * conversion.scale(),
         (-entry(scaling.mean, channel, 0) / deviation - conversion.zero_point()) * conversion.scale()});
  }
  return channels;
}

/// The model's own quantisation, for pixels, if it rounds each of them to a level of its own.
std::optional<Quantization> as_levels(const std::optional<Quantization>& given,
                                      std::span<const Channel> channels) {
  if (!given || given->is_per_axis() || size_of(given->type) != 1) return std::nullopt;
  for (const Channel& channel : channels) {
    for (int32_t pixel = 0; pixel <= UINT8_MAX; ++pixel) {
      if (given->quantize(channel.gain * pixel + channel.offset) != given->low() + pixel) return std::nullopt;
    }
  }
  return Quantization{given->scales, {given->zero_point() - given->low()}, DType::UInt8};
}

/// Gives the reals with their channels first.
std::string convert(Editor& editor, const Node& origin, std::span<const Channel> channels, bool reverses) {
  const std::optional<Quantization> given = editor.value(origin.outputs[0]).quantization;
  if (const std::optional<Quantization> levels = as_levels(given, channels); levels && !reverses)
    return read_pixels(editor, origin, origin.inputs[0], *levels);
  const int64_t count = std::ssize(channels);
  std::vector<float> weights(count * count);
  std::vector<float> biases;
  for (int64_t channel = 0; channel < count; ++channel) {
    weights[channel * count + (reverses ? count - 1 - channel : channel)] =
        static_cast<float>(channels[channel].gain);
    biases.push_back(static_cast<float>(channels[channel].offset));
  }
  const Names inputs{read_pixels(editor, origin, origin.inputs[0], {{1}, {0}, DType::UInt8}),
                     editor.add_constant(origin.name + "/weights",
                                         Tensor::of(DType::Float32, {count, count, 1, 1}, weights)),
                     editor.add_constant(origin.name + "/bias", Tensor::of(DType::Float32, {count}, biases))};
  return editor.substitute(origin, "Conv", inputs);
}

}  // namespace

void take_frames(Graph& graph, const std::string& input, bool has_channels_first,
                 const ImageOptions& scaling) {
  in_context(fmt::format("{}: the input '{}' cannot take frames", graph.source, input), [&] {
    const Entrance entrance = detach(graph, input);
    const Shape old = graph.values.at(input).shape;
    const Shape shape = has_channels_first ? Shape{old.at(0), old.at(2), old.at(3), old.at(1)} : old;
    graph.values[input] = {DType::UInt8, shape, {}, {}};
    const std::vector<Channel> channels = channels_of(scaling, entrance.conversion, shape.at(3));
    graph.nodes.insert(
        graph.nodes.begin(),
        {names_in(graph).fresh(input + "/frame"), kFrameLayer, kFrameLayer, {input}, {entrance.reals}, {}});
    Editor::rewrite(graph, [&](Editor& editor, Node& node) {
      if (node.op != kFrameLayer) return false;
      const std::string planes = convert(editor, node, channels, scaling.bgr);
      editor.transpose(node, planes, has_channels_first ? Integers{0, 1, 2, 3} : Integers{0, 2, 3, 1},
                       entrance.reals);
      return true;
    });
  });
}

}  // namespace systile
