#include "summary.h"

#include <systile/isa/layer_formats.h>

#include <cmath>

#include <fmt/ranges.h>

#include "console.h"

namespace systile::cli {
namespace {

constexpr size_t kLongestName = 40;

/// Exporters put what tells layers apart at the end of their names.
std::string shortened(const std::string& name) {
  if (name.size() <= kLongestName) return name;
  size_t start = name.size() - kLongestName + 3;
  while (start < name.size() && (name[start] & 0xC0) == 0x80) ++start;
  return "..." + name.substr(start);
}

Json stats_json(const CompilerStats& stats) {
  return Json::object({{"constsUsedSize", stats.constsUsedSize},
                       {"varsUsedSize", stats.varsUsedSize},
                       {"layersNumber", stats.layersNumber},
                       {"programSizeBytes", stats.programSizeBytes},
                       {"constsScalarSize", stats.constsScalarSize},
                       {"constsUtilization", stats.constsUtilization},
                       {"cycles", stats.cycles},
                       {"energy", stats.energy},
                       {"macs", stats.macs},
                       {"macEfficiency", stats.macEfficiency}});
}

Json layer_json(const LayerStats& layer, const std::string& formats, const Architecture& architecture) {
  return Json::object({{"name", layer.name},
                       {"op", layer.op},
                       {"cycles", layer.cycles},
                       {"macs", layer.macs},
                       {"utilization", utilisation(layer.macs, layer.cycles, architecture)},
                       {"dramBytes", layer.dram_bytes},
                       {"chipBytes", layer.chip_bytes},
                       {"formats", formats},
                       {"tile", layer.tile},
                       {"bound", layer.bound}});
}

void print_layers(const Program& program) {
  if (program.layers.empty()) return;
  Table table({"layer", "op", "tile", ">cycles", ">array", ">DRAM", "bound"});
  for (const LayerStats& layer : program.layers) {
    const double share = utilisation(layer.macs, layer.cycles, program.architecture);
    table.add({shortened(layer.name), layer.op, layer.tile, with_commas(layer.cycles),
               layer.macs > 0 ? as_percent(share) : "-", as_bytes(layer.dram_bytes), layer.bound});
  }
  table.print();
  fmt::print("\n");
}

void print_stats(const CompilerStats& stats) {
  Table table({"", ">", ""});
  table.add({"constsUsedSize", with_commas(stats.constsUsedSize), "bytes of constants in DRAM"});
  table.add({"varsUsedSize", with_commas(stats.varsUsedSize), "bytes of inputs, activations and outputs"});
  table.add({"layersNumber", with_commas(stats.layersNumber), "layers on the accelerator"});
  table.add({"programSizeBytes", with_commas(stats.programSizeBytes), "bytes of instructions"});
  table.add({"constsScalarSize", with_commas(stats.constsScalarSize), "constant elements"});
  table.add({"constsUtilization", as_percent(stats.constsUtilization), "of the constants is not padding"});
  table.add({"cycles", with_commas(stats.cycles), "estimated, for one inference"});
  table.add({"energy", with_commas(static_cast<int64_t>(stats.energy)), "picojoules, estimated"});
  table.add({"macs", with_commas(stats.macs), "multiply-accumulates"});
  table.add({"macEfficiency", as_percent(stats.macEfficiency), "of the array's peak"});
  table.print();
}

}  // namespace

void ClockArgument::check() const {
  require_usage(megahertz.value_or(1) > 0 && std::isfinite(megahertz.value_or(1)),
                "--clock takes a positive number of megahertz, not {}", megahertz.value_or(1));
}

std::string describe(const Architecture& architecture) {
  return fmt::format("{} ({}x{}, {})", printable(architecture.name), architecture.rows, architecture.columns,
                     name_of(architecture.element_type()));
}

double utilisation(int64_t macs, int64_t cycles, const Architecture& architecture) {
  const double peak =
      static_cast<double>(cycles) * static_cast<double>(architecture.rows * architecture.columns);
  return cycles > 0 ? static_cast<double>(macs) / peak : 0;
}

double latency_seconds(int64_t cycles, double megahertz) {
  return static_cast<double>(cycles) / megahertz / 1e6;
}

std::string describe_speed(int64_t cycles, int64_t macs, const Architecture& architecture, double megahertz) {
  const std::string share =
      macs > 0 ? fmt::format("{} of the array's peak, ", as_percent(utilisation(macs, cycles, architecture)))
               : "";
  return fmt::format("{} cycles, {}{} at {:g} MHz", with_commas(cycles), share,
                     as_duration(latency_seconds(cycles, megahertz)), megahertz);
}

Json program_json(const Program& program, double megahertz) {
  std::vector<Json> layers;
  layers.reserve(program.layers.size());
  for (const std::string& formats : layer_formats(program))
    layers.push_back(layer_json(program.layers[layers.size()], formats, program.architecture));
  std::vector<Json> host_ops;
  host_ops.reserve(program.host_ops.size());
  for (const HostOp& node : program.host_ops) {
    host_ops.push_back(Json::object({{"name", node.name}, {"op", node.op}, {"reason", node.reason}}));
  }
  Json states = Json::array();
  for (const StateSpec& state : program.states) {
    states.push_back(specs_json({state.value})[0]);
    states.back()["keptOn"] = state.current ? "accelerator" : "host";
  }
  Json settings = Json::object();
  for (const Setting& setting : program.settings) settings[setting.input] = setting.value;
  return {{"architecture", Json::parse(to_json(program.architecture))},
          {"clockMhz", megahertz},
          {"estimatedLatencySeconds", latency_seconds(program.stats.cycles, megahertz)},
          {"stats", stats_json(program.stats)},
          {"layers", layers},
          {"hostOps", host_ops},
          {"states", states},
          {"settings", settings},
          {"quality", quality_json(program.quality)},
          {"assumesRanges", program.assumes_ranges},
          {"preprocessing", preprocessing_json(program.preprocessing)}};
}

Json quality_json(const std::vector<OutputQuality>& quality) {
  Json all = Json::array();
  for (const OutputQuality& output : quality)
    all.push_back({{"name", output.name}, {"sqnrDb", output.sqnr_db}});
  return all;
}

Json preprocessing_json(const std::optional<ImageOptions>& preprocessing) {
  if (!preprocessing) return {};
  Json json{{"resize", preprocessing->fit == ImageFit::Crop ? "crop" : "stretch"},
            {"shorterSide", preprocessing->shorter_side > 0 ? Json(preprocessing->shorter_side) : Json()},
            {"scale", preprocessing->scale},
            {"mean", preprocessing->mean},
            {"deviation", preprocessing->deviation}};
  if (preprocessing->bgr) json["bgr"] = true;
  return json;
}

Json specs_json(const std::vector<TensorSpec>& specs) {
  std::vector<Json> all;
  all.reserve(specs.size());
  for (const TensorSpec& spec : specs) {
    all.push_back(Json::object(
        {{"name", spec.name}, {"type", std::string(name_of(spec.type))}, {"shape", spec.shape}}));
  }
  return all;
}

void print_host_ops(const Program& program) {
  if (program.host_ops.empty()) return;
  Table table({"on the host", "op", "why"});
  for (const HostOp& node : program.host_ops) table.add({shortened(node.name), node.op, node.reason});
  table.print();
  fmt::print("\n");
}

void print_quality(const Program& program) {
  if (program.assumes_ranges) {
    fmt::print(
        "With no data, an estimate cannot foresee repairs, which may move nodes to the host; --calibrate "
        "gives some\n");
  }
  std::vector<std::string> figures;
  for (const OutputQuality& output : program.quality) {
    const bool is_exact = output.sqnr_db >= OutputQuality::kExactDb;
    figures.push_back(fmt::format("{} {}", printable(output.name),
                                  is_exact ? "exact" : fmt::format("{:.1f} dB", output.sqnr_db)));
  }
  if (!figures.empty()) fmt::print("Signal to noise against float: {}\n", fmt::join(figures, ", "));
}

void print_preprocessing(const std::optional<ImageOptions>& preprocessing) {
  if (!preprocessing) return;
  const auto& [fit, side, scale, mean, deviation, bgr] = *preprocessing;
  std::string text = fit == ImageFit::Stretch ? "stretch"
                     : side > 0               ? fmt::format("shorter side {}, crop", side)
                                              : "crop";
  text += scale < 1 ? fmt::format(", scale 1/{:.5g}", 1 / scale) : fmt::format(", scale {:.5g}", scale);
  if (!mean.empty()) text += fmt::format(", mean {:.5g}", fmt::join(mean, ","));
  if (!deviation.empty()) text += fmt::format(", deviation {:.5g}", fmt::join(deviation, ","));
  fmt::print("Pictures: {}{}\n", text, bgr ? ", blue first" : "");
}

void print_summary(const Program& program, double megahertz, const Latency* latency) {
  print_layers(program);
  print_host_ops(program);
  if (latency != nullptr) latency->print_segments();
  print_stats(program.stats);
  fmt::print("\n");
  print_preprocessing(program.preprocessing);
  print_quality(program);
  fmt::print("Estimate for {}: {}{}\n", describe(program.architecture),
             describe_speed(program.stats.cycles, program.stats.macs, program.architecture, megahertz),
             program.host_ops.empty() ? "" : ", host nodes not counted");
  if (latency != nullptr) latency->print_totals();
}

}  // namespace systile::cli
