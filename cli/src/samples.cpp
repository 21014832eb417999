#include "samples.h"

#include <systile/host/tensor_io.h>
#include <systile/isa/spelling.h>

#include <algorithm>

#include "console.h"
#include "values.h"

namespace systile::cli {
namespace {

namespace fs = std::filesystem;

void append_files(std::vector<fs::path>& files, const fs::path& path) {
  std::error_code reported_on_reading;
  if (!fs::is_directory(path, reported_on_reading)) return files.push_back(path);
  std::vector<fs::path> images;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && host::is_image_path(entry.path())) images.push_back(entry.path());
  }
  require(!images.empty(), "{}: is a folder with no PNG or JPEG file in it", path.string());
  std::sort(images.begin(), images.end());
  files.insert(files.end(), images.begin(), images.end());
}

/// The input that NAME=FILE names, if the word is of that form. A name or a path may itself hold '='.
std::optional<size_t> named_input(const std::string& word, const std::vector<std::string>& names) {
  std::optional<size_t> longest;
  for (size_t index = 0; index < names.size(); ++index) {
    if (word.starts_with(names[index] + "=") && (!longest || names[index].size() > names[*longest].size())) {
      longest = index;
    }
  }
  const size_t equals = word.find('=');
  std::error_code missing;
  if (!longest && equals != std::string::npos && !fs::exists(word, missing) &&
      fs::exists(word.substr(equals + 1), missing)) {
    const std::string name = word.substr(0, equals);
    fail("the model has no input named '{}'; {}", name, suggest(name, names));
  }
  return longest;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Shape without_first(const Shape& shape) { return {shape.begin() + (shape.empty() ? 0 : 1), shape.end()}; }

struct Stacking {
  int64_t count = 1;
  bool on_new_axis = false;
};

/// Axes of extent 1 move no data, so the file may have them or not.
std::optional<Stacking> find_stacking(const Shape& given, const Shape& wanted) {
  if (given == wanted) return Stacking{};
  const Shape sample = without_first(given);
  if (!given.empty() && sample == wanted) return Stacking{given[0], true};
  if (without_ones(given) == without_ones(wanted)) return Stacking{};
  if (given.empty() || wanted.empty() || wanted[0] == 0 || given[0] % wanted[0] != 0) return std::nullopt;
  if (without_ones(sample) != without_ones(without_first(wanted))) return std::nullopt;
  return Stacking{given[0] / wanted[0]};
}

std::string likely_cause(const Shape& given, const Shape& wanted) {
  if (wanted.size() == 4 && given.size() >= 3) {
    const Shape image(given.end() - 3, given.end());
    if (image == Shape{wanted[2], wanted[3], wanted[1]}) {
      return "; the data seems to be NHWC, with channels last, and the model NCHW: transpose it by (0, 3, 1, "
             "2)";
    }
    if (image == Shape{wanted[3], wanted[1], wanted[2]}) {
      return "; the data seems to be NCHW, with channels first, and the model NHWC: transpose it by (0, 2, "
             "3, 1)";
    }
  }
  return ", or several of those stacked on axis 0";
}

Tensor converted(const Tensor& tensor, const TensorSpec& input, const fs::path& file) {
  if (tensor.type() == input.type) return tensor;
  Tensor result = tensor.cast(input.type);
  if (is_float(tensor.type()) && is_float(input.type)) return result;
  const std::string mismatch = fmt::format("{}: holds {}, and the input '{}' is {}", file.string(),
                                           name_of(tensor.type()), input.name, name_of(input.type));
  if (is_float(input.type)) {
    report_warning(mismatch + "; the values are used as they are, without scaling");
  } else {
    require(!is_float(tensor.type()) && result.cast(DType::Int64) == tensor.cast(DType::Int64),
            "{}; quantise the data as the model expects", mismatch);
  }
  return result;
}

/// The samples of one input.
struct Column {
  std::vector<Tensor> tensors;
  std::vector<std::string> names;
  bool on_new_axis = false;
};

void append_samples(Column& column, const fs::path& file, const TensorSpec& input,
                    const host::ImageOptions& images) {
  const Tensor read = host::is_image_path(file) ? host::read_image(file, input.type, input.shape, images)
                                                : host::read_tensor(file);
  const std::optional<Stacking> stacking = find_stacking(read.shape(), input.shape);
  require(stacking.has_value(), "{}: its shape is {}, and the input '{}' takes {}{}", file.string(),
          to_string(read.shape()), input.name, to_string(input.shape),
          likely_cause(read.shape(), input.shape));
  require(stacking->count > 0, "{}: holds no sample", file.string());
  const Tensor tensor = converted(read, input, file);
  const size_t size = tensor.bytes().size() / stacking->count;
  for (int64_t index = 0; index < stacking->count; ++index) {
    column.names.push_back(stacking->count == 1 ? file.filename().string()
                                                : std::to_string(column.tensors.size()));
    column.tensors.emplace_back(input.type, input.shape, tensor.bytes().subspan(index * size, size));
  }
  column.on_new_axis = column.on_new_axis || stacking->on_new_axis;
}

}  // namespace

