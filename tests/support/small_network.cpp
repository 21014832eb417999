#include "small_network.h"

#include <systile/compiler/compile.h>

#include "onnx_builder.h"

namespace systile::test {

Tensor small_network_input(uint32_t seed) { return random_tensor({1, 4, 4, 4}, seed); }

Program small_network(const Architecture& architecture) {
  OnnxBuilder model;
  const std::string x = model.input("x", small_network_input(0).shape());
  const std::string filters = model.constant(random_tensor({4, 4, 3, 3}, 1));
  const std::string convolved = model.node("Conv", {x, filters}, {{"pads", Ints{1, 1, 1, 1}}});
  const std::string added = model.node("Relu", {model.node("Add", {convolved, x})});
  const std::string pooled =
      model.node("MaxPool", {added}, {{"kernel_shape", Ints{2, 2}}, {"strides", Ints{2, 2}}});
  const std::string weights = model.constant(random_tensor({16, 10}, 2));
  model.output(model.node("MatMul", {model.node("Flatten", {pooled}), weights}));

  CompileOptions options{.architecture = architecture, .tune = false};
  for (uint32_t seed = 0; seed < 8; ++seed) options.calibration.push_back({small_network_input(seed)});
  const std::string bytes = model.bytes();
  return compile(std::as_bytes(std::span(bytes)), "small.onnx", options).program;
}

}  // namespace systile::test
