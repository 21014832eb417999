#pragma once

#include "ort.h"

namespace systile::provider {

/// Indices of nodes, in ascending order.
using Group = std::vector<size_t>;

/// Who writes and who reads each value of ONNX Runtime's graph. It is valid only while that graph is.
struct Outline {
  explicit Outline(Ort::ConstGraph given);

  struct Node {
    Ort::ConstNode ort;
    /// With its domain before a dot, unless that is ONNX's.
    std::string op;
    /// With what its bodies read from outside.
    Names reads{};
    Names writes{};
  };

  struct Value {
    Ort::ConstValueInfo ort;
    std::optional<size_t> writer{};
    Group readers{};
    bool is_initializer = false;
    /// It follows from initialisers alone.
    bool is_fixed = false;
    bool is_output = false;
  };

  /// What the nodes read from outside, but for initialisers.
  Names inputs_of(const Group& group) const;
  /// What they write for other nodes, or for the model's outputs.
  Names outputs_of(const Group& group) const;
  /// The nodes that compute `wanted` from `given`.
  Group behind(Names wanted, const Names& given) const;

  Ort::ConstGraph graph;
  /// The model's file, for messages.
  std::string name;
  /// In an order in which they can run.
  std::vector<Node> nodes;
  std::map<std::string, Value> values;
  /// Those that a caller must give.
  Names inputs;
  Names outputs;
};

}  // namespace systile::provider
