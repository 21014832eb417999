#pragma once

// The words that name a model and its data, and the session options that they stand for.

#include <systile/session/options.h>

#include "command.h"

namespace systile::cli {

struct ImageArguments {
  std::string resize;
  std::optional<int64_t> shorter_side;
  std::optional<double> scale;
  std::string mean;
  std::string deviation;
  std::string frames;

  void add_to(CLI::App& command);
  Preprocessing preprocessing() const;
};

/// The model, and the compile options.
struct ModelArguments {
  std::string path;
  std::string architecture;
  std::vector<std::string> calibration;
  std::vector<std::string> shapes;
  std::vector<std::string> stop_at;
  std::vector<std::string> state;
  std::string signature;
  bool no_clip = false;
  bool no_tune = false;
  std::optional<double> min_sqnr;
  ImageArguments images;

  /// Everything but `path` and `min_sqnr`.
  void add_to(CLI::App& command);
  void add_min_sqnr_to(CLI::App& command);
  /// Whether `path` is a compiled program. Throws UsageError if it is, and a compile option is given.
  bool is_program() const;
  /// With notes, warnings and progress on the console.
  SessionOptions options() const;
};

/// Each word is a file, a folder or NAME=FILE.
Feed feed_of(const std::vector<std::string>& words);

/// The help for --arch, and what its value means.
std::string architecture_help();
Architecture chosen_architecture(const std::string& word);

}  // namespace systile::cli
