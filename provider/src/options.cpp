#include "options.h"

#include <onnxruntime_session_options_config_keys.h>
#include <systile/base/spelling.h>
#include <systile/isa/program.h>
#include <systile/isa/tensil.h>

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

namespace systile::provider {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kMoreSamples = "calibrate.";

template <typename Number>
Number parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  require(error == std::errc() && end == text.data() + text.size() && std::isfinite(number),
          "'{}' is not a number", text);
  return number;
}

bool parse_flag(const std::string& text) {
  const std::string word = lower_case(text);
  require(word == "0" || word == "1" || word == "false" || word == "true", "takes 0 or 1, not '{}'", text);
  return word == "1" || word == "true";
}

std::vector<float> reals_of(const Json& json) {
  return json.is_array() ? json.get<std::vector<float>>() : std::vector{json.get<float>()};
}

Preprocessing parse_preprocessing(const std::string& text) {
  Preprocessing result;
  for (const auto& [key, value] : Json::parse(text).get<Json::object_t>()) {
    if (value.is_null()) continue;
    if (key == "resize") {
      require(value == "stretch" || value == "crop", "resize is \"stretch\" or \"crop\"");
      result.fit = value == "crop" ? ImageFit::Crop : ImageFit::Stretch;
    } else if (key == "shorter_side") {
      result.shorter_side = value.get<int64_t>();
    } else if (key == "scale") {
      result.scale = value.get<float>();
    } else if (key == "mean" || key == "deviation") {
      (key == "mean" ? result.mean : result.deviation) = reals_of(value);
    } else {
      fail("has no key '{}'; {}", key,
           suggest(key, Names{"resize", "shorter_side", "scale", "mean", "deviation"}));
    }
  }
  return result;
}

class Reader {
 public:
  explicit Reader(const Notice& notice) : notice_(notice) {}

  void set(const std::string& key, const std::string& value) {
    if (key == "arch") {
      options_.architecture =
          value.starts_with('{') ? parse_architecture(value, "its JSON") : load_architecture(value);
      if (is_tensil_file(value)) notice_(load_tensil_architecture(value).explanation);
    } else if (key == "device") {
      options_.device = value;
    } else if (key == "calibrate") {
      samples_[-1] = value;
    } else if (key.starts_with(kMoreSamples)) {
      samples_[parse_number<uint32_t>(key.substr(kMoreSamples.size()))] = value;
    } else if (key == "shapes") {
      options_.shapes = Json::parse(value).get<std::map<std::string, Shape>>();
    } else if (key == "preprocessing") {
      options_.preprocessing = parse_preprocessing(value);
    } else if (key == "min_sqnr") {
      options_.min_sqnr_db = parse_number<double>(value);
      require(options_.min_sqnr_db <= OutputQuality::kExactDb, "the most is {:g} dB",
              OutputQuality::kExactDb);
    } else if (key == "clip" || key == "tune" || key == "saturate") {
      (key == "clip" ? options_.clip : key == "tune" ? options_.tune : options_.saturate) = parse_flag(value);
    } else {
      fail("there is no such option; {}",
           suggest(key, Names{"arch", "device", "calibrate", "shapes", "preprocessing", "min_sqnr", "clip",
                              "tune", "saturate"}));
    }
  }

  Options finish() {
    for (const auto& [number, path] : samples_) options_.calibration.push_back({std::filesystem::path(path)});
    require(options_.preprocessing.empty() || !samples_.empty(),
            "the option 'preprocessing' is for the pictures of 'calibrate', and there are none");
    return options_;
  }

 private:
  const Notice& notice_;
  Options options_;
  std::map<int64_t, std::string> samples_;
};

}  // namespace

Options read_options(const OrtSessionOptions& given, const Notice& notice) {
  OrtKeyValuePairs* pairs = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&given, &pairs));
  auto entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();
  const std::string prefix = fmt::format("ep.{}.", lower_case(kProviderName));
  Reader reader(notice);
  for (const auto& [entry, value] : entries) {
    if (!entry.starts_with(prefix)) continue;
    const std::string key = entry.substr(prefix.size());
    try {
      reader.set(key, value);
    } catch (const std::exception& error) {
      fail("the option '{}': {}", key, error.what());
    }
  }
  Options options = reader.finish();
  options.writes_context = entries[kOrtSessionOptionEpContextEnable] == "1";
  return options;
}

}  // namespace systile::provider
