#include "layout/layouts.h"

#include <systile/host/transpose.h>

#include "formats/mask.h"
#include "operators/operator.h"

namespace systile::ir {

void choose_layouts(Module& module) {
  Layouts layouts(module);
  for (Layer& layer : module.layers) {
    if (!layer.on_host()) in_layer(module, layer, [&] { layouts.lay_out(layer); });
  }
}

void Layouts::lay_out(Layer& layer) {
  layer_ = &layer;
  layer.op->lay_out(*this, layer);
  if (const auto finished = concats_.extract(layer.output)) unfinished_.erase(finished.mapped().buffer);
}

Order Layouts::order_of(const std::string& name) const {
  const Shape& shape = module.shape(name);
  if (is_stored(name)) {
    if (const std::optional<TensorView> plain = stored_.at(name)[0].reshaped(shape)) return plain->order();
  }
  return shape.size() == 4 ? kernels::channels_last(4) : kernels::row_major(shape.size());
}

Operand Layouts::as_of_now(Operand operand) const {
  operand.has_unwritten_gaps = unfinished_.contains(operand.view.buffer);
  return operand;
}

TensorView Layouts::storage_for(const std::string& name, const Order& order) {
  const TensorView view = module.storage(module.shape(name), order, module.is_wide(name));
  if (module.is_wide(name) && module.format(name).is_given()) module.rounded_buffers.insert(view.buffer);
  return view;
}

Operand Layouts::read(const std::string& name, const Order& order) {
  const Format& format = module.format(name);
  if (is_stored(name)) return as_of_now({stored_.at(name)[0], format});
  const Tensor* reals = module.contents(name);
  Operand operand = reals != nullptr ? module.constant(*reals, order, format, module.is_wide(name))
                                     : Operand{storage_for(name, order), format};
  if (reals == nullptr) layer_->uploads.push_back({name, operand});
  stored_[name].push_back(operand.view);
  return operand;
}

Operand Layouts::read_matching(const std::string& name, const Order& order, bool contiguous) {
  const Operand first = read(name, order);
  for (const TensorView& stored : stored_.at(name)) {
    const std::optional<TensorView> plain = stored.reshaped(module.shape(name));
    if (plain && (!contiguous || order.empty() || plain->is_contiguous_along(order.back())))
      return as_of_now({*plain, first.format});
  }
  Operand operand = copied(first, module.shape(name), order);
  stored_[name].push_back(operand.view);
  return operand;
}

Operand Layouts::read_plain(const std::string& name, const Order& order) {
  return read_matching(name, order, false);
}

Operand Layouts::read_contiguous(const std::string& name, const Order& order) {
  return read_matching(name, order, true);
}

Operand Layouts::read_bits(const std::string& name, const Order& order) {
  const DType type = module.value(name).type;
  if (const Tensor* integers = module.contents(name)) {
    const Tensor wide = host::transpose(*integers, order).cast(DType::Int16);
    std::vector<int16_t> elements(wide.values<int16_t>().begin(), wide.values<int16_t>().end());
    for (int16_t& element : elements) element = static_cast<int16_t>(element + signed_shift(type));
    return {TensorView::dense(module.add_constant(std::move(elements)), module.shape(name), order)};
  }
  return layer_->uploads
      .emplace_back(Upload{name, {module.scratch(module.shape(name), order, type)}, Upload::Form::Bits})
      .to;
}

Operand Layouts::read_mask(const std::string& name, bool is_wide) {
  if (const auto found = masks_.find(name); found != masks_.end()) return found->second;
  const Format format{mask_quantization(), name};
  const Order order = kernels::row_major(module.shape(name).size());
  if (const Tensor* reals = module.contents(name))
    return masks_[name] = module.constant(levelled_mask(*reals), order, format, is_wide);
  const Operand operand{module.storage(module.shape(name), order, is_wide), format};
  layer_->uploads.push_back({name, operand, Upload::Form::Mask});
  return masks_[name] = operand;
}

Operand Layouts::copied(const Operand& from, const Shape& shape, const Order& order) {
  Operand to{module.storage(shape, order, module.has_fractions(from.view)), from.format};
  copy(from, to);
  return to;
}

TensorView Layouts::place_in_concat(const std::string& name, const Order& order) {
  std::vector<std::pair<const ConcatPart*, int64_t>> path;
  const std::string* whole = &name;
  while (const std::optional<ConcatPart>& part = module.tensors.at(*whole).part) {
    path.emplace_back(&*part, module.shape(*whole)[part->axis]);
    whole = &part->whole;
  }
  if (!concats_.contains(*whole)) unfinished_.insert((concats_[*whole] = storage_for(*whole, order)).buffer);
  TensorView place = concats_.at(*whole);
  for (auto part = path.rbegin(); part != path.rend(); ++part)
    place = place.sliced(part->first->axis, part->first->start, part->second);
  return place;
}

Operand Layouts::allocate(const std::string& name, const Order& order) {
  if (module.tensors.at(name).part) {
    const TensorView place = place_in_concat(name, order);
    if (place.is_contiguous_along(order.back())) return define(name, place);
  }
  return define(name, storage_for(name, order));
}

void Layouts::allocate_result(const Order& order) {
  const std::string& name = layer_->output;
  const DType type = layer_->returns == Returns::Sums ? DType::Int32 : module.value(name).type;
  layer_->result = layer_->returns == Returns::Quantized
                       ? allocate(name, order)
                       : Operand{module.scratch(module.shape(name), order, type)};
}

Operand Layouts::allocate_whole(const std::string& name, const Order& order) {
  return define(name, place_in_concat(name, order));
}

void Layouts::alias(const std::string& name, const Operand& elements) {
  if (module.format(name) == elements.format && elements.view.coalesced().shape.size() <= kMaxRank) {
    define(name, elements.view);
    return;
  }
  const std::optional<TensorView> plain = elements.view.reshaped(module.shape(name));
  copy(elements, allocate(name, plain ? plain->order() : order_of(name)));
}

Operand Layouts::define(const std::string& name, const TensorView& view) {
  TensorPlan& plan = module.tensors.at(name);
  plan.view = view;
  plan.computed_in = layer_->turn;
  stored_[name] = {view};
  return {view, plan.format};
}

}  // namespace systile::ir
