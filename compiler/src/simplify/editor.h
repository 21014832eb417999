#pragma once

// The one way in which importers and passes change a graph: a sweep that replaces nodes, in linear time.

#include <systile/compiler/graph.h>

#include <deque>
#include <functional>
#include <unordered_map>

namespace systile {

using host::Node;
using Attributes = std::map<std::string, host::Attribute>;
using Integers = std::vector<int64_t>;
using Names = std::vector<std::string>;

/// Hands out names that differ from each other and from those reserved.
class NamePool {
 public:
  /// False if the name was already taken.
  bool reserve(const std::string& name) { return clashes_.emplace(name, 0).second; }
  /// `wanted` if it is free, and otherwise `wanted` with a number.
  std::string fresh(const std::string& wanted);

 private:
  std::unordered_map<std::string, int64_t> clashes_;
};

/// With the names of the graph's values and nodes reserved.
NamePool names_in(const Graph& graph);

class Editor {
 public:
  /// Returns false to keep the node, or adds nodes that define its outputs and returns true.
  using Rule = std::function<bool(Editor&, Node&)>;

  /// What becomes of an added node whose outputs are constant.
  enum class Folded : uint8_t { Drop, Keep };

  /// Offers each node to `rule`, in order. Nodes that become unused stay until remove_unused.
  static void rewrite(Graph& graph, const Rule& rule, Folded folded = Folded::Drop);

  const Graph& graph() const { return graph_; }
  Value& value(const std::string& name) { return graph_.values.at(name); }
  const Shape& shape(const std::string& name) { return value(name).shape; }
  int64_t rank(const std::string& name) { return std::ssize(shape(name)); }
  /// Null for a computed value, and for "".
  const Tensor* constant(const std::string& name) const;
  /// The contents of one of the node's inputs. Throws Error if it is left out or computed.
  const Tensor& required_constant(const Node& node, size_t index) const;

  /// Among the nodes already kept or added. Null for an input or a constant.
  Node* producer(const std::string& name);
  /// The producer, if its operator is `op`.
  Node* producer(const std::string& name, std::string_view op);
  /// Whether a single node reads the value, once, and it is no output of the graph.
  bool has_one_reader(const std::string& name) { return reads_[name] == 1; }

  std::string fresh_value(const std::string& wanted) { return value_names_.fresh(wanted); }
  std::string fresh_node(const std::string& wanted) { return node_names_.fresh(wanted); }
  void define(const std::string& name, Tensor tensor);
  std::string add_constant(const std::string& wanted, Tensor tensor);
  std::string add_integers(const std::string& wanted, const Integers& integers);
  std::string add_real(const std::string& wanted, float real);

  /// Checks the node and infers its outputs, which keep any quantisation that they had. If every input is
  /// constant, so are the outputs, and no node is added.
  void add(Node node);
  /// Adds the node that does the work of `origin`, under its name. Returns its output, a new value.
  std::string substitute(const Node& origin, const std::string& op, Names inputs, Attributes attributes = {});
  /// Adds a node that helps `origin` and is named after it. Returns `output`, or, if that is "", a new value,
  /// which has whatever quantisation it inherits.
  std::string derive(const Node& origin, const std::string& op, Names inputs, Attributes attributes = {},
                     const std::string& output = "");
  std::string reshape(const Node& origin, const std::string& input, const Shape& shape,
                      const std::string& output = "");

  std::string transpose(const Node& origin, const std::string& input, const Integers& permutation,
                        const std::string& output = "");

  /// Gives a node that is already in place another input, or another name for its first output.
  void set_input(Node& node, size_t index, const std::string& name);
  void set_output(Node& node, const std::string& name);

 private:
  explicit Editor(Graph& graph);

  void append(Node node);
  void fold(const Node& node);

  Graph& graph_;
  Folded folded_ = Folded::Drop;
  std::deque<Node> nodes_;
  std::unordered_map<std::string, Node*> producers_;
  std::unordered_map<std::string, int64_t> reads_;
  NamePool value_names_;
  NamePool node_names_;
  int64_t foldable_bytes_ = 0;
  int64_t added_nodes_ = 0;
  double foldable_work_ = 0;
};

using Renaming = std::unordered_map<std::string, std::string>;
void rename(Names& names, const Renaming& renaming);

/// The name of an optional input, or "".
const std::string& input_at(const Node& node, size_t index);

Integers integers_of(const Tensor& tensor);
std::vector<float> reals_of(const Tensor& tensor);

}  // namespace systile
