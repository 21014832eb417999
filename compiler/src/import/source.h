#pragma once

// A model as its file has it. The readers fill this in, and nothing after them sees protobuf or FlatBuffers.

#include <systile/compiler/import.h>

#include <set>

#include "simplify/editor.h"

namespace systile {

/// How much of a file a reader looks at.
enum class Reading : uint8_t { InputsOnly, InputsAndOutputs, Everything };

/// Attributes that a reader adds to a node: what in it could not be represented, and the indices of its
/// bodies. No name that begins so is taken from a file.
inline constexpr std::string_view kOwnAttribute = "its ";
inline constexpr char kFault[] = "its fault";
inline constexpr char kBodies[] = "its bodies";

/// A branch, or the body of a loop. The node that holds it reads `captured` after its own inputs, body by
/// body.
struct Body {
  Names inputs;
  Names outputs;
  std::vector<Node> nodes{};
  /// The values that it reads from outside.
  Names captured{};
};

/// One inference's `output` is the next one's `input`.
struct Tie {
  std::string input;
  std::string output;
  /// Zeros unless given.
  std::optional<Tensor> initial{};
};

struct SourceModel {
  std::vector<InputDescription> inputs;
  /// Only under Reading::InputsAndOutputs.
  std::vector<InputDescription> outputs;
  /// The nodes have the file's operators and attributes, and the only values are the constants.
  Graph graph;
  /// The outputs whose type the file states.
  std::map<std::string, DType> output_types;
  std::vector<Body> bodies;
  std::vector<Tie> ties;
  /// Set aside by convert_nodes, because the lengths of their values depend on the data.
  std::vector<Node> varying_nodes;
  /// By value: why the reader could not represent it. That matters only if a node needs it.
  std::map<std::string, std::string> faults;

  /// ONNX only: the version of the default operator set.
  int64_t opset = 0;
  /// TFLite only: the quantisations of the integer tensors that stand for reals, and what the file states of
  /// each.
  std::map<std::string, Quantization> quantizations;
  std::map<std::string, Shape> stated_shapes;
  std::map<std::string, DType> stated_types;
  /// TFLite only: the tensors that operators update in place. Their contents are what they start from.
  std::set<std::string> variables;

  /// Says of `name` what the file states of `like`.
  void state_alike(const std::string& name, const std::string& like);
};

/// Any external data lies beside `file`; without one, that is refused.
SourceModel read_onnx(std::span<const std::byte> bytes, const std::optional<std::filesystem::path>& file,
                      Reading reading);

bool is_tflite(std::span<const std::byte> bytes);
SourceModel read_tflite(std::span<const std::byte> bytes, const std::optional<std::filesystem::path>& file,
                        const std::string& signature, Reading reading);

/// Gives each input its value, with the shape that the file and the options settle between them.
void define_inputs(SourceModel& model, const ImportOptions& options);

/// Ties what the options name, and sets the outputs: those that a user sees.
void tie_ends(SourceModel& model, const ImportOptions& options);
/// Leaves only the inputs and outputs that a user sees in a model's descriptions.
void hide_tied_ends(SourceModel& model, const ImportOptions& options);
/// For a converted model: turns its ties into the graph's states.
void define_states(SourceModel& model);

using IsSupported = bool (*)(const std::string& op);

/// Names the nodes uniquely, drops those and the ties that no output needs, and orders the rest so that they
/// can run. The other ties' outputs join the graph's. Throws Error for a cycle, and for a value that is
/// defined twice or never.
void order_nodes(SourceModel& model);

/// Throws one Error for all that these nodes and their bodies lack: operators, and the readers' faults.
void refuse_what_lacks(const SourceModel& model, std::span<const Node> nodes, IsSupported is_supported);

/// Runs `action`, and makes sure that an Error from it begins by naming the node.
void in_node(const Node& node, const std::function<void()>& action);

/// Rewrites each node with `convert`, which adds host operators in its place. It sees no float16 and no
/// integers with a quantisation: those become float32, and inputs and outputs are converted at the graph's
/// ends. Its Error has those of the nodes that do not depend on each other.
void convert_nodes(SourceModel& model, const std::function<void(Editor&, Node&)>& convert);

template <typename Converter>
std::map<std::string_view, const Converter*> index_by_op(
    std::initializer_list<std::span<const Converter>> tables) {
  std::map<std::string_view, const Converter*> index;
  for (const std::span<const Converter> table : tables) {
    for (const Converter& converter : table) index[converter.op] = &converter;
  }
  return index;
}

/// Runs `action`, and puts "`context`: " before the message of any Error.
void in_context(const std::string& context, const std::function<void()>& action);

}  // namespace systile
