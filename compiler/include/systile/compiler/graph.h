#pragma once

#include <systile/base/quantization.h>
#include <systile/host/subgraph.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace systile {

struct Value {
  DType type = DType::Float32;
  Shape shape;
  std::optional<Tensor> constant;
  /// Set where the model arrived quantised: the value is float, and is rounded to this quantisation.
  std::optional<Quantization> quantization;
};

/// An input whose value is an output of the inference before.
struct GraphState {
  std::string input;
  std::string output;
  /// The input's value in the first inference.
  Tensor initial;
};

/// The end of a model that selects by the data, as a detector's suppression of boxes does. Its lengths may
/// vary, and the least noise may reorder it. So the host runs it as it is, after a graph whose outputs are
/// all that it reads.
struct Tail {
  static constexpr int64_t kOpen = -1;

  host::Subgraph subgraph;
  /// The model's.
  std::vector<std::string> outputs;
  /// Those of them that the tail writes. An extent that varies is kOpen.
  std::map<std::string, Value> values;
};

/// A model with every shape known. Nodes are in an order in which they can run, and their names are unique.
struct Graph {
  /// The file that it came from, for messages.
  std::string source;
  std::vector<host::Node> nodes;
  std::map<std::string, Value> values;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  /// Their inputs and outputs are the last of the graph's, in this order.
  std::vector<GraphState> states{};
  /// The inputs whose values were folded in: see ImportOptions.
  std::map<std::string, int64_t> settings{};
  std::optional<Tail> tail{};

  /// The ends that a user sees: those that are no state.
  std::span<const std::string> given_inputs() const {
    return std::span(inputs).first(inputs.size() - states.size());
  }
  std::span<const std::string> returned_outputs() const {
    return std::span(outputs).first(outputs.size() - states.size());
  }
};

}  // namespace systile
