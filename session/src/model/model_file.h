#pragma once

#include <systile/compiler/import.h>
#include <systile/compiler/ir_log.h>
#include <systile/isa/program.h>
#include <systile/session/options.h>

#include "model/frame_inputs.h"

namespace systile::session {

/// One for each input.
using Shapes = std::vector<Shape>;
/// As in ImportOptions.
using Settings = std::map<std::string, int64_t>;

Shapes shapes_of(const std::vector<TensorSpec>& inputs);
/// The quantisation of the input, or of what it becomes by being moved or dequantised.
std::optional<Quantization> quantization_of(const Graph& graph, std::string name);

/// An ONNX or TFLite model, on the disk or in memory, which is imported at whatever shapes are asked for.
class ModelFile {
 public:
  ModelFile(const std::filesystem::path& path, const SessionOptions& options);
  ModelFile(ModelBytes contents, const SessionOptions& options);

  const std::string& name() const { return contents_.name; }
  /// With the options' shapes.
  const std::vector<Declaration>& inputs() const { return inputs_; }
  std::vector<Declaration> outputs() const;
  bool takes_frames(size_t input) const { return frames_.contains(input); }
  std::vector<TensorSpec> specs(const Shapes& shapes) const;

  /// The inputs that only pick branches or count loops, by their index.
  std::vector<size_t> setting_inputs() const;
  /// What is folded into the graphs from now on.
  const Settings& settings() const { return options_.settings; }
  void set_settings(Settings settings);

  Graph import(const Shapes& shapes) const;
  /// Simplified too. The latest is kept, but made again to be dumped.
  std::shared_ptr<const Graph> graph(const Shapes& shapes, const IrHandler& dump = {});

 private:
  void declare_inputs(const SessionOptions& options);
  void declare_frames();
  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(contents_.bytes)); }

  /// None if the model is in `contents_`.
  std::optional<std::filesystem::path> path_;
  ModelBytes contents_;
  /// With the shapes of state alone.
  ImportOptions options_;
  std::vector<InputDescription> described_;
  std::vector<Declaration> inputs_;
  Preprocessing preprocessing_;
  std::map<size_t, FrameInput> frames_;
  std::pair<Shapes, std::shared_ptr<const Graph>> latest_;
};

}  // namespace systile::session
