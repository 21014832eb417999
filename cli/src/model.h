#pragma once

// The words that name a model. Only `compile_job` needs the compiler.

#include <systile/isa/program.h>

#include "samples.h"

namespace systile::cli {

/// The model, and the compile options.
struct ModelArguments {
  std::string path;
  std::string architecture;
  std::vector<std::string> calibration;
  std::vector<std::string> shapes;
  std::vector<std::string> stop_at;
  bool no_clip = false;
  bool no_tune = false;
  ImageArguments images;

  /// Everything but `path`.
  void add_to(const Command& command);
  /// Whether `path` is a compiled program. Throws UsageError if it is, and a compile option is given.
  bool is_program() const;
};

/// By its name or its first bytes.
bool is_program_file(const std::string& path);

/// The help for --arch, and what its value means.
std::string architecture_help();
Architecture chosen_architecture(const std::string& word);

struct Job {
  Program program;
  Samples samples;
};

/// Reads the inputs and compiles the model for them.
Job compile_job(const ModelArguments& model, const std::vector<std::string>& inputs);

}  // namespace systile::cli
