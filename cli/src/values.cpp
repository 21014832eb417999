#include "values.h"

#include <charconv>
#include <cmath>

#include "command.h"

namespace systile::cli {
namespace {

std::vector<std::string> split(const std::string& word, std::string_view separators) {
  std::vector<std::string> parts(1);
  for (const char c : word) {
    if (separators.find(c) == std::string_view::npos) {
      parts.back() += c;
    } else {
      parts.emplace_back();
    }
  }
  return parts;
}

template <typename Number>
bool parse(const std::string& word, Number& value) {
  const char* end = word.data() + word.size();
  const std::from_chars_result result = std::from_chars(word.data(), end, value);
  return result.ec == std::errc() && result.ptr == end;
}

}  // namespace

int64_t parse_integer(const std::string& word, const std::string& option) {
  int64_t value = 0;
  require_usage(parse(word, value), "{} takes a whole number, not '{}'", option, word);
  return value;
}

double parse_real(const std::string& word, const std::string& option) {
  const std::vector<std::string> parts = split(word, "/");
  double numerator = 0;
  double denominator = 1;
  const bool parsed = parse(parts[0], numerator) &&
                      (parts.size() == 1 || (parts.size() == 2 && parse(parts[1], denominator)));
  require_usage(parsed && std::isfinite(numerator / denominator), "{} takes a number, not '{}'", option,
                word);
  return numerator / denominator;
}

std::vector<float> parse_reals(const std::string& word, const std::string& option) {
  std::vector<float> values;
  if (word.empty()) return values;
  for (const std::string& part : split(word, ","))
    values.push_back(static_cast<float>(parse_real(part, option)));
  return values;
}

Shape parse_shape(const std::string& word, const std::string& option, int64_t least) {
  Shape shape;
  for (const std::string& part : split(word, "xX,")) {
    int64_t extent = 0;
    require_usage(parse(part, extent) && extent >= least && extent <= kMaxElements,
                  "{} takes numbers from {} to {}, joined by x as in 3x224x224, not '{}'", option, least,
                  kMaxElements, word);
    shape.push_back(extent);
  }
  return shape;
}

}  // namespace systile::cli
