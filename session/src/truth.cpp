#include <systile/base/spelling.h>
#include <systile/host/image.h>
#include <systile/host/tensor_io.h>
#include <systile/isa/error.h>
#include <systile/session/truth.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

namespace systile {
namespace {

namespace fs = std::filesystem;

/// By custom, a pixel that has no label.
bool is_unlabelled(int64_t number, int64_t classes) {
  return number == -1 || (number == 255 && classes <= 255);
}

bool is_a_map(const Shape& stacked) {
  return stacked.size() == 4 && std::count(stacked.begin() + 1, stacked.end(), 1) < 2;
}

/// The height and the width of stacked scores.
Shape map_of(const Shape& stacked, bool has_classes_first) {
  return has_classes_first ? Shape{stacked[2], stacked[3]} : Shape{stacked[1], stacked[2]};
}

/// Whether one factor scales the picture to the map, but for rounding.
bool is_in_proportion(const Shape& map, const Shape& picture) {
  return std::abs(map[0] * picture[1] - map[1] * picture[0]) < std::max(picture[0], picture[1]);
}

/// The height and the width of the first input that is given pictures.
Shape picture_size(const Samples& samples) {
  size_t input = 0;
  while (!samples.has_pictures(input)) ++input;
  const Shape& shape = samples.inputs()[input].shape;
  const int64_t first = shape[shape.size() - 3];
  const auto end = first == 1 || first == 3 ? shape.end() : shape.end() - 1;
  return {end - 2, end};
}

std::optional<int64_t> number_in(const std::string& name) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  return error == std::errc() && end == name.data() + name.size() ? std::optional(number) : std::nullopt;
}

}  // namespace

ScoreRows score_rows(const TensorSpec& scores, const Samples& samples) {
  require(!scores.is_open(), "the length of the output '{}' varies, so it has no classes", scores.name);
  require(element_count(scores.shape) > 0, "the output '{}' is empty, so it has no classes", scores.name);
  const int64_t classes = element_count(scores.shape) / (scores.shape.size() > 1 ? scores.shape[0] : 1);
  return {element_count(samples.stacked_shape(scores.shape)) / classes, classes};
}

Truth::Truth(const Source& source, const TensorSpec& scores, const Samples& samples) {
  const ScoreRows size = score_rows(scores, samples);
  rows_ = size.rows;
  class_count_ = size.classes;
  const Shape stacked = samples.stacked_shape(scores.shape);
  const auto* path = std::get_if<fs::path>(&source);
  source_ = path != nullptr ? path->string() : "the truth";
  std::error_code reported_on_reading;
  if (path == nullptr || !fs::is_directory(*path, reported_on_reading)) {
    take_integers(path != nullptr ? host::read_tensor(*path) : std::get<Tensor>(source), stacked);
  } else if (is_a_map(stacked)) {
    take_masks(*path, stacked, samples);
  } else {
    for (const fs::path name : samples.names()) {
      require(name.has_parent_path() && fs::exists(*path / name, reported_on_reading),
              "{}: has no class's subfolder with the sample {}; give the same folder as the input", source_,
              name.string());
      subfolders_.push_back(*name.begin());
    }
    require(std::ssize(subfolders_) == rows_,
            "{}: gives {} classes, and the output '{}' has {} rows of scores", source_, subfolders_.size(),
            scores.name, rows_);
  }
  for (const int64_t number : classes_) {
    require((number >= 0 && number < class_count_) || (is_by_pixel() && is_unlabelled(number, class_count_)),
            "{}: holds the class {}, and the model's run from 0 to {}", source_, number, class_count_ - 1);
  }
}

Shape Truth::take_layout(const Shape& stacked, bool suits_first, bool suits_last) {
  require(!suits_first || !suits_last,
          "{}: the scores are {}, so their classes could come first or last; give the input another size",
          source_, to_string(stacked));
  has_classes_first_ = suits_first;
  Shape map = map_of(stacked, has_classes_first_);
  pixels_ = element_count(map);
  class_count_ /= pixels_;
  return map;
}

void Truth::take_integers(const Tensor& integers, const Shape& stacked) {
  if (integers.size() != rows_ && is_a_map(stacked) && integers.shape().size() >= 2) {
    const Shape mask(integers.shape().end() - 2, integers.shape().end());
    const bool first = mask == map_of(stacked, true);
    const bool last = mask == map_of(stacked, false);
    require(first || last, "{}: holds masks of {}, and the scores are {}; resize the masks to them", source_,
            to_string(mask), to_string(stacked));
    take_layout(stacked, first, last);
  }
  require(!is_float(integers.type()) && integers.size() == rows_ * pixels_,
          "{}: must hold {} integer{}, one for each {}, and holds {} {}", source_, rows_ * pixels_,
          rows_ * pixels_ == 1 ? "" : "s", is_by_pixel() ? "pixel" : "sample", name_of(integers.type()),
          to_string(integers.shape()));
  const Tensor wide = integers.cast(DType::Int64);
  classes_.assign(wide.values<int64_t>().begin(), wide.values<int64_t>().end());
}

