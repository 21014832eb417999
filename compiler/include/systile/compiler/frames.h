#pragma once

#include <systile/compiler/graph.h>
#include <systile/isa/image_options.h>

namespace systile {

/// Makes an input of an imported graph take frames: uint8, and N x height x width x channels. `scaling` says
/// how pixels become the numbers that the input had, and whether frames have their channels in the other
/// order. `simplify` then folds that into the first layer where it can. Throws Error, naming the input.
void take_frames(Graph& graph, const std::string& input, bool has_channels_first,
                 const ImageOptions& scaling);

}  // namespace systile
