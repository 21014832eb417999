#pragma once

#include <systile/driver/host_times.h>

#include <chrono>

namespace systile::driver {

/// Adds its own lifetime to a total.
class Stopwatch {
 public:
  explicit Stopwatch(double& seconds) : seconds_(seconds) {}
  /// To the latest span if that is of the same work, and otherwise to a new one. One may run at a time.
  Stopwatch(HostTimes& times, HostWork work, int32_t launches)
      : seconds_(span_for(times.spans, work, launches).seconds) {}
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() {
    seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - begun_).count();
  }

 private:
  static HostSpan& span_for(std::vector<HostSpan>& spans, HostWork work, int32_t launches) {
    const bool goes_on = !spans.empty() && spans.back().work == work && spans.back().launches == launches;
    return goes_on ? spans.back() : spans.emplace_back(HostSpan{work, launches});
  }

  double& seconds_;
  std::chrono::steady_clock::time_point begun_ = std::chrono::steady_clock::now();
};

}  // namespace systile::driver