void ImageArguments::add_to(const Command& command) {
  command.add(
      {{"--resize", &resize, "stretch|crop",
        "Stretch to the input's size (default), or keep the aspect and crop"},
       {"--shorter-side", &shorter_side, "PIXELS", "Resize the shorter side to this, then crop the centre"},
       {"--scale", &scale, "NUMBER", "Multiply pixels, 0 to 255, by this (default: 1/255)"},
       {"--mean", &mean, "R,G,B", "Then subtract this"},
       {"--deviation", &deviation, "R,G,B", "Then divide by this"}},
      "Images");
}

host::ImageOptions ImageArguments::options() const {
  require_usage(resize == "stretch" || resize == "crop", "--resize takes stretch or crop, not '{}'", resize);
  require_usage(shorter_side >= 0, "--shorter-side takes a number of pixels, not {}", shorter_side);
  host::ImageOptions options;
  options.fit = resize == "crop" || shorter_side > 0 ? host::ImageFit::Crop : host::ImageFit::Stretch;
  options.shorter_side = shorter_side;
  options.scale = static_cast<float>(scale.value_or(options.scale));
  options.mean = parse_reals(mean, "--mean");
  options.deviation = parse_reals(deviation, "--deviation");
  return options;
}

InputFiles assign_files(const std::vector<std::string>& words, const std::vector<std::string>& input_names,
                        const std::string& option) {
  InputFiles files(input_names.size());
  std::vector<std::string> unnamed;
  for (const std::string& word : words) {
    if (const std::optional<size_t> input = named_input(word, input_names)) {
      append_files(files[*input], word.substr(input_names[*input].size() + 1));
    } else {
      unnamed.push_back(word);
    }
  }
  std::vector<size_t> open;
  for (size_t input = 0; input < files.size(); ++input) {
    if (files[input].empty()) open.push_back(input);
  }
  require(unnamed.size() <= open.size() || open.size() == 1,
          "{} has more files than the model has inputs; say which is for which, as in {} NAME=FILE", option,
          option);
  for (size_t index = 0; index < unnamed.size(); ++index) {
    append_files(files[open[std::min(index, open.size() - 1)]], unnamed[index]);
  }
  for (const size_t input : open) {
    require(!files[input].empty(), "the input '{}' has no file; give it one with {} {}=FILE",
            input_names[input], option, input_names[input]);
  }
  return files;
}

Samples read_samples(const std::vector<std::string>& words, const std::vector<TensorSpec>& inputs,
                     const host::ImageOptions& images, const std::string& option) {
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const TensorSpec& input : inputs) names.push_back(input.name);
  const InputFiles files = assign_files(words, names, option);
  if (inputs.empty()) return {{{}}, {"0"}};

  Samples samples;
  for (size_t input = 0; input < inputs.size(); ++input) {
    Column column;
    for (size_t file = 0; file < files[input].size(); ++file) {
      show_progress("reading", static_cast<int64_t>(file), std::ssize(files[input]));
      append_samples(column, files[input][file], inputs[input], images);
    }
    if (input == 0)
      samples = {std::vector<std::vector<Tensor>>(column.tensors.size()), column.names, column.on_new_axis};
    require(column.tensors.size() == samples.tensors.size(), "the input '{}' has {}, and '{}' has {}",
            names[0], counted(std::ssize(samples.tensors), "sample"), names[input], column.tensors.size());
    for (size_t sample = 0; sample < column.tensors.size(); ++sample) {
      samples.tensors[sample].push_back(std::move(column.tensors[sample]));
    }
  }
  return samples;
}

}  // namespace systile::cli
