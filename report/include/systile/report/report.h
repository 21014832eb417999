#pragma once

// Shows where a program's cycles go; docs/cycles.md is the manual.

#include <systile/base/accuracy.h>
#include <systile/driver/host_times.h>
#include <systile/isa/device.h>
#include <systile/isa/program.h>

namespace systile {

struct ReportOptions {
  /// Usually the model's file name.
  std::string title = "program";
  /// The architecture's by default.
  std::optional<double> clock_mhz{};
  /// The counters of one inference, and the device that gave them. All else is the cost model's estimate.
  DeviceReport measured{};
  std::string device{};
  std::optional<Accuracy> accuracy{};
  /// From a run, or from time_host, which is asked if there are none.
  std::optional<HostTimes> host{};
};

/// One HTML page that needs no other file and no network.
std::string report_html(const Program& program, const ReportOptions& options = {});

/// A page like it, of the JSON that `explore` gives.
std::string exploration_html(const std::string& json, const std::string& title);

/// The host's work and the engines' estimated timeline, in the Trace Event format, which Perfetto opens.
std::string trace_json(const Program& program, const ReportOptions& options = {});

}  // namespace systile
