#pragma once

// The right answers for a model's first output: a class for each sample, or for each pixel.

#include <systile/base/accuracy.h>
#include <systile/session/data.h>
#include <systile/session/samples.h>

namespace systile {

/// An output read as rows of scores, with one score for each class.
struct ScoreRows {
  /// Of all the samples, stacked.
  int64_t rows = 0;
  int64_t classes = 0;
};
/// `scores` is one sample's output. Throws Error if it is empty.
ScoreRows score_rows(const TensorSpec& scores, const Samples& samples);

class Truth {
 public:
  /// Integers, a file of them, the inputs' folder if it has a subfolder for each class, or a folder with a
  /// mask named like each picture.
  using Source = std::variant<Tensor, std::filesystem::path>;

  /// `scores` is one sample's output. Throws Error if the source does not suit it, or the samples.
  Truth(const Source& source, const TensorSpec& scores, const Samples& samples);

  bool is_by_pixel() const { return pixels_ > 1; }
  int64_t class_count() const { return class_count_; }
  /// Subfolders that have these names are those classes. Without labels, they are numbered by their names if
  /// all are numbers, and otherwise in alphabetical order.
  void set_labels(std::vector<std::string> labels);
  const std::vector<std::string>& labels() const { return labels_; }
  /// One for each row of scores, or pixel. Throws Error if the subfolders cannot be matched with the classes.
  std::vector<int64_t> classes() const;

  /// Of the scores of all the samples, stacked.
  Accuracy judge(const Tensor& scores, const std::optional<Tensor>& float_scores = std::nullopt) const;

 private:
  void take_integers(const Tensor& integers, const Shape& stacked);
  void take_masks(const std::filesystem::path& folder, const Shape& stacked, const Samples& samples);
  /// Whether each layout suits the masks. Gives the height and the width of the scores.
  Shape take_layout(const Shape& stacked, bool suits_first, bool suits_last);
  Accuracy count(const Tensor& scores) const;

  std::string source_;
  int64_t rows_ = 0;
  int64_t class_count_ = 0;
  int64_t pixels_ = 1;
  bool has_classes_first_ = true;
  std::vector<int64_t> classes_;
  /// Each sample's, in place of `classes_`.
  std::vector<std::string> subfolders_;
  std::vector<std::string> labels_;
};

}  // namespace systile
