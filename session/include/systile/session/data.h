#pragma once

// Data for a model's inputs, as its user has it: tensors, files, or arrays that are read in parts.

#include <systile/isa/image_options.h>
#include <systile/isa/tensor.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <variant>

namespace systile {

/// An array that need not be in memory, and may be larger than a tensor can be.
struct LazyArray {
  DType type = DType::Float32;
  Shape shape;
  /// Gives `count` elements, from number `first` in row-major order, in a tensor of any shape. It may be
  /// asked for the same ones again, by one thread at a time.
  std::function<Tensor(int64_t first, int64_t count)> read;
};

/// One sample for one input, or several stacked on axis 0. A path names a .npy, .npz or .pb file, a picture,
/// or a folder of pictures.
struct Data {
  std::variant<Tensor, std::filesystem::path, LazyArray> values;
  /// If empty, the data is for the input that a path of the form NAME=FILE or the arrays of an .npz name, or
  /// else for the next input that has none.
  std::string input{};
};

/// Data for every input. More data for the same input is more samples, and an input that has one sample
/// serves all.
using Feed = std::vector<Data>;

/// Of a frame's bytes. With Bgr, the model gets the channels in the other order.
enum class ChannelOrder : uint8_t { Rgb, Bgr };

/// How pictures become inputs: see ImageOptions. What is left out comes from the program, from the scale of a
/// quantised input, or from the defaults there.
struct Preprocessing {
  std::optional<ImageFit> fit{};
  /// Implies ImageFit::Crop.
  std::optional<int64_t> shorter_side{};
  std::optional<float> scale{};
  std::vector<float> mean{};
  std::vector<float> deviation{};
  /// For a model: its picture input takes a camera's frames instead, as uint8 with channels last. The scale,
  /// the mean and the deviation become part of the program.
  std::optional<ChannelOrder> frames{};

  bool sets_values() const { return scale || !mean.empty() || !deviation.empty(); }
  bool empty() const { return !fit && !shorter_side && !sets_values() && !frames; }
};

}  // namespace systile
