// The convolution then reads pixels, less one number that the array also pads with. Its padding must stand
// for zeros in the model's own numbers, which is another pixel in each channel if their means differ. The
// frame then gets a border of that colour.

#include <systile/host/window.h>

#include <algorithm>
#include <cmath>

#include "simplify/passes.h"
#include "simplify/pixels.h"

namespace systile {
namespace {

/// What one of the model's channels is of the frame's: gain * (pixel - black).
struct Channel {
  int64_t source = 0;
  double gain = 0;
  double black = 0;
};

/// Empty if a channel ignores its pixels.
std::vector<Channel> channels_of(Editor& editor, const Node& frame_layer) {
  const std::vector<float> weights = reals_of(*editor.constant(frame_layer.inputs[1]));
  const std::vector<float> biases = reals_of(*editor.constant(frame_layer.inputs[2]));
  std::vector<Channel> channels;
  for (const float bias : biases) {
    const auto row = std::span(weights).subspan(channels.size() * biases.size(), biases.size());
    const auto gain = std::ranges::find_if(row, [](float weight) { return weight != 0; });
    if (gain == row.end()) return {};
    channels.push_back({gain - row.begin(), *gain, -double{bias} / *gain});
  }
  return channels;
}

std::string with_border(Editor& editor, const Node& conv, std::string pixels,
                        std::span<const Channel> channels, const Integers& pads) {
  const Quantization quantization = editor.value(pixels).quantization.value();
  for (const int64_t axis : {3, 2}) {
    Names parts{pixels};
    for (const int64_t end : {0, 1}) {
      Shape shape = editor.shape(pixels);
      if ((shape[axis] = pads[2 * end + axis - 2]) == 0) continue;
      Tensor border(DType::Float32, shape);
      const std::span<float> values = border.mutable_values<float>();
      const int64_t plane = shape[2] * shape[3];
      for (int64_t image = 0; image < shape[0]; ++image) {
        for (const Channel& channel : channels) {
          std::ranges::fill(values.subspan((image * shape[1] + channel.source) * plane, plane),
                            static_cast<float>(std::round(channel.black) - quantization.zero_point()));
        }
      }
      const std::string name = editor.add_constant(conv.name + "/border", border);
      editor.value(name).quantization = quantization;
      parts.insert(end == 0 ? parts.begin() : parts.end(), name);
    }
    if (parts.size() > 1) pixels = editor.derive(conv, "Concat", parts, {{"axis", axis}});
  }
  return pixels;
}

void fold_into_weights(Editor& editor, Node& conv, std::span<const Channel> channels, double zero) {
  const Tensor old = *editor.constant(conv.inputs[1]);
  const Shape& shape = old.shape();
  const int64_t taps = shape[2] * shape[3];
  Tensor weights(DType::Float32, shape);
  const Tensor* given = editor.constant(input_at(conv, 2));
  std::vector<float> biases = given != nullptr ? reals_of(*given) : std::vector<float>(shape[0]);
  for (int64_t output = 0; output < shape[0]; ++output) {
    double bias = biases[output];
    for (int64_t index = 0; index < shape[1]; ++index) {
      const Channel& channel = channels[index];
      for (int64_t tap = 0; tap < taps; ++tap) {
        const double weight = old.values<float>()[(output * shape[1] + index) * taps + tap] * channel.gain;
        weights.mutable_values<float>()[(output * shape[1] + channel.source) * taps + tap] =
            static_cast<float>(weight);
        bias += weight * (zero - channel.black);
      }
    }
    biases[output] = static_cast<float>(bias);
  }
  conv.inputs = {conv.inputs[0], editor.add_constant(conv.name + "/weights", weights),
                 editor.add_constant(conv.name + "/bias", Tensor::of(DType::Float32, {shape[0]}, biases))};
}

bool may_fold(Editor& editor, const Node& conv) {
  const Node* before = editor.producer(conv.inputs[0], "Conv");
  return before != nullptr && before->source_op == kFrameLayer &&
         !editor.value(conv.inputs[0]).quantization && conv.integer("group", 1) == 1 &&
         editor.constant(conv.inputs[1]) != nullptr && !editor.value(conv.inputs[1]).quantization &&
         (input_at(conv, 2).empty() || editor.constant(conv.inputs[2]) != nullptr);
}

bool fold(Editor& editor, Node& conv) {
  if (conv.op != "Conv" || !may_fold(editor, conv) || !editor.has_one_reader(conv.inputs[0])) return false;
  const std::vector<Channel> channels = channels_of(editor, *editor.producer(conv.inputs[0]));
  if (channels.empty()) return false;
  const host::Window window =
      host::conv_window(conv, editor.shape(conv.inputs[0]), editor.shape(conv.inputs[1]));
  const Integers pads{window.height.pad_begin, window.width.pad_begin, window.height.pad_end,
                      window.width.pad_end};
  const auto [darkest, lightest] = std::ranges::minmax(channels, {}, &Channel::black);
  const double zero = std::clamp<double>(std::round((darkest.black + lightest.black) / 2), 0, UINT8_MAX);
  // Half a level is what rounding any other pixel costs.
  constexpr double kNear = 0.501;
  const bool has_own_border =
      std::ranges::count(pads, 0) < 4 && (zero - darkest.black > kNear || lightest.black - zero > kNear);
  const bool black_is_a_pixel = darkest.black > -0.5 && lightest.black < UINT8_MAX + 0.5;
  if (has_own_border && (!black_is_a_pixel || std::ranges::min(pads) < 0)) return false;

  std::string frame = conv.inputs[0];
  while (const Node* producer = editor.producer(frame)) frame = producer->inputs[0];
  conv.inputs[0] = read_pixels(editor, conv, frame, {{1}, {static_cast<int32_t>(zero)}, DType::UInt8});
  if (has_own_border) {
    conv.inputs[0] = with_border(editor, conv, conv.inputs[0], channels, pads);
    conv.attributes.erase("auto_pad");
    conv.attributes.erase("pads");
  }
  fold_into_weights(editor, conv, channels, zero);
  return false;
}

}  // namespace

void fold_frames(Graph& graph) { Editor::rewrite(graph, fold); }

}  // namespace systile
