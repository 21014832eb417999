// Gathers the figures that page/report.js draws, and the events that Perfetto does.

#include <systile/base/embedded.h>
#include <systile/isa/layer_formats.h>
#include <systile/report/report.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "schedule.h"

namespace systile {
namespace embedded {
std::span<const EmbeddedFile> page();
}

namespace {

using Json = nlohmann::json;
using report::Schedule;
using report::Slice;

/// Names from a model need not be UTF-8.
std::string text_of(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace); }

double clock_of(const Program& program, const ReportOptions& options) {
  const double megahertz = options.clock_mhz.value_or(program.architecture.clock_mhz);
  require(std::isfinite(megahertz) && megahertz > 0, "the clock is {} MHz; it must be positive", megahertz);
  return megahertz;
}

Json layers_json(const Program& program, const Schedule& schedule) {
  const std::vector<std::string> formats = layer_formats(program);
  Json layers = Json::array();
  for (size_t index = 0; index < program.layers.size(); ++index) {
    const LayerStats& layer = program.layers[index];
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"start", schedule.layers[index].begin},
                      {"cycles", layer.cycles},
                      {"macs", layer.macs},
                      {"dramBytes", layer.dram_bytes},
                      {"chipBytes", layer.chip_bytes},
                      {"formats", formats[index]},
                      {"tile", layer.tile},
                      {"bound", layer.bound}});
  }
  return layers;
}

/// For each engine, its slices as [start, cycles, layer, kind].
Json engines_json(const Schedule& schedule) {
  Json engines = Json::array();
  for (const std::string_view name : isa::kEngineNames)
    engines.push_back({{"name", name}, {"slices", Json::array()}});
  for (const Slice& slice : schedule.slices) {
    engines[static_cast<size_t>(slice.engine)]["slices"].push_back(
        {slice.cycles.begin, slice.cycles.size(), slice.layer, report::kind_of(slice.instruction.action)});
  }
  return engines;
}

Json measured_json(const ReportOptions& options) {
  if (!options.measured.cycles) return nullptr;
  Json engines = Json::array();
  for (const EngineCycles& engine : options.measured.engines)
    engines.push_back({{"busy", engine.busy}, {"stalled", engine.stalled}});
  return {{"device", options.device}, {"cycles", *options.measured.cycles}, {"engines", engines}};
}

Json stats_json(const CompilerStats& stats) {
  return {{"constsUsedSize", stats.constsUsedSize},
          {"varsUsedSize", stats.varsUsedSize},
          {"layersNumber", stats.layersNumber},
          {"programSizeBytes", stats.programSizeBytes},
          {"constsScalarSize", stats.constsScalarSize},
          {"constsUtilization", stats.constsUtilization},
          {"cycles", stats.cycles},
          {"energy", stats.energy},
          {"macs", stats.macs},
          {"macEfficiency", stats.macEfficiency}};
}

Json accuracy_json(const Accuracy& accuracy) {
  Json cells = Json::array();
  for (const auto& [classes, count] : accuracy.confusion)
    cells.push_back({classes.first, classes.second, count});
  return {{"byPixel", accuracy.is_by_pixel},
          {"total", accuracy.total},
          {"correct", accuracy.correct},
          {"floatCorrect", accuracy.float_correct ? Json(*accuracy.float_correct) : Json()},
          {"labels", accuracy.labels},
          {"cells", cells}};
}

std::optional<HostTimes> host_times(const Program& program, const ReportOptions& options) {
  return options.host ? options.host : time_host(program);
}

std::string_view name_of(HostWork work) { return kHostWorkNames[static_cast<size_t>(work)]; }

Json host_json(const std::optional<HostTimes>& host) {
  if (!host) return nullptr;
  Json spans = Json::array();
  for (const HostSpan& span : host->spans)
    spans.push_back({{"work", name_of(span.work)}, {"launches", span.launches}, {"seconds", span.seconds}});
  return spans;
}

Json page_data(const Program& program, const ReportOptions& options) {
  const Schedule schedule = report::schedule_of(program);
  Json host_ops = Json::array();
  for (const HostOp& node : program.host_ops)
    host_ops.push_back({{"name", node.name}, {"op", node.op}, {"reason", node.reason}});
  Json quality = Json::array();
  for (const OutputQuality& output : program.quality)
    quality.push_back({{"name", output.name}, {"sqnrDb", output.sqnr_db}});
  Json segment_ends = Json::array();
  for (const Interval& segment : schedule.segments) segment_ends.push_back(segment.end);
  return {{"title", options.title},
          {"architecture", Json::parse(to_json(program.architecture))},
          {"clockMhz", clock_of(program, options)},
          {"stats", stats_json(program.stats)},
          {"measured", measured_json(options)},
          {"layers", layers_json(program, schedule)},
          {"hostOps", host_ops},
          {"host", host_json(host_times(program, options))},
          {"quality", quality},
          {"accuracy", options.accuracy ? accuracy_json(*options.accuracy) : Json()},
          {"assumesRanges", program.assumes_ranges},
          {"engines", engines_json(schedule)},
          {"segmentEnds", segment_ends}};
}

/// JSON holds '<' only in strings, where its escape cannot end the script element or open a comment.
std::string safe_in_script(const std::string& json) {
  std::string safe;
  for (const char c : json) c == '<' ? safe.append("\\u003c") : safe.append(1, c);
  return safe;
}

