#pragma once

// Where each tensor's elements lie. Operators ask for the layouts that they need, and get a copy only where
// the tensor is not already so.

#include "ir/module.h"

namespace systile::ir {

void choose_layouts(Module& module);

class Layouts {
 public:
  explicit Layouts(Module& module) : module(module) {}

  void lay_out(Layer& layer);

  /// How the value lies in memory, or would if it came from the host.
  Order order_of(const std::string& name) const;
  bool is_stored(const std::string& name) const { return stored_.contains(name); }

  /// The value as it lies. One that is constant or on the host is laid out in `order`.
  Operand read(const std::string& name, const Order& order);
  Operand read(const std::string& name) { return read(name, order_of(name)); }
  /// The value with one stride for each of its axes, copied into `order` if need be.
  Operand read_plain(const std::string& name, const Order& order);
  /// The same, with the innermost axis of `order` contiguous.
  Operand read_contiguous(const std::string& name, const Order& order);
  /// Bytes from the host, made signed, or floats, bit for bit. The strides count those values.
  Operand read_bits(const std::string& name, const Order& order);
  /// An attention's mask in rows, less the largest of each. Only one that may hold more than two values is
  /// wide.
  Operand read_mask(const std::string& name, bool is_wide);
  /// A copy in a new buffer.
  Operand copied(const Operand& from, const Shape& shape, const Order& order);
  void copy(const Operand& from, const Operand& to) { layer_->copies.push_back({from, to}); }

  /// Defines the value as new storage, with the innermost axis of `order` contiguous: in its Concat's
  /// result, if it can be.
  Operand allocate(const std::string& name, const Order& order);
  /// The same for the layer's result. If that is bits or sums, the strides count those.
  void allocate_result(const Order& order);
  /// Defines the result of a Concat, some of whose parts may be in place already.
  Operand allocate_whole(const std::string& name, const Order& order);
  /// Defines the value as elements that exist already. They are copied only if its format is another.
  void alias(const std::string& name, const Operand& elements);

  Module& module;

 private:
  Operand define(const std::string& name, const TensorView& view);
  TensorView storage_for(const std::string& name, const Order& order);
  Operand as_of_now(Operand operand) const;
  Operand read_matching(const std::string& name, const Order& order, bool contiguous);
  TensorView place_in_concat(const std::string& name, const Order& order);

  Layer* layer_ = nullptr;
  /// Each value as it was first stored, and then its copies in other layouts.
  std::unordered_map<std::string, std::vector<TensorView>> stored_;
  /// From the first of their parts until the Concat itself, and their buffers.
  std::unordered_map<std::string, TensorView> concats_;
  std::unordered_set<int32_t> unfinished_;
  std::unordered_map<std::string, Operand> masks_;
};

}  // namespace systile::ir
