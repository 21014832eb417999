#include <systile/isa/error.h>
#include <systile/isa/file.h>

#include <algorithm>

#include "import/onnx/converters.h"
#include "import/tflite/converters.h"
#include "simplify/passes.h"
#include "simplify/workload.h"

namespace systile {
namespace {

SourceModel read(std::span<const std::byte> bytes, const std::optional<std::filesystem::path>& file,
                 const ImportOptions& options, Reading reading) {
  require(!bytes.empty(), "the file is empty");
  require(std::ssize(bytes) <= kMaxModelBytes, "the model is larger than the limit of {} bytes",
          kMaxModelBytes);
  require(is_tflite(bytes) || options.signature.empty(),
          "only a TFLite model has signatures; leave --signature out");
  SourceModel model = is_tflite(bytes) ? read_tflite(bytes, file, options.signature, reading)
                                       : read_onnx(bytes, file, reading);
  if (reading != Reading::Everything) hide_tied_ends(model, options);
  return model;
}

/// The file's bytes are freed on return, before the constants are worked on.
SourceModel read(const std::filesystem::path& path, const ImportOptions& options, Reading reading) {
  const std::string bytes = read_file(path, kMaxModelBytes);
  SourceModel model;
  in_context(path.string(), [&] {
    model = read(std::as_bytes(std::span(bytes)), std::filesystem::absolute(path), options, reading);
  });
  return model;
}

SourceModel read(std::span<const std::byte> bytes, const std::string& source, const ImportOptions& options,
                 Reading reading) {
  SourceModel model;
  in_context(source, [&] { model = read(bytes, std::nullopt, options, reading); });
  return model;
}

Graph convert(SourceModel model, const std::string& source, const ImportOptions& options) {
  Graph& graph = model.graph;
  graph.source = source;
  in_context(source, [&] {
    const bool is_onnx = model.opset != 0;
    define_inputs(model, options);
    tie_ends(model, options);
    if (!is_onnx) resolve_variables(model);
    order_nodes(model);
    refuse_what_lacks(model, graph.nodes, is_onnx ? is_supported_onnx : is_supported_tflite);
    if (is_onnx) {
      convert_onnx(model);
      remove_unused(graph);
      absorb_quantization(graph);
    } else {
      if (!options.shapes.empty()) model.stated_shapes.clear();
      convert_tflite(model);
    }
    define_states(model);
    remove_unused(graph);
    propagate_quantization(graph);
    remove_identities(graph);
    remove_unused(graph);
    check_workload(graph);
  });
  return std::move(graph);
}

}  // namespace

void in_context(const std::string& context, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    // Names come from the file, and must not break the line or drive the terminal.
    std::string message = context + ": " + error.what();
    std::replace_if(
        message.begin(), message.end(), [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    throw Error(message);
  }
}

Graph import_model(const std::filesystem::path& path, const ImportOptions& options) {
  return convert(read(path, options, Reading::Everything), path.string(), options);
}

Graph import_model(std::span<const std::byte> bytes, const std::string& source,
                   const ImportOptions& options) {
  return convert(read(bytes, source, options, Reading::Everything), source, options);
}

std::vector<InputDescription> describe_inputs(const std::filesystem::path& path,
                                              const ImportOptions& options) {
  return read(path, options, Reading::InputsOnly).inputs;
}

std::vector<InputDescription> describe_inputs(std::span<const std::byte> bytes, const std::string& source,
                                              const ImportOptions& options) {
  return read(bytes, source, options, Reading::InputsOnly).inputs;
}

std::vector<InputDescription> describe_outputs(const std::filesystem::path& path,
                                               const ImportOptions& options) {
  return read(path, options, Reading::InputsAndOutputs).outputs;
}

std::vector<InputDescription> describe_outputs(std::span<const std::byte> bytes, const std::string& source,
                                               const ImportOptions& options) {
  return read(bytes, source, options, Reading::InputsAndOutputs).outputs;
}

}  // namespace systile
