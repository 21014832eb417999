#pragma once

// Which of a model's inputs take a camera's frames, and how they then look from outside.

#include <systile/session/options.h>

namespace systile::session {

struct FrameInput {
  /// In the model.
  bool has_channels_first = false;

  /// Each leaves a shape alone unless it has four axes.
  Shape outside(const Shape& inside) const;
  Shape inside(const Shape& outside) const;
};

/// By their index: the images of three channels, or else those of one. Throws Error if there are none.
std::map<size_t, FrameInput> find_frame_inputs(const std::vector<Declaration>& inputs,
                                               const std::string& model);

}  // namespace systile::session
