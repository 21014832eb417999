#pragma once

#include <mutex>
#include <source_location>

#include "options.h"

namespace systile::provider {

/// What the parts of one ONNX Runtime session share: its options, its log and one device.
class Environment {
 public:
  /// Throws Error for a bad option.
  Environment(const OrtSessionOptions& given, const OrtLogger& logger);

  const Options& options() const { return options_; }
  /// The options for a part's session, but for those of the compiler.
  SessionOptions for_running();

  /// Opened on first use. A board serves only one session, so all the parts have the same.
  std::shared_ptr<Device> device(const Architecture& architecture);
  /// Held by the part that runs.
  std::mutex& turn() { return turn_; }

  void log(OrtLoggingLevel level, const std::string& message,
           const std::source_location& place = std::source_location::current()) const;
  void warn(const std::string& message,
            const std::source_location& place = std::source_location::current()) const {
    log(ORT_LOGGING_LEVEL_WARNING, message, place);
  }

 private:
  Ort::Logger logger_;
  Notice notice_ = [this](const std::string& message) { warn(message); };
  Options options_;
  std::shared_ptr<Device> device_;
  std::mutex turn_;
};

}  // namespace systile::provider
