#pragma once

// Collects a network's stages, and the values that cross between them.

#include <systile/compiler/network.h>

#include "ir/module.h"

namespace systile::ir {

class Stages {
 public:
  Stages(const Graph& graph, const Architecture& architecture);

  /// The accelerator's values that it reads must have been sent to the host.
  void add_host_node(const Layer& layer);
  /// For an output that does not depend on the inputs, such as a detector's anchors.
  void add_constant_output(const std::string& name);
  void add_layer(Turn turn, systile::Layer layer) { accelerator_[turn].layers.push_back(std::move(layer)); }

  /// Has the host quantise a float value into `to`, before the turn. Returns the name that it binds.
  std::string send_to_accelerator(Turn turn, const std::string& name, const Operand& to, int64_t plane);
  void send_mask_to_accelerator(Turn turn, const std::string& name, const Operand& to, int64_t plane);
  /// The same for bytes, which are made signed, or for floats, which keep their bits.
  void send_bits_to_accelerator(Turn turn, const std::string& name, const TensorView& to);
  /// Has the host read a value after the turn, unless it already does.
  void send_to_host(Turn turn, const std::string& name, const Operand& from, int64_t plane);
  void send_bits_to_host(Turn turn, const std::string& name, const TensorView& from);
  /// Has the host read int32 sums, and multiply them by one unit, or by one for each index of `axis`.
  void send_sums_to_host(Turn turn, const std::string& name, const TensorView& from,
                         const std::vector<double>& units, int64_t axis);

  /// How the host would read or write a value that lies there.
  BufferBinding binding_of(const std::string& name, const Operand& place) const;

  /// Fills in the network's stages and host_ops, without the host nodes that its outputs do not need.
  void finish(Network& network);

 private:
  /// Gives its output, which is a new value unless one is named.
  std::string add_node(Turn turn, const std::string& op, Names inputs, const std::string& output = "");
  /// The binding, and that of its second plane unless `plane` is 0. Gives the name of its value.
  std::string send_planes(Turn turn, BufferBinding bound, int64_t plane);
  BufferBinding binding(const std::string& value, const std::string& host_name, const TensorView& elements,
                        DType stored_type) const;
  const std::string& host_name(const std::string& name) const;
  /// Adds host nodes that round `from` as the model does `value`, as `to`.
  void add_rounding(Turn turn, const std::string& value, const std::string& from, const std::string& to);
  /// The name under which to write a value so that the host's stage rounds it, if the model does.
  std::string unrounded_name(Turn turn, const std::string& name);
  /// Follows a value back through the host's reshapes and transposes, which a binding does for free.
  std::string undo_movement(std::string name, TensorView& elements) const;

  const Graph& graph_;
  const Architecture& architecture_;
  NamePool names_;
  std::map<Turn, AcceleratorStage> accelerator_;
  std::map<Turn, host::Subgraph> host_;
  std::vector<HostOp> host_ops_;
  std::unordered_map<std::string, const Node*> host_producers_;
  /// Graph inputs that the model rounds, and the names of their rounded forms.
  Renaming rounded_inputs_;
  std::unordered_set<std::string> sent_to_host_;
};

}  // namespace systile::ir
