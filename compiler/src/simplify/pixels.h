#pragma once

// A frame enters a graph as a 1 x 1 convolution of its pixels, which scales, shifts and reorders them.

#include "simplify/editor.h"

namespace systile {

/// That convolution's source_op.
inline constexpr char kFrameLayer[] = "Frame";

/// What the frame's bytes stand for in that quantisation, which is of uint8, with channels first.
std::string read_pixels(Editor& editor, const Node& origin, const std::string& frame,
                        const Quantization& quantization);

}  // namespace systile
