#include <arpa/inet.h>
#include <systile/base/embedded.h>
#include <systile/base/spelling.h>
#include <systile/bitstreams/recipe.h>
#include <systile/isa/error.h>
#include <systile/isa/file.h>
#include <systile/isa/parts.h>

#include <nlohmann/json.hpp>

#include "ecp5.h"

namespace systile {
namespace embedded {
std::span<const EmbeddedFile> recipes();
}

namespace bitstreams {
namespace {

using Json = nlohmann::json;

constexpr int64_t kFileVersion = 1;
constexpr int64_t kMaxFileBytes = 1 << 12;
constexpr int64_t kMaxMemoryMib = 2048;
constexpr std::array<std::string_view, 4> kFlowNames{"zynq7", "zynqmp", "alveo", "ecp5"};

std::string board_of(const EmbeddedFile& file) { return std::filesystem::path(file.name).stem().string(); }

std::vector<std::string> board_names() {
  std::vector<std::string> names;
  for (const EmbeddedFile& file : embedded::recipes()) names.push_back(board_of(file));
  return names;
}

/// These words go into v++'s configuration file, which has no quoting.
std::string word_at(const Json& file, const char* key) {
  require(file.contains(key) && file[key].is_string(), "'{}' must be given, as a string", key);
  std::string word = file[key].get<std::string>();
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+./:[]").find(static_cast<char>(c)) != std::string_view::npos;
  };
  require(!word.empty() && word.front() != '-' && std::all_of(word.begin(), word.end(), plain),
          "'{}' is {}; it may hold only letters, digits and _-+./:[], and not start with -", key,
          file[key].dump());
  return word;
}

Recipe read_recipe(const Json& file) {
  require(file.is_object(), "must hold a JSON object");
  require(!file.contains("version") || file["version"] == kFileVersion,
          "has another version than {}, the one that this Systile reads", kFileVersion);
  const std::vector<std::string> flows(kFlowNames.begin(), kFlowNames.end());
  const std::string flow = word_at(file, "flow");
  const auto found = std::find(flows.begin(), flows.end(), flow);
  require(found != flows.end(), "'flow' is '{}'; {}", flow, suggest(flow, flows));
  Recipe recipe;
  recipe.flow = static_cast<Flow>(found - flows.begin());

  const bool alveo = recipe.flow == Flow::Alveo;
  const bool lattice = recipe.flow == Flow::Ecp5;
  std::vector<std::string> keys{"version", "flow", "part",
                                alveo     ? "platform"
                                : lattice ? "ethernet"
                                          : "memory_mib"};
  if (alveo) keys.emplace_back("banks");
  for (auto item = file.begin(); item != file.end(); ++item) {
    require(std::count(keys.begin(), keys.end(), item.key()) != 0, "'{}' is not a key of a recipe for {}; {}",
            item.key(), flow, suggest(item.key(), keys));
  }
  recipe.part = word_at(file, "part");
  if (alveo) {
    recipe.platform = word_at(file, "platform");
    recipe.banks = word_at(file, "banks");
    return recipe;
  }
  if (lattice) {
    require(recipe.part == ecp5::kPart, "'part' must be {}: the flow ecp5 knows only the ECPIX-5 85F",
            ecp5::kPart);
    if (!file.contains("ethernet")) return recipe;
    recipe.ethernet = word_at(file, "ethernet");
    require(is_ipv4_address(recipe.ethernet), "'ethernet' must be an IPv4 address, such as 192.168.1.50");
    return recipe;
  }
  const Json memory = file.value("memory_mib", Json());
  require(memory.is_number_integer() && memory >= 1 && memory <= kMaxMemoryMib,
          "'memory_mib' must be given, as a whole number from 1 to {}", kMaxMemoryMib);
  recipe.memory_mib = memory.get<int64_t>();
  return recipe;
}

Recipe parse_recipe(std::string_view text, const std::string& source) {
  try {
    return read_recipe(Json::parse(text));
  } catch (const Json::exception& error) {
    fail("{}: is not JSON: {}", source, error.what());
  } catch (const Error& error) {
    fail("{}: {}", source, error.what());
  }
}

std::optional<Recipe> built_in_recipe(const std::string& name) {
  for (const EmbeddedFile& file : embedded::recipes()) {
    if (board_of(file) == lower_case(name)) return parse_recipe(file.text, name);
  }
  return std::nullopt;
}

}  // namespace

bool is_ipv4_address(const std::string& text) {
  in_addr address{};
  return inet_pton(AF_INET, text.c_str(), &address) == 1;
}

Recipe load_recipe(const std::string& name_or_path) {
  if (std::optional<Recipe> recipe = built_in_recipe(name_or_path)) return *recipe;
  const std::filesystem::path path = name_or_path;
  require(path.has_extension() || path.has_parent_path(), "'{}' is neither a board nor a file; {}",
          name_or_path, suggest(name_or_path, board_names()));
  return parse_recipe(read_file(path, kMaxFileBytes), name_or_path);
}

Recipe recipe_for(const Architecture& architecture) {
  if (std::optional<Recipe> recipe = built_in_recipe(architecture.name)) return *recipe;
  std::vector<Recipe> matches;
  for (const std::string& board : board_names()) {
    const Recipe recipe = load_recipe(board);
    if (!architecture.part.name.empty() && is_same_part(recipe.part, architecture.part.name))
      matches.push_back(recipe);
  }
  require(matches.size() == 1,
          "the architecture '{}' does not say which board it is for; give --recipe a file or a board ({})",
          architecture.name, suggest("", board_names()));
  return matches.front();
}

std::string to_json(const Recipe& recipe) {
  Json file{{"version", kFileVersion}, {"flow", name_of(recipe.flow)}, {"part", recipe.part}};
  if (recipe.flow == Flow::Alveo) {
    file["platform"] = recipe.platform;
    file["banks"] = recipe.banks;
  } else if (recipe.flow != Flow::Ecp5) {
    file["memory_mib"] = recipe.memory_mib;
  } else if (!recipe.ethernet.empty()) {
    file["ethernet"] = recipe.ethernet;
  }
  return file.dump(2) + "\n";
}

std::string_view name_of(Flow flow) { return kFlowNames.at(static_cast<size_t>(flow)); }

}  // namespace bitstreams
}  // namespace systile
