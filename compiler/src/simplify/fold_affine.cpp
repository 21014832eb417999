#include <algorithm>
#include <cmath>

#include "simplify/editor.h"
#include "simplify/passes.h"
#include "simplify/patterns.h"
#include "simplify/quantization.h"

namespace systile {
namespace {

/// output = scale * input + shift, with an entry for each channel.
struct Affine {
  std::vector<float> scale;
  std::vector<float> shift;

  bool scales() const { return std::count(scale.begin(), scale.end(), 1.0F) != std::ssize(scale); }
  bool shifts() const { return std::count(shift.begin(), shift.end(), 0.0F) != std::ssize(shift); }
  bool is_finite() const {
    const auto finite = [](float value) { return std::isfinite(value); };
    return std::all_of(scale.begin(), scale.end(), finite) && std::all_of(shift.begin(), shift.end(), finite);
  }
};

/// A Conv, ConvTranspose, Gemm or normalisation whose result goes to one reader, perhaps through a Reshape.
struct Layer {
  Node* node = nullptr;
  /// The node whose output that reader sees, and the axis of the channels in it.
  Node* last = nullptr;
  int64_t axis = 1;
  int64_t channels = 0;
};

std::optional<Layer> normalization_behind(Editor& editor, const std::string& name) {
  Node* node = private_producer(editor, name);
  if (node == nullptr || !normalizes_rows(editor, *node)) return std::nullopt;
  const int64_t channels = editor.shape(name).back();
  const bool is_plain =
      std::all_of(node->inputs.begin() + 1, node->inputs.end(), [&](const std::string& input) {
        return input.empty() || (editor.constant(input) != nullptr &&
                                 editor.shape(input) == Shape{channels} && !editor.value(input).quantization);
      });
  if (!is_plain || channels == 0) return std::nullopt;
  return Layer{node, node, editor.rank(name) - 1, channels};
}

std::optional<Layer> layer_behind(Editor& editor, const std::string& name) {
  if (const std::optional<Layer> normalization = normalization_behind(editor, name)) return normalization;
  Node* last = private_producer(editor, name);
  const bool reshaped = last != nullptr && last->op == "Reshape";
  Node* node = reshaped ? private_producer(editor, last->inputs[0]) : last;
  if (node == nullptr || (node->op != "Conv" && node->op != "ConvTranspose" && node->op != "Gemm")) {
    return std::nullopt;
  }
  const int64_t channels = editor.shape(node->outputs[0])[1];
  const Shape& seen = editor.shape(name);
  if (reshaped && (node->op != "Gemm" || seen.empty() || seen.back() != channels)) return std::nullopt;

  const Tensor* weights = editor.constant(node->inputs[1]);
  const Tensor* bias = editor.constant(input_at(*node, 2));
  if (weights == nullptr || weights->type() != DType::Float32 || weights->size() == 0) return std::nullopt;
  if (!input_at(*node, 2).empty() && (bias == nullptr || bias->shape() != Shape{channels}))
    return std::nullopt;
  return Layer{node, last, reshaped ? std::ssize(seen) - 1 : 1, channels};
}

std::optional<Affine> batch_norm_affine(Editor& editor, const Node& node, const Layer& layer) {
  if (layer.axis != 1) return std::nullopt;
  std::vector<std::vector<float>> parameters;
  for (size_t i = 1; i <= 4; ++i) {
    const Tensor* parameter = editor.constant(node.inputs[i]);
    if (parameter == nullptr) return std::nullopt;
    parameters.push_back(reals_of(*parameter));
  }
  Affine affine{parameters[0], parameters[1]};
  const std::vector<float>& mean = parameters[2];
  const std::vector<float>& variance = parameters[3];
  const double epsilon = node.real("epsilon", 1e-5F);
  for (int64_t c = 0; c < layer.channels; ++c) {
    const double scale = affine.scale[c] / std::sqrt(variance[c] + epsilon);
    affine.scale[c] = static_cast<float>(scale);
    affine.shift[c] = static_cast<float>(affine.shift[c] - scale * mean[c]);
  }
  return affine;
}

/// `computed` is the index of the operand that comes from the layer.
std::optional<Affine> arithmetic_affine(Editor& editor, const Node& node, size_t computed,
                                        const Layer& layer) {
  const Tensor* operand = editor.constant(node.inputs[1 - computed]);
  const Shape& shape = editor.shape(node.inputs[computed]);
  if (operand == nullptr || shape != editor.shape(node.outputs[0])) return std::nullopt;
  if (node.op == "Div" && computed == 1) return std::nullopt;
  const int64_t own_axis = layer.axis - std::ssize(shape) + std::ssize(operand->shape());
  if (operand->size() != 1 && (own_axis < 0 || operand->shape()[own_axis] != operand->size()))
    return std::nullopt;

  const std::vector<float> values = reals_of(*operand);
  Affine affine{std::vector<float>(layer.channels, 1), std::vector<float>(layer.channels, 0)};
  for (int64_t c = 0; c < layer.channels; ++c) {
    const float value = values[c % values.size()];
    if (node.op == "Mul" || node.op == "Div") {
      affine.scale[c] = node.op == "Mul" ? value : 1 / value;
    } else {
      affine.scale[c] = node.op == "Sub" && computed == 1 ? -1 : 1;
      affine.shift[c] = node.op == "Sub" && computed == 0 ? -value : value;
    }
  }
  return affine;
}

/// The quantisation in which the scaled weights have the integers that they had before, if there is one.
std::optional<Quantization> scaled_quantization(const Quantization& quantization, const Node& layer,
                                                const std::vector<float>& factors) {
  const int64_t axis = layer.op == "Conv" ? 0 : 1;
  if (layer.op == "ConvTranspose" && layer.integer("group", 1) != 1) return std::nullopt;
  if (quantization.is_per_axis() && quantization.axis != axis) return std::nullopt;
  Quantization result{factors, std::vector<int32_t>(factors.size()), quantization.type, axis};
  for (size_t c = 0; c < factors.size(); ++c) {
    result.scales[c] *= quantization.scales[c % quantization.scales.size()];
    result.zero_points[c] = quantization.zero_points[c % quantization.scales.size()];
  }
  return are_valid_scales(result.scales) ? std::optional(result) : std::nullopt;
}

void scale_channels(const Node& layer, const std::vector<float>& factors, Tensor& weights) {
  // All the layouts are groups x rows x channels of a group x a run of weights.
  const Shape& shape = weights.shape();
  const bool channels_lead = layer.op == "Conv" || shape.size() == 1;
  const int64_t groups = channels_lead ? 1 : layer.integer("group", 1);
  const int64_t rows = channels_lead ? 1 : shape[0] / groups;
  const int64_t channels = shape[channels_lead ? 0 : 1];
  const int64_t run = weights.size() / (groups * rows * channels);
  float* weight = weights.mutable_values<float>().data();
  for (int64_t row = 0; row < groups * rows; ++row) {
    for (int64_t c = 0; c < channels; ++c) {
      const float factor = factors[row / rows * channels + c];
      for (int64_t i = 0; i < run; ++i) *weight++ *= factor;
    }
  }
}

/// Returns false, with nothing changed, if quantised weights would lose their integers.
bool scale_weights(Editor& editor, Node& layer, const std::vector<float>& factors) {
  std::optional<Quantization> quantization = editor.value(layer.inputs[1]).quantization;
  if (quantization) {
    quantization = scaled_quantization(*quantization, layer, factors);
    if (!quantization) return false;
  }
  if (!editor.has_one_reader(layer.inputs[1])) {
    editor.set_input(layer, 1,
                     editor.add_constant(layer.name + "/weights", *editor.constant(layer.inputs[1])));
  }
  Value& weights = editor.value(layer.inputs[1]);
  scale_channels(layer, factors, weights.constant.value());
  weights.quantization = quantization;
  return true;
}

void update_bias(Editor& editor, Node& layer, const Affine& affine) {
  std::vector<float> bias = affine.shift;
  if (const Tensor* old = editor.constant(input_at(layer, 2))) {
    for (size_t c = 0; c < bias.size(); ++c) bias[c] += affine.scale[c] * old->values<float>()[c];
  }
  const Tensor tensor = Tensor::of(DType::Float32, {std::ssize(bias)}, bias);
  editor.set_input(layer, 2, editor.add_constant(layer.name + "/bias", tensor));
}

bool fold(Editor& editor, Node& node) {
  const bool is_batch_norm = node.op == "BatchNormalization";
  if (!is_batch_norm && node.op != "Add" && node.op != "Sub" && node.op != "Mul" && node.op != "Div")
    return false;
  const size_t computed = !is_batch_norm && editor.constant(node.inputs[0]) != nullptr ? 1 : 0;
  const std::optional<Layer> layer = layer_behind(editor, node.inputs[computed]);
  if (!layer) return false;
  const std::optional<Affine> affine = is_batch_norm ? batch_norm_affine(editor, node, *layer)
                                                     : arithmetic_affine(editor, node, computed, *layer);
  if (!affine || !affine->is_finite()) return false;
  const bool has_bias = layer->node->op != "RMSNormalization";
  if (!has_bias && affine->shifts()) return false;
  if (affine->scales() && !scale_weights(editor, *layer->node, affine->scale)) return false;
  if (has_bias) update_bias(editor, *layer->node, *affine);
  editor.set_output(*layer->last, node.outputs[0]);
  return true;
}

}  // namespace

void fold_affine(Graph& graph) { Editor::rewrite(graph, fold); }

}  // namespace systile
