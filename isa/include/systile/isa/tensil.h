#pragma once

// Tensil's architecture files; docs/tensil.md is their manual. `load_architecture` reads them too.

#include <systile/isa/architecture.h>

namespace systile {

struct TensilArchitecture {
  /// The nearest of ours.
  Architecture architecture;
  /// One line that says what was chosen.
  std::string explanation;
};

/// Whether the name ends in .tarch.
bool is_tensil_file(std::string_view path);
/// `source` names the text in messages, and its stem names the architecture. Throws Error.
TensilArchitecture parse_tensil_architecture(std::string_view json, const std::string& source);
TensilArchitecture load_tensil_architecture(const std::string& path);

}  // namespace systile
