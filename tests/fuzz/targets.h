#pragma once

// Each parser as a fuzzer drives it. libFuzzer and the seeded test share these.

#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace systile::fuzz {

using Random = std::mt19937;

struct Target {
  std::string_view name;
  /// Whether the bytes were accepted. A clear refusal is false; any exception that escapes is a finding.
  bool (*accepts)(std::string_view bytes);
  /// Files that it accepts, from the project's own.
  std::vector<std::string> (*seeds)();
  /// If set, makes one change that keeps the file's framing, which a change of bytes seldom does.
  void (*mutate)(std::string& bytes, Random& random) = nullptr;
};

std::span<const Target> targets();

}  // namespace systile::fuzz
