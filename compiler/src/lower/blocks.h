#pragma once

// Weights of four bits, with a scale for each block. A model's blocks are recognised in its float weights, so
// they last through every pass that scales or splits those.

#include <cstdint>
#include <span>
#include <vector>

namespace systile::ir {

/// For each block of `size` weights, a scale by which -8 to 7 give them all. Empty if some block has none.
std::vector<float> block_scales(std::span<const float> weights, int64_t size);

/// Writes what the array can unpack that is nearest to the weights times `factor`. The block's scale times
/// that is at most 127 / 8.
void round_block(std::span<const float> weights, float scale, float factor, int16_t* integers);

}  // namespace systile::ir
