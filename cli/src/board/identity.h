#pragma once

// What the board commands say about a core, in text and in JSON.

#include <systile/driver/boards.h>

#include "json.h"

namespace systile::cli {

/// "16x16 int8, 256 KiB of activations, 64-bit ports".
std::string describe(const Identity& identity);
/// With the board's name and clock, or its problem.
std::string describe(const BoardStatus& board);

Json identity_json(const Identity& identity);
Json board_json(const BoardStatus& board);

}  // namespace systile::cli
