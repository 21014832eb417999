#include "model/frame_inputs.h"

#include <systile/isa/error.h>

namespace systile::session {

Shape FrameInput::outside(const Shape& inside) const {
  return has_channels_first && inside.size() == 4 ? Shape{inside[0], inside[2], inside[3], inside[1]}
                                                  : inside;
}

Shape FrameInput::inside(const Shape& outside) const {
  return has_channels_first && outside.size() == 4 ? Shape{outside[0], outside[3], outside[1], outside[2]}
                                                   : outside;
}

std::map<size_t, FrameInput> find_frame_inputs(const std::vector<Declaration>& inputs,
                                               const std::string& model) {
  std::map<size_t, FrameInput> found;
  for (const int64_t channels : {3, 1}) {
    for (size_t index = 0; index < inputs.size(); ++index) {
      const Shape shape = inputs[index].shape.value_or(Shape());
      if (shape.size() == 4 && (shape[1] == channels || shape[3] == channels))
        found[index] = {shape[1] == channels};
    }
    if (!found.empty()) return found;
  }
  fail("{}: no input has four axes with one or three channels, so none takes frames; leave that option out",
       model);
}

}  // namespace systile::session
