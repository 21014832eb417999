#pragma once

#include <systile/host/node.h>

#include <span>
#include <vector>

namespace systile::host {

/// What is known of a value before running. `constant` is null unless its contents are known too.
struct ValueInfo {
  DType type = DType::Float32;
  Shape shape;
  const Tensor* constant = nullptr;
};

/// Checks the node against its inputs and describes its outputs, without computing them. An input that is
/// left out is null; one that decides an output's shape must be constant. There is one result for each of
/// `node.outputs`. Throws Error, naming the node.
std::vector<ValueInfo> infer(const Node& node, std::span<const ValueInfo* const> inputs);

/// Computes the node's outputs. It checks the node as infer does, so a damaged one is an Error. The results
/// do not depend on the number of cores, and any number of threads may call it at once.
std::vector<Tensor> evaluate(const Node& node, std::span<const Tensor* const> inputs);

}  // namespace systile::host
