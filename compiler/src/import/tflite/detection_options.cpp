// Nothing here parses text, so the library's locale, which is not in its headers, need not be linked.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0
#include <flatbuffers/flexbuffers.h>
#include <systile/host/operators.h>

#include "import/tflite/options.h"

namespace systile {

Attributes detection_options(const tflite::Operator& op) {
  constexpr uint32_t kMostBytes = 1 << 12;
  const flatbuffers::Vector<uint8_t>* given = op.custom_options();
  require(given != nullptr && given->size() <= kMostBytes, "its options are damaged");
  // A copy is aligned. The zero after it ends a last key, which some versions of the verifier do not ask for.
  std::vector<uint8_t> bytes(given->begin(), given->end());
  bytes.push_back(0);
  std::vector<uint8_t> visited;
  require(flexbuffers::VerifyBuffer(bytes.data(), given->size(), &visited), "its options are damaged");
  const flexbuffers::Map options = flexbuffers::GetRoot(bytes.data(), given->size()).AsMap();
  Attributes attributes;
  for (const std::string_view name : host::find_operator(host::kDetectionPostProcess)->attributes) {
    const std::string key(name);
    const flexbuffers::Reference value = options[key];
    if (value.IsNull()) continue;
    require(value.IsNumeric() || value.IsBool(), "its option '{}' is no number", key);
    if (key.ends_with("_scale") || key.ends_with("_threshold")) {
      attributes[key] = value.AsFloat();
    } else {
      attributes[key] = value.AsInt64();
    }
  }
  return attributes;
}

}  // namespace systile
