#pragma once

#include <systile/driver/devices.h>
#include <systile/isa/architecture.h>
#include <systile/session/data.h>

#include <map>

namespace systile {

/// The contents of an ONNX, TFLite or .stp file. `name` stands for it in messages.
struct ModelBytes {
  std::string bytes;
  std::string name = "the model";
};

/// An input or an output as the file declares it.
struct Declaration {
  /// For a dimension that the model leaves open.
  static constexpr int64_t kOpen = -1;

  std::string name;
  DType type = DType::Float32;
  /// None if not even the rank is declared.
  std::optional<Shape> shape;
};

/// The command line and Python take the same options. One that would be ignored is an Error.
struct SessionOptions {
  // For a model, and not for a program.

  /// The default preset unless given.
  std::optional<Architecture> architecture{};
  /// Samples that give a float model its ranges. Without them, a session's ranges follow its inputs.
  Feed calibration{};
  /// By input. Other open dimensions come from the data.
  std::map<std::string, Shape> shapes{};
  /// These values become the outputs, and the nodes after them are dropped.
  std::vector<std::string> stop_at{};
  /// By input: the output of one inference that it is in the next. TFLite's own state needs no entry.
  std::map<std::string, std::string> state{};
  /// Of a TFLite model: the one to compile, whose names the inputs and outputs then have.
  std::string signature{};
  /// These three are those of CompileOptions.
  bool clip = true;
  bool tune = true;
  std::optional<double> min_sqnr_db{};

  // For both.

  Preprocessing preprocessing{};
  /// "rtl", "ref", "xrt" or "xrt:N".
  std::string device = "rtl";
  /// Gives that device, for sessions that share one. They must then take turns.
  std::function<std::shared_ptr<Device>(const Architecture&)> open_device{};
  /// Clamps what lies outside the ranges, instead of throwing RangeError. Without `calibration`, the first
  /// call's inputs then set the ranges for good.
  bool saturate = false;

  /// Told of a long wait, of a file that is left out, and of a choice that is made for the user.
  Notice notice{};
  /// Told of a tune cache that cannot be used.
  Notice warn{};
  /// Told how many steps of a stage are done. What it throws stops the work.
  std::function<void(std::string_view stage, int64_t done, int64_t total)> progress{};
  /// Given the compiler's IR after each pass, with the pass's name.
  std::function<void(std::string_view pass, const std::string& text)> dump_ir{};
};

}  // namespace systile
