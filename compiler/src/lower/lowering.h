#pragma once

// Spells each layer in the three integer operations.

#include <systile/kernels/builders.h>

#include "ir/module.h"
#include "lower/budget.h"

namespace systile::ir {

/// For a module that has its layouts. It takes the module's buffers. With `expose_layers`, see LowerOptions.
Network lower_layers(Module& module, bool expose_layers);

/// What an operator appends its operations to.
class Lowering final : public kernels::Allocator {
 public:
  explicit Lowering(Module& module) : module(module), architecture(module.architecture) {}

  /// The layer's copies, and then its operator's work.
  systile::Layer lower(const Layer& layer);

  void append(kernels::Operation operation);
  kernels::Builder builder();
  const Budget& budget() const { return budget_; }
  void count_macs(int64_t macs) { lowered_.macs += macs; }
  /// The mean of each of the `count` channels on axis 1, or nothing if that is not known, or if the
  /// layer's bias must not follow it.
  std::vector<float> channel_means(const std::string& name, int64_t count) const;

  int32_t temporary(int64_t elements) override { return module.add_buffer(elements); }
  int32_t temporary_like(int32_t buffer, int64_t elements) override {
    return module.add_buffer(elements, module.buffers[buffer].plane != 0);
  }
  int32_t constant(std::vector<int16_t> elements) override {
    return module.add_constant(std::move(elements));
  }

  Module& module;
  const Architecture& architecture;

 private:
  /// Gives the views of the layer's operations their buffers' planes. The first few are its copies.
  void add_planes(size_t copies);

  const Layer* layer_ = nullptr;
  systile::Layer lowered_;
  Budget budget_;
};

/// Where operations write, and how their sums get there.
struct Result {
  TensorView view;
  Requantizer requantizer;

  static Result of(const Layer& layer) { return {layer.result.value().view, layer.requantizer}; }
  /// With no activation.
  static Result of(const Operand& operand) { return {operand.view, Requantizer(operand.format)}; }
};

}  // namespace systile::ir
