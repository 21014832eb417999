#include "latency.h"

#include <fmt/ranges.h>

#include <set>

#include "console.h"
#include "summary.h"

namespace systile::cli {
namespace {

/// By the estimate.
std::vector<int64_t> cycles_of_launches(const Program& program) {
  std::vector<int64_t> all;
  for (const Segment& segment : program.segments) {
    const auto* accelerated = std::get_if<AcceleratorSegment>(&segment);
    if (accelerated == nullptr) continue;
    int64_t& cycles = all.emplace_back();
    for (const int32_t layer : std::set(accelerated->layer_of.begin(), accelerated->layer_of.end()))
      cycles += program.layers.at(layer).cycles;
  }
  return all;
}

}  // namespace

Json Latency::json() const {
  if (!host) return {{"host", nullptr}, {"endToEndSeconds", nullptr}};
  const double accelerator = latency_seconds(cycles, megahertz);
  Json spans = Json::array();
  for (const HostSpan& span : host->spans) {
    spans.push_back({{"work", kHostWorkNames[static_cast<size_t>(span.work)]},
                     {"launches", span.launches},
                     {"seconds", span.seconds}});
  }
  return {{"host",
           {{"seconds", host->seconds()}, {"isBottleneck", host->seconds() > accelerator}, {"spans", spans}}},
          {"endToEndSeconds", accelerator + host->seconds()}};
}

void Latency::print_segments() const {
  if (!host || program.host_ops.empty()) return;
  const std::vector<int64_t> launches = cycles_of_launches(program);
  // A launch's row has the nodes before it, and both of its conversions.
  std::vector<std::array<std::string, kHostWorkNames.size()>> rows(launches.size() + 1);
  for (const HostSpan& span : host->spans)
    rows.at(span.launches - (span.work == HostWork::Outputs ? 1 : 0))[static_cast<size_t>(span.work)] =
        as_duration(span.seconds);
  Table table({"segment", ">host's nodes", ">inputs", ">accelerator", ">outputs"});
  for (size_t index = 0; index < rows.size(); ++index) {
    const auto& [inputs, outputs, nodes, checks] = rows[index];
    if (index < launches.size()) {
      table.add({std::to_string(index + 1), nodes, inputs,
                 as_duration(latency_seconds(launches[index], megahertz)), outputs});
    } else if (!nodes.empty()) {
      table.add({"end", nodes});
    }
  }
  table.print();
  fmt::print("\n");
}

void Latency::print_totals() const {
  if (!host) return fmt::print("The host's share cannot be timed without data; 'systile run' times it\n");
  std::vector<std::string> parts;
  for (size_t work = 0; work < kHostWorkNames.size(); ++work) {
    if (const double seconds = host->seconds(static_cast<HostWork>(work)); seconds > 0)
      parts.push_back(fmt::format("{} {}", kHostWorkNames[work], as_duration(seconds)));
  }
  const double accelerator = latency_seconds(cycles, megahertz);
  fmt::print("The host, on this computer: {}{}; from end to end, {}\n", as_duration(host->seconds()),
             parts.empty() ? "" : fmt::format(" ({})", fmt::join(parts, ", ")),
             as_duration(accelerator + host->seconds()));
  if (host->seconds() > accelerator)
    fmt::print(
        "The host is the bottleneck: it takes longer than the accelerator, and a board's processor is slower "
        "still\n");
}

}  // namespace systile::cli
