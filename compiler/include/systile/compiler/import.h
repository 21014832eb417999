#pragma once

// Reads an ONNX or TFLite model:
//
//   Graph graph = import_model("net.onnx", {.shapes = {{"image", {1, 3, 224, 224}}}});
//   simplify(graph);
//
// Whatever the format and opset, the graph holds only operators of host/operators.h, with their newest
// meaning. Constants are folded and every shape is known. Float16 values become float32, except
// the graph's inputs and outputs, which keep their type behind a Cast.
//
// A quantised model becomes a float graph whose values carry Value::quantization. An integer input is then
// read by a DequantizeLinear node, and an integer output written by a QuantizeLinear node, whose float side
// carries the same quantisation. A quantised constant holds scale * (integer - zero point), so rounding
// recovers the integers (for an int32 bias, up to float32's 24 bits).

#include <systile/compiler/graph.h>
#include <systile/compiler/import_options.h>

#include <filesystem>
#include <span>

namespace systile {

/// Protocol Buffers and FlatBuffers both stop here.
inline constexpr int64_t kMaxModelBytes = (int64_t{1} << 31) - 1;
inline constexpr int64_t kMaxModelNodes = 100'000;
/// The most that the constants in a file and its external data may take, as float32.
inline constexpr int64_t kMaxConstantBytes = int64_t{3} << 30;

struct InputDescription {
  std::string name;
  DType type = DType::Float32;
  /// -1 for a symbolic dimension.
  Shape shape;
  /// False if the file does not even give the rank; `shape` is then empty.
  bool has_shape = true;
  /// It is one integer that only picks branches or counts loops.
  bool is_setting = false;
};

/// Throws Error, with one line that names the file and the node.
Graph import_model(const std::filesystem::path& path, const ImportOptions& options = {});
/// `source` names the model in messages. External data is refused, since there is no folder to hold it.
Graph import_model(std::span<const std::byte> bytes, const std::string& source,
                   const ImportOptions& options = {});

/// The inputs as the file declares them, in its order, without initialisers and state. Nodes are not checked.
std::vector<InputDescription> describe_inputs(const std::filesystem::path& path,
                                              const ImportOptions& options = {});
std::vector<InputDescription> describe_inputs(std::span<const std::byte> bytes, const std::string& source,
                                              const ImportOptions& options = {});

/// The outputs, likewise. A file need not declare an output's type, which is then float32, or its shape.
std::vector<InputDescription> describe_outputs(const std::filesystem::path& path,
                                               const ImportOptions& options = {});
std::vector<InputDescription> describe_outputs(std::span<const std::byte> bytes, const std::string& source,
                                               const ImportOptions& options = {});

/// Whether some form of this operator is imported. One of another domain than ONNX's is "DOMAIN.NAME".
bool is_supported_onnx(const std::string& op);

/// The text of docs/operators.md, from the importers' own tables.
std::string operators_page();

}  // namespace systile