void Truth::take_masks(const fs::path& folder, const Shape& stacked, const Samples& samples) {
  const std::optional<ImageOptions> pictures = samples.preprocessing();
  require(pictures && pictures->fit != ImageFit::Crop,
          "{}: a folder of masks needs pictures as the input, stretched and not cropped; else give one .npy",
          source_);
  const Shape picture = picture_size(samples);
  const bool first = is_in_proportion(map_of(stacked, true), picture);
  const bool last = is_in_proportion(map_of(stacked, false), picture);
  require(first || last,
          "{}: no axes of the scores, {}, have the proportions of the pictures, {}; give the masks as one "
          ".npy of the scores' height and width",
          source_, to_string(stacked), to_string(picture));
  const Shape map = take_layout(stacked, first, last);
  for (const fs::path name : samples.names()) {
    const Tensor mask = host::read_mask((folder / name).replace_extension(".png"), map[0], map[1]);
    classes_.insert(classes_.end(), mask.values<int64_t>().begin(), mask.values<int64_t>().end());
  }
  require(std::ssize(classes_) == rows_ * pixels_, "{}: needs one map of scores for each picture", source_);
}

void Truth::set_labels(std::vector<std::string> labels) {
  require(std::ssize(labels) == class_count_, "there are {} labels, and the model has {} classes",
          labels.size(), class_count_);
  labels_ = std::move(labels);
}

std::vector<int64_t> Truth::classes() const {
  if (subfolders_.empty()) return classes_;
  const std::set<std::string> names(subfolders_.begin(), subfolders_.end());
  std::map<std::string, int64_t> by_label;
  std::map<std::string, int64_t> by_number;
  std::map<std::string, int64_t> by_order;
  for (const std::string& name : names) {
    const auto label = std::ranges::find(labels_, lower_case(name), lower_case);
    if (label != labels_.end()) by_label[name] = label - labels_.begin();
    if (const auto number = number_in(name); number && *number >= 0 && *number < class_count_)
      by_number[name] = *number;
    by_order.emplace(name, std::ssize(by_order));
  }
  const bool is_ordered = by_label.empty() && std::ssize(names) == class_count_;
  require(by_label.size() == names.size() || by_number.size() == names.size() || is_ordered,
          "{}: has {} subfolders for the model's {} classes, and not all are named by a label or a class's "
          "number; give labels with their names",
          source_, names.size(), class_count_);
  const auto& numbers = by_label.size() == names.size()    ? by_label
                        : by_number.size() == names.size() ? by_number
                                                           : by_order;
  std::vector<int64_t> classes(subfolders_.size());
  std::ranges::transform(subfolders_, classes.begin(),
                         [&](const std::string& name) { return numbers.at(name); });
  return classes;
}

Accuracy Truth::count(const Tensor& scores) const {
  require(scores.size() == rows_ * pixels_ * class_count_, "there are {} scores, and {} needs {}",
          scores.size(), source_, rows_ * pixels_ * class_count_);
  const Tensor widened = scores.cast(scores.type() == DType::Float32 ? DType::Float32 : DType::Float64);
  const auto score = [&](int64_t index) {
    const double value =
        widened.type() == DType::Float32 ? widened.values<float>()[index] : widened.values<double>()[index];
    return std::isnan(value) ? -HUGE_VAL : value;
  };
  const std::vector<int64_t> truths = classes();
  const int64_t step = has_classes_first_ ? pixels_ : 1;
  Accuracy accuracy{.is_by_pixel = is_by_pixel(), .labels = labels_};
  std::map<int64_t, int64_t> unions;
  for (int64_t item = 0; item < std::ssize(truths); ++item) {
    const int64_t truth = truths[item];
    if (is_by_pixel() && is_unlabelled(truth, class_count_)) continue;
    const int64_t first = item / step * step * class_count_ + item % step;
    int64_t answer = 0;
    for (int64_t index = 1; index < class_count_; ++index) {
      if (score(first + index * step) > score(first + answer * step)) answer = index;
    }
    ++accuracy.confusion[{truth, answer}];
    ++accuracy.total;
    ++unions[truth];
    ++(answer == truth ? accuracy.correct : unions[answer]);
  }
  require(accuracy.total > 0, "{}: has no labelled pixel", source_);
  for (const auto& [number, size] : unions) {
    const auto right = accuracy.confusion.find({number, number});
    if (right != accuracy.confusion.end())
      accuracy.mean_iou +=
          static_cast<double>(right->second) / static_cast<double>(size * std::ssize(unions));
  }
  return accuracy;
}

Accuracy Truth::judge(const Tensor& scores, const std::optional<Tensor>& float_scores) const {
  Accuracy accuracy = count(scores);
  if (float_scores) {
    const Accuracy in_float = count(*float_scores);
    accuracy.float_correct = in_float.correct;
    accuracy.float_mean_iou = in_float.mean_iou;
  }
  return accuracy;
}

}  // namespace systile
