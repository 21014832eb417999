#pragma once

#include <systile/isa/program.h>

namespace systile {

/// For each layer, the widest numbers that it reads, a residual aside, and those that it writes last: such as
/// "int8 to int16".
std::vector<std::string> layer_formats(const Program& program);

}  // namespace systile
