#include "lower/lowering.h"

#include "lower/copy.h"
#include "lower/stages.h"
#include "operators/operator.h"

namespace systile::ir {
namespace {

/// A table's results have no fractions.
void keep_whole_steps(kernels::VectorOp& op) {
  if (op.second) op.second->view.plane = 0;
  if (op.output.plane == 0 || !op.epilogue.table.empty()) return;
  for (int32_t level = op.epilogue.low; level <= op.epilogue.high; ++level)
    op.epilogue.table.push_back(static_cast<int16_t>(level));
}

class NetworkMaker {
 public:
  explicit NetworkMaker(Module& module)
      : module_(module), lowering_(module), stages_(module.graph, module.architecture) {}

  Network run(bool expose_layers) {
    network_.source = module_.graph.source;
    for (const std::string& name : module_.graph.given_inputs()) network_.inputs.push_back(spec_of(name));
    for (const Layer& layer : module_.layers)
      in_layer(module_, layer, [&] { layer.on_host() ? add_host_layer(layer) : add_layer(layer); });
    for (const std::string& name : results(expose_layers)) {
      give_to_host(name);
      network_.outputs.push_back(spec_of(name));
    }
    for (size_t index = 0; index < module_.states.size(); ++index)
      add_state(module_.graph.states[index], module_.states[index]);
    stages_.finish(network_);
    for (size_t index = 0; index < module_.states.size(); ++index) {
      if (module_.states[index].on_host())
        network_.host_ops.push_back(
            {module_.graph.states[index].input, "State", module_.states[index].reason});
    }
    network_.buffers = std::move(module_.buffers);
    check_tiles(network_, module_.architecture);
    return std::move(network_);
  }

 private:
  TensorSpec spec_of(const std::string& name) const {
    return {name, module_.value(name).type, module_.shape(name)};
  }

  int64_t plane_of(const TensorView& view) const {
    return module_.has_fractions(view) ? module_.buffers[view.buffer].plane : 0;
  }

  /// Has the host read the value, if the accelerator computes it.
  void download(const std::string& name) {
    const auto found = module_.tensors.find(name);
    if (found == module_.tensors.end() || !found->second.view) return;
    const TensorView& view = *found->second.view;
    stages_.send_to_host(found->second.computed_in, name, {view, found->second.format}, plane_of(view));
  }

  void give_to_host(const std::string& name) {
    if (module_.value(name).constant) stages_.add_constant_output(name);
    download(name);
  }

  void add_state(const GraphState& state, const StatePlan& plan) {
    const std::span<const std::byte> initial = state.initial.bytes();
    StateSpec spec{spec_of(state.input), state.output, {initial.begin(), initial.end()}};
    if (plan.on_host()) {
      give_to_host(state.output);
    } else {
      const Format& format = module_.format(state.output);
      spec.current = stages_.binding_of(state.input, {plan.current, format}).binding;
      spec.previous = stages_.binding_of(state.input, {plan.previous, format}).binding;
    }
    network_.states.push_back({std::move(spec), plan.current.buffer, plan.previous.buffer});
  }

  void upload(const Upload& upload, Turn turn) {
    if (upload.form == Upload::Form::Bits)
      return stages_.send_bits_to_accelerator(turn, upload.name, upload.to.view);
    if (upload.form == Upload::Form::Mask) {
      download(upload.name);
      return stages_.send_mask_to_accelerator(turn, upload.name, upload.to, plane_of(upload.to.view));
    }
    const std::string source =
        stages_.send_to_accelerator(turn, upload.name, upload.to, plane_of(upload.to.view));
    if (const std::optional<RangeCheck>& check = module_.tensors.at(upload.name).range_check)
      network_.range_checks.emplace_back(*check).tensor = source;
  }

  void add_host_layer(const Layer& layer) {
    for (const std::string& name : layer.head->inputs) download(name);
    stages_.add_host_node(layer);
  }

