#include "environment.h"

namespace systile::provider {

Environment::Environment(const OrtSessionOptions& given, const OrtLogger& logger)
    : logger_(&logger), options_(read_options(given, notice_)) {
  options_.notice = options_.warn = notice_;
}

SessionOptions Environment::for_running() {
  return {.device = options_.device,
          .open_device = [this](const Architecture& architecture) { return device(architecture); },
          .saturate = options_.saturate,
          .notice = notice_,
          .warn = notice_};
}

std::shared_ptr<Device> Environment::device(const Architecture& architecture) {
  if (!device_) device_ = open_device(options_.device, architecture, {.notice = notice_});
  return device_;
}

void Environment::log(OrtLoggingLevel level, const std::string& message,
                      const std::source_location& place) const {
  if (level < logger_.GetLoggingSeverityLevel()) return;
  logger_.LogMessage(level, place.file_name(), static_cast<int>(place.line()), "Systile", message.c_str());
}

}  // namespace systile::provider
