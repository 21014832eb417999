#pragma once

// From the files that --input and --calibrate name to samples for a model.

#include <systile/host/image.h>
#include <systile/isa/program.h>

#include <filesystem>

#include "command.h"

namespace systile::cli {

struct ImageArguments {
  std::string resize = "stretch";
  int64_t shorter_side = 0;
  std::optional<double> scale;
  std::string mean;
  std::string deviation;

  void add_to(const Command& command);
  host::ImageOptions options() const;
};

/// For each of a model's inputs, its files in order. A folder stands for the images in it, sorted by name.
using InputFiles = std::vector<std::vector<std::filesystem::path>>;

/// Each word is NAME=FILE, or a file for the only input that is not named, or for the next such input.
InputFiles assign_files(const std::vector<std::string>& words, const std::vector<std::string>& input_names,
                        const std::string& option);

struct Samples {
  /// For each sample, a tensor for each input, of its type and shape.
  std::vector<std::vector<Tensor>> tensors;
  /// For each sample, its file's name if it had a file to itself, else its number.
  std::vector<std::string> names;
  /// Whether the samples lay along an axis of their own, as opposed to the model's first.
  bool on_new_axis = false;
};

/// Throws Error, naming the file and the likely cause, if one does not fit its input.
Samples read_samples(const std::vector<std::string>& words, const std::vector<TensorSpec>& inputs,
                     const host::ImageOptions& images, const std::string& option);

}  // namespace systile::cli