/// The page of that name, with the files that it has markers for, and then the data.
std::string page_with(std::string_view name, const Json& data) {
  std::string page;
  const auto fill = [&](std::string_view part, std::string_view text) {
    const std::string marker = fmt::format("{{{{{}}}}}", part);
    if (const size_t at = page.find(marker); at != std::string::npos) page.replace(at, marker.size(), text);
  };
  for (const EmbeddedFile& file : embedded::page()) {
    if (file.name == name) page = file.text;
  }
  for (const EmbeddedFile& file : embedded::page()) fill(file.name, file.text);
  ensure(page.find("{{") == page.rfind("{{data}}"), "a page has a marker for a file that is not built in");
  // Last, so that no name from the model is taken for a marker.
  fill("data", safe_in_script(text_of(data)));
  return page;
}

/// The trace's clock, on which the host and the accelerator take turns. Perfetto rounds to whole nanoseconds,
/// and slices that touch must not then overlap, so it counts those.
class TraceClock {
 public:
  TraceClock(const Schedule& schedule, const HostTimes& host, double megahertz)
      : segments_(schedule.segments), megahertz_(megahertz), waited_(segments_.size() + 1) {
    double total = 0;
    for (const HostSpan& span : host.spans) {
      const size_t launches = std::min<size_t>(span.launches, segments_.size());
      const double start = total + nanoseconds(launches > 0 ? segments_[launches - 1].end : 0);
      spans_.emplace_back(start, std::round(span.seconds * 1e9));
      waited_[launches] = total += spans_.back().second;
    }
    std::partial_sum(waited_.begin(), waited_.end(), waited_.begin(), std::ranges::max);
  }

  Json on_host(Json event, size_t span) const {
    return timed(std::move(event), spans_[span].first, spans_[span].second);
  }

  Json on_accelerator(Json event, Interval cycles) const {
    const size_t segment =
        std::ranges::upper_bound(segments_, cycles.begin, {}, &Interval::end) - segments_.begin();
    event["args"]["startCycle"] = cycles.begin;
    event["args"]["cycles"] = cycles.size();
    return timed(std::move(event), waited_[segment] + nanoseconds(cycles.begin),
                 nanoseconds(cycles.end) - nanoseconds(cycles.begin));
  }

 private:
  double nanoseconds(int64_t cycle) const {
    return std::round(static_cast<double>(cycle) * 1e3 / megahertz_);
  }

  static Json timed(Json event, double start, double length) {
    event["ts"] = start / 1e3;
    event["dur"] = length / 1e3;
    return event;
  }

  std::vector<Interval> segments_;
  double megahertz_;
  /// For each segment: the host's time before it, in all.
  std::vector<double> waited_;
  /// The start and the length of each of the host's.
  std::vector<std::pair<double, double>> spans_;
};

/// Track 1 holds the layers, and the engines' follow, and then the host's.
constexpr int64_t kLayerTrack = 1;
constexpr int64_t kHostTrack = kLayerTrack + 1 + isa::kEngines;
int64_t track_of(isa::Engine engine) { return kLayerTrack + 1 + static_cast<int64_t>(engine); }

Json event(std::string_view phase, int64_t track, std::string_view name, const Json& arguments) {
  return {{"ph", phase}, {"pid", 1}, {"tid", track}, {"name", name}, {"args", arguments}};
}

}  // namespace

std::string report_html(const Program& program, const ReportOptions& options) {
  return page_with("report.html", page_data(program, options));
}

std::string exploration_html(const std::string& json, const std::string& title) {
  Json data = Json::parse(json);
  data["title"] = title;
  return page_with("designs.html", data);
}

std::string trace_json(const Program& program, const ReportOptions& options) {
  const Schedule schedule = report::schedule_of(program);
  const double megahertz = clock_of(program, options);
  const std::string title =
      fmt::format("{} on {}, estimated at {:g} MHz", options.title, program.architecture.name, megahertz);
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)" +
                     text_of(event("M", kLayerTrack, "process_name", {{"name", title}}));
  const auto add = [&](const Json& one) { text += ",\n" + text_of(one); };

  add(event("M", kLayerTrack, "thread_name", {{"name", "layers"}}));
  for (size_t engine = 0; engine < isa::kEngines; ++engine)
    add(event("M", track_of(static_cast<isa::Engine>(engine)), "thread_name",
              {{"name", isa::kEngineNames[engine]}}));
  add(event("M", kHostTrack, "thread_name", {{"name", "host, on this computer"}}));
  const HostTimes host = host_times(program, options).value_or(HostTimes());
  const TraceClock clock(schedule, host, megahertz);
  for (size_t index = 0; index < host.spans.size(); ++index)
    add(clock.on_host(event("X", kHostTrack, name_of(host.spans[index].work), Json::object()), index));
  for (size_t index = 0; index < program.layers.size(); ++index) {
    const LayerStats& layer = program.layers[index];
    const Json details{{"op", layer.op}, {"macs", layer.macs}, {"tile", layer.tile}, {"bound", layer.bound}};
    const Json span =
        clock.on_accelerator(event("X", kLayerTrack, layer.name, details), schedule.layers[index]);
    add(span);
    Json counter = event("C", kLayerTrack, "tensors on chip", {{"bytes", layer.chip_bytes}});
    counter["ts"] = span["ts"];
    add(counter);
  }
  for (const Slice& slice : schedule.slices) {
    Json details{{"instruction", isa::disassemble(slice.instruction)}};
    if (slice.layer != report::kNoLayer) details["layer"] = program.layers[slice.layer].name;
    add(clock.on_accelerator(
        event("X", track_of(slice.engine), report::kind_of(slice.instruction.action), details),
        slice.cycles));
  }
  return text + "]}\n";
}

}  // namespace systile
