#include "ir/module.h"

#include <systile/host/transpose.h>
#include <systile/isa/integers.h>
#include <systile/isa/registers.h>

#include <cmath>

namespace systile::ir {

Names Layer::outputs() const {
  Names names = head != nullptr && head->outputs[0] == output ? head->outputs : Names{output};
  std::erase(names, "");
  return names;
}

const Tensor* Module::contents(const std::string& name) const {
  if (name.empty()) return nullptr;
  const std::optional<Tensor>& tensor = value(name).constant;
  return tensor ? &*tensor : nullptr;
}

int32_t Module::add_buffer(int64_t elements, bool is_wide) {
  const int64_t plane = is_wide ? round_up(std::max<int64_t>(elements, 1), isa::kSizeAlignment) : 0;
  buffers.push_back({is_wide ? 2 * plane : elements, {}, false, plane});
  return static_cast<int32_t>(buffers.size() - 1);
}

int32_t Module::add_constant(std::vector<int16_t> elements) {
  const int32_t buffer = add_buffer(std::ssize(elements));
  buffers.back().constant = std::move(elements);
  return buffer;
}

TensorView Module::scratch(const Shape& shape, const Order& order, std::optional<DType> type) {
  TensorView view = TensorView::dense(0, shape, order);
  view.buffer = add_buffer(view.size() * (type ? ceil_div(size_of(*type), architecture.element_bytes()) : 1));
  return view;
}

TensorView Module::storage(const Shape& shape, const Order& order, bool is_wide) {
  return TensorView::dense(add_buffer(element_count(shape), is_wide), shape, order);
}

Operand Module::constant(const Tensor& reals, const Order& order, const Format& format, bool is_wide) {
  const Tensor ordered = host::transpose(reals, order);
  const TensorView view = storage(reals.shape(), order, is_wide);
  NetworkBuffer& buffer = buffers[view.buffer];
  buffer.constant.resize(buffer.elements);
  const Quantization fractions{{format.scale() / 256}, {0}, DType::Int8};
  for (int64_t index = 0; const float real : ordered.values<float>()) {
    const int32_t level = format.quantization.quantize(real);
    if (is_wide)
      buffer.constant[buffer.plane + index] =
          static_cast<int16_t>(fractions.quantize(real - format.quantization.dequantize(level)));
    buffer.constant[index++] = static_cast<int16_t>(level);
  }
  return {view, format};
}

void in_layer(const Module& module, const Layer& layer, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    fail("{}: {}: {}", module.graph.source, host::describe(layer.first_node()), error.what());
  }
}

}  // namespace systile::ir
