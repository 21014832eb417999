#pragma once

#include <systile/isa/error.h>

#include <nlohmann/json.hpp>
#include <string_view>

namespace systile {

/// Keeps keys in the order written, so that files read well and their bytes are repeatable.
using Json = nlohmann::ordered_json;

/// Throws Error for bad syntax, for nesting deep enough to exhaust the stack of a recursive walk, and for an
/// object so large that keeping its keys in order would take too long.
inline Json parse_json(std::string_view text, const Json::parser_callback_t& observe = nullptr) {
  constexpr size_t kMaxDepth = 16;
  constexpr int kMaxKeys = 256;
  std::vector<int> keys_by_depth;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted && text[i] == '\\') ++i;
    if (quoted) continue;
    if (text[i] == '[' || text[i] == '{') keys_by_depth.push_back(0);
    if (keys_by_depth.empty()) continue;
    if (keys_by_depth.size() > kMaxDepth) fail("its JSON is nested too deeply");
    if (text[i] == ':' && ++keys_by_depth.back() > kMaxKeys)
      fail("its JSON has an object of more than {} keys", kMaxKeys);
    if (text[i] == ']' || text[i] == '}') keys_by_depth.pop_back();
  }
  try {
    return Json::parse(text, observe);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail("is not valid JSON: {}", message.substr(message.find("] ") + 2));
  }
}

inline bool is_int64(const Json& value) {
  return value.is_number_unsigned() ? value.get<uint64_t>() <= INT64_MAX : value.is_number_integer();
}

}  // namespace systile
