#include "json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "console.h"

namespace systile::cli {

Json::Json(double value) : text_(nlohmann::json(value).dump()) {}

Json::Json(const std::string& value)
    : text_(nlohmann::json(value).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)) {}

Json Json::array(const std::vector<Json>& values) {
  Json joined;
  joined.text_ = "[";
  for (const Json& value : values) joined.text_ += (joined.text_.size() > 1 ? "," : "") + value.text_;
  joined.text_ += "]";
  return joined;
}

Json Json::object(const Members& members) {
  Json joined;
  joined.text_ = "{";
  for (const auto& [key, value] : members) {
    joined.text_ += fmt::format("{}{}:{}", joined.text_.size() > 1 ? "," : "", Json(key).text_, value.text_);
  }
  joined.text_ += "}";
  return joined;
}

Json Json::parsed(const std::string& text) {
  Json value;
  value.text_ = nlohmann::json::parse(text).dump(-1, ' ', true);
  return value;
}

void Json::print() const {
  clear_progress();
  fmt::print("{}\n", text_);
}

}  // namespace systile::cli
