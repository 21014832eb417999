#include "classes.h"

#include <algorithm>
#include <cmath>

#include "console.h"
#include "labels.h"

namespace systile::cli {
namespace {

constexpr int64_t kDefaultTopForOneSample = 5;
constexpr int64_t kMostRowsPrinted = 200;
constexpr size_t kClassesInASummary = 20;

/// A sample may give several rows of scores, and a batch that mixes its items fewer than it has.
std::string name_of_row(const std::vector<std::string>& names, int64_t row, int64_t rows) {
  if (rows % std::ssize(names) != 0) return std::to_string(row);
  const int64_t each = rows / std::ssize(names);
  return each == 1 ? names[row] : fmt::format("{}[{}]", names[row / each], row % each);
}

void print_accuracy(const Accuracy& accuracy) {
  const auto correct = [&](int64_t count, double mean_iou) {
    return fmt::format("{} of {}{} ({}){}", count, accuracy.total, accuracy.is_by_pixel ? " pixels" : "",
                       as_percent(accuracy.share(count)),
                       accuracy.is_by_pixel ? ", mean IoU " + as_percent(mean_iou) : "");
  };
  fmt::print("Correct: {}\n", correct(accuracy.correct, accuracy.mean_iou));
  if (accuracy.float_correct)
    fmt::print("In float: {}\n", correct(*accuracy.float_correct, accuracy.float_mean_iou.value_or(0)));
}

}  // namespace

void ClassArguments::add_to(CLI::App& command) {
  command.add_option("--labels", labels, "Print the top classes, named by this text or JSON file")
      ->type_name("FILE")
      ->group("Classes");
  command
      .add_option("--truth", truth,
                  "The true classes or masks, or a folder that gives them: print the accuracy")
      ->type_name("FILE.npy|DIR")
      ->group("Classes");
  command.add_option("--top", top, "Classes to print (default: 5 for one sample, else 1)")
      ->type_name("N")
      ->group("Classes");
}

Classification::Classification(const ClassArguments& arguments, const TensorSpec& scores,
                               const Samples& samples) {
  const auto [rows, classes] = score_rows(scores, samples);
  classes_ = classes;
  top_ = std::min(arguments.top.value_or(rows == 1 ? kDefaultTopForOneSample : 1), classes_);
  require_usage(top_ >= 1, "--top takes a number of at least 1, not {}", top_);
  prints_rows_ = arguments.top || rows <= kMostRowsPrinted;
  if (!arguments.truth.empty()) classes_ = truth_.emplace(arguments.truth, scores, samples).class_count();
  if (!arguments.labels.empty()) labels_ = read_labels(arguments.labels, scores.name, classes_);
  if (truth_) {
    if (!labels_.empty()) truth_->set_labels(labels_);
    if (truth_->is_by_pixel()) {
      require_usage(!arguments.top, "--top does not apply to masks");
      prints_rows_ = false;
      return;
    }
    true_classes_ = truth_->classes();
  }
  const std::vector<std::string> names = samples.names();
  for (int64_t row = 0; row < rows; ++row) rows_.push_back({name_of_row(names, row, rows), {}});
}

void Classification::rank(const Tensor& scores, const std::optional<Tensor>& float_scores) {
  if (truth_) accuracy_ = truth_->judge(scores, float_scores);
  if (rows_.empty()) return;
  const Tensor widened = scores.cast(DType::Float64);
  const std::span<const double> values = widened.values<double>();
  const auto key = [](const Guess& guess) { return std::isnan(guess.score) ? -HUGE_VAL : guess.score; };
  for (int64_t row = 0; row < std::ssize(rows_); ++row) {
    std::vector<Guess> guesses(classes_);
    for (int64_t index = 0; index < classes_; ++index)
      guesses[index] = {index, values[row * classes_ + index]};
    std::stable_sort(guesses.begin(), guesses.end(),
                     [&](const Guess& a, const Guess& b) { return key(a) > key(b); });
    rows_[row].guesses.assign(guesses.begin(), guesses.begin() + top_);
  }
}

std::string Classification::label(int64_t index) const {
  return labels_.empty() ? std::to_string(index) : labels_[index];
}

Json Classification::json() const {
  std::vector<Json> rows;
  for (size_t row = 0; row < rows_.size(); ++row) {
    std::vector<Json> top;
    for (const Guess& guess : rows_[row].guesses) {
      top.push_back(
          Json::object({{"class", guess.index}, {"label", label(guess.index)}, {"score", guess.score}}));
    }
    rows.push_back(Json::object({{"sample", rows_[row].sample},
                                 {"top", top},
                                 {"truth", truth_ ? Json(true_classes_[row]) : Json()}}));
  }
  Json json{{"classes", rows}};
  if (!accuracy_) return json;
  json["accuracy"] = accuracy_->share(accuracy_->correct);
  json["floatAccuracy"] =
      accuracy_->float_correct ? Json(accuracy_->share(*accuracy_->float_correct)) : Json();
  json["meanIou"] = accuracy_->mean_iou;
  json["floatMeanIou"] = or_null(accuracy_->float_mean_iou);
  Json& confusion = json["confusion"] = Json::array();
  for (const auto& [pair, count] : accuracy_->confusion)
    confusion.push_back({{"truth", pair.first}, {"class", pair.second}, {"count", count}});
  return json;
}

void Classification::print_rows() const {
  Table table({"sample", "class", ">score", truth_ ? "true class" : "", ""});
  for (size_t row = 0; row < rows_.size(); ++row) {
    for (const Guess& guess : rows_[row].guesses) {
      const bool first = &guess == rows_[row].guesses.data();
      std::vector<std::string> cells{first ? rows_[row].sample : "", label(guess.index),
                                     fmt::format("{:.3f}", guess.score)};
      if (first && truth_)
        cells.insert(cells.end(),
                     {label(true_classes_[row]), guess.index == true_classes_[row] ? "" : "wrong"});
      table.add(std::move(cells));
    }
  }
  table.print();
}

/// The classes with most errors or, without the truth, with most answers.
void Classification::print_summary() const {
  struct Tally {
    int64_t index = 0;
    int64_t count = 0;
    int64_t wrong = 0;
  };
  std::vector<Tally> tallies(classes_);
  for (int64_t index = 0; index < classes_; ++index) tallies[index].index = index;
  if (accuracy_) {
    for (const auto& [pair, count] : accuracy_->confusion) {
      tallies[pair.first].count += count;
      if (pair.first != pair.second) tallies[pair.first].wrong += count;
    }
  } else {
    for (const Row& row : rows_) ++tallies[row.guesses[0].index].count;
  }
  std::erase_if(tallies, [](const Tally& tally) { return tally.count == 0; });
  std::ranges::stable_sort(tallies, std::greater(),
                           [](const Tally& tally) { return std::pair(tally.wrong, tally.count); });

  Table table(
      {truth_ ? "true class" : "class", rows_.empty() ? ">pixels" : ">samples", truth_ ? ">wrong" : ""});
  for (const Tally& tally : std::span(tallies).first(std::min(tallies.size(), kClassesInASummary)))
    table.add({label(tally.index), with_commas(tally.count), truth_ ? with_commas(tally.wrong) : ""});
  table.print();
  if (tallies.size() > kClassesInASummary)
    fmt::print("and {} more classes\n", tallies.size() - kClassesInASummary);
  if (!rows_.empty()) fmt::print("--top 1 prints a line for each sample.\n");
}

void Classification::print() const {
  prints_rows_ ? print_rows() : print_summary();
  fmt::print("\n");
  if (accuracy_) print_accuracy(*accuracy_);
}

}  // namespace systile::cli
