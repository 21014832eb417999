#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace systile::cli {

/// A JSON value that is only ever printed. It keeps the JSON library, which is slow to compile, in one file.
class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  Json() : text_("null") {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(int64_t value) : text_(std::to_string(value)) {}
  /// Infinities and NaN become null.
  Json(double value);
  /// Bytes that are not UTF-8 become U+FFFD.
  Json(const std::string& value);
  Json(const char* value) : Json(std::string(value)) {}
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename T>
  Json(const std::vector<T>& values) : Json(array({values.begin(), values.end()})) {}

  static Json object(const Members& members);
  /// `text` must be valid JSON.
  static Json parsed(const std::string& text);

  /// On one line of stdout.
  void print() const;

 private:
  static Json array(const std::vector<Json>& values);

  std::string text_;
};

}  // namespace systile::cli
