#include "simplify/pixels.h"

#include "import/nodes.h"

namespace systile {

std::string read_pixels(Editor& editor, const Node& origin, const std::string& frame,
                        const Quantization& quantization) {
  Node conversion{"", "DequantizeLinear", "", {frame}, {}, {}};
  add_quantization_inputs(editor, origin.name, quantization, conversion);
  const std::string reals = editor.derive(origin, conversion.op, conversion.inputs, conversion.attributes);
  editor.value(reals).quantization = quantization;
  return editor.transpose(origin, reals, {0, 3, 1, 2});
}

}  // namespace systile
