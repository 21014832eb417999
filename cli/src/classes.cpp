#include "classes.h"

#include <systile/host/tensor_io.h>
#include <systile/isa/file.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "console.h"

namespace systile::cli {
namespace {

constexpr int64_t kMaxLabelsBytes = int64_t{1} << 26;
constexpr int64_t kDefaultTopForOneSample = 5;

std::vector<std::string> read_labels(const std::string& path) {
  std::string text = read_file(path, kMaxLabelsBytes);
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  std::istringstream lines(text);
  std::vector<std::string> labels;
  for (std::string line; std::getline(lines, line);)
    labels.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  while (!labels.empty() && labels.back().empty()) labels.pop_back();
  return labels;
}

std::vector<int64_t> read_truth(const std::string& path, int64_t rows, int64_t classes) {
  const Tensor read = host::read_tensor(path);
  require(!is_float(read.type()) && read.size() == rows,
          "{}: must hold {}, one for each sample, and holds {} {}", path, counted(rows, "integer"),
          name_of(read.type()), to_string(read.shape()));
  const Tensor truth = read.cast(DType::Int64);
  for (const int64_t index : truth.values<int64_t>()) {
    require(index >= 0 && index < classes, "{}: holds the class {}, and the model's run from 0 to {}", path,
            index, classes - 1);
  }
  return {truth.values<int64_t>().begin(), truth.values<int64_t>().end()};
}

}  // namespace

void ClassArguments::add_to(const Command& command) {
  command.add(
      {{"--labels", &labels, "FILE", "Print the top classes, named by the lines of this file"},
       {"--truth", &truth, "FILE.npy", "The true class of each sample: print it too, and the accuracy"},
       {"--top", &top, "N", "Classes to print (default: 5 for one sample, else 1)"}},
      "Classes");
}

Classification::Classification(const ClassArguments& arguments, const TensorSpec& scores, int64_t samples) {
  const int64_t batch = scores.shape.size() > 1 ? scores.shape[0] : 1;
  require(element_count(scores.shape) > 0, "the output '{}' is empty, so it has no classes", scores.name);
  classes_ = element_count(scores.shape) / batch;
  top_ = std::min(arguments.top.value_or(samples * batch == 1 ? kDefaultTopForOneSample : 1), classes_);
  require_usage(top_ >= 1, "--top takes a number of at least 1, not {}", top_);
  if (!arguments.labels.empty()) {
    labels_ = read_labels(arguments.labels);
    require(std::ssize(labels_) == classes_, "{}: has {}, and the output '{}' has {} classes",
            arguments.labels, counted(std::ssize(labels_), "label"), scores.name, classes_);
  }
  if (!arguments.truth.empty()) truth_ = read_truth(arguments.truth, samples * batch, classes_);
}

void Classification::add(const std::string& sample, const Tensor& scores) {
  const Tensor widened = scores.cast(DType::Float64);
  const std::span<const double> values = widened.values<double>();
  const int64_t batch = widened.size() / classes_;
  const auto rank = [](const Guess& guess) { return std::isnan(guess.score) ? -HUGE_VAL : guess.score; };
  for (int64_t item = 0; item < batch; ++item) {
    std::vector<Guess> guesses(classes_);
    for (int64_t index = 0; index < classes_; ++index)
      guesses[index] = {index, values[item * classes_ + index]};
    std::stable_sort(guesses.begin(), guesses.end(),
                     [&](const Guess& a, const Guess& b) { return rank(a) > rank(b); });
    rows_.push_back({batch == 1 ? sample : fmt::format("{}[{}]", sample, item),
                     {guesses.begin(), guesses.begin() + top_}});
  }
}

std::string Classification::label(int64_t index) const {
  return labels_.empty() ? std::to_string(index) : labels_[index];
}

int64_t Classification::correct() const {
  int64_t count = 0;
  for (size_t row = 0; row < truth_.size(); ++row)
    count += rows_[row].guesses[0].index == truth_[row] ? 1 : 0;
  return count;
}

Json::Members Classification::json() const {
  std::vector<Json> rows;
  for (size_t row = 0; row < rows_.size(); ++row) {
    std::vector<Json> top;
    for (const Guess& guess : rows_[row].guesses) {
      top.push_back(
          Json::object({{"class", guess.index}, {"label", label(guess.index)}, {"score", guess.score}}));
    }
    rows.push_back(Json::object({{"sample", rows_[row].sample},
                                 {"top", top},
                                 {"truth", truth_.empty() ? Json() : Json(truth_[row])}}));
  }
  Json::Members members{{"classes", rows}};
  if (!truth_.empty()) {
    members.emplace_back("accuracy", static_cast<double>(correct()) / static_cast<double>(truth_.size()));
  }
  return members;
}

void Classification::print() const {
  Table table({"sample", "class", ">score", truth_.empty() ? "" : "true class", ""});
  for (size_t row = 0; row < rows_.size(); ++row) {
    for (const Guess& guess : rows_[row].guesses) {
      const bool first = &guess == rows_[row].guesses.data();
      std::vector<std::string> cells{first ? rows_[row].sample : "", label(guess.index),
                                     fmt::format("{:.3f}", guess.score)};
      if (first && !truth_.empty())
        cells.insert(cells.end(), {label(truth_[row]), guess.index == truth_[row] ? "" : "wrong"});
      table.add(std::move(cells));
    }
  }
  table.print();
  fmt::print("\n");
  if (truth_.empty()) return;
  fmt::print("Correct: {} of {} ({})\n", correct(), truth_.size(),
             as_percent(static_cast<double>(correct()) / static_cast<double>(truth_.size())));
}

}  // namespace systile::cli