  DType type_of(const Layer& layer, const std::string& name) const {
    if (layer.returns != Returns::Quantized)
      return layer.returns == Returns::Sums ? DType::Int32 : module_.value(name).type;
    const TensorPlan& plan = module_.tensors.at(name);
    return module_.has_fractions(plan.view.value()) ? DType::Int16 : plan.format.quantization.type;
  }

  void add_layer(const Layer& layer) {
    for (const Upload& each : layer.uploads) upload(each, layer.turn);
    systile::Layer lowered = lowering_.lower(layer);
    if (layer.returns == Returns::Bits)
      stages_.send_bits_to_host(layer.turn, layer.output, layer.result.value().view);
    if (layer.returns == Returns::Sums) {
      const kernels::Epilogue& epilogue = std::get<kernels::MatrixOp>(lowered.operations.back()).epilogue;
      stages_.send_sums_to_host(layer.turn, layer.output, layer.result.value().view, epilogue.scale,
                                layer.head->op == "Conv" ? 1 : -1);
    }
    for (const std::string& name : layer.outputs()) network_.formats[name] = type_of(layer, name);
    if (!lowered.operations.empty()) stages_.add_layer(layer.turn, std::move(lowered));
  }

  Names results(bool of_each_layer) const {
    Names outputs(module_.graph.returned_outputs().begin(), module_.graph.returned_outputs().end());
    if (!of_each_layer) return outputs;
    const std::unordered_set<std::string> listed(outputs.begin(), outputs.end());
    for (const Layer& layer : module_.layers) {
      if (layer.on_host() && layer.reason.empty()) continue;
      for (const std::string& name : layer.outputs()) {
        if (!listed.contains(name) && module_.value(name).type == DType::Float32) outputs.push_back(name);
      }
    }
    return outputs;
  }

  Module& module_;
  Lowering lowering_;
  Stages stages_;
  Network network_;
};

}  // namespace

systile::Layer Lowering::lower(const Layer& layer) {
  layer_ = &layer;
  lowered_ = {layer.first_node().name, layer.first_node().source_op, 0, {}, layer.range_check};
  for (const Copy& each : layer.copies) copy(*this, each.from, each.to);
  const size_t copies = lowered_.operations.size();
  layer.op->lower(*this, layer);
  add_planes(copies);
  budget_.count(lowered_);
  budget_.end_layer();
  return std::move(lowered_);
}

void Lowering::add_planes(size_t copies) {
  const bool rounds_input =
      layer_->op->needs_whole_steps ||
      (layer_->head != nullptr && has_role(*layer_->head, Role::Array) && !layer_->reads_wide);
  for (size_t index = 0; kernels::Operation & operation : lowered_.operations) {
    const bool is_own = index++ >= copies;
    kernels::for_each_view(operation, [&](kernels::ImageView& view) {
      const bool is_written = &view == &kernels::output_of(operation);
      view.plane =
          is_written || !module.rounded_buffers.contains(view.buffer) ? module.buffers[view.buffer].plane : 0;
    });
    if (is_own && rounds_input) std::visit([](auto& op) { op.input.plane = 0; }, operation);
    auto* vector = std::get_if<kernels::VectorOp>(&operation);
    if (is_own && layer_->op->needs_whole_steps && vector != nullptr) keep_whole_steps(*vector);
    kernels::fit_to_planes(operation, architecture);
  }
}

void Lowering::append(kernels::Operation operation) {
  lowered_.operations.push_back(std::move(operation));
  budget_.count(lowered_);
}

kernels::Builder Lowering::builder() {
  budget_.count(lowered_);
  return {architecture, *this, lowered_.operations};
}

std::vector<float> Lowering::channel_means(const std::string& name, int64_t count) const {
  const std::vector<float>& means = module.tensors.at(name).channel_means;
  return std::ssize(means) == count && !layer_->keeps_zero ? means : std::vector<float>();
}

Network lower_layers(Module& module, bool expose_layers) { return NetworkMaker(module).run(expose_layers); }

}  // namespace systile::ir
