#include "profiler.h"

#include <systile/report/report.h>
#include <systile/report/waves.h>

#include "console.h"
#include "values.h"

namespace systile::cli {
namespace {

constexpr Interval kDefaultCycles{0, 100'000};

class FileProfiler : public Profiler {
 public:
  void add_to(CLI::App& command, bool with_waves) {
    command.add_option("--report", report_, "Write a page that shows where the cycles go")
        ->type_name("FILE.html")
        ->group("Profiling");
    command.add_option("--trace", trace_, "Write the engines' estimated timeline, for Perfetto")
        ->type_name("FILE.json")
        ->group("Profiling");
    if (!with_waves) return;
    command.add_option("--waves", waves_, "Write the RTL's signals during the first inference")
        ->type_name("FILE.fst")
        ->group("Profiling");
    command.add_option("--wave-layer", layer_, "Record that layer; the report numbers them")
        ->type_name("NAME|NUMBER")
        ->group("Profiling");
    command
        .add_option("--wave-cycles", cycles_,
                    fmt::format("Record those cycles (default: 0:{})", kDefaultCycles.end))
        ->type_name("FROM:TO")
        ->group("Profiling");
  }

  void check(OutputSet& files) const override {
    require_usage(!waves_.empty() || (layer_.empty() && cycles_.empty()),
                  "--wave-layer and --wave-cycles need --waves FILE.fst");
    require_usage(layer_.empty() || cycles_.empty(), "give --wave-layer or --wave-cycles, not both");
    wanted_cycles();
    for (const std::string& file : {report_, trace_, waves_}) {
      if (!file.empty()) files.add(file);
    }
  }

  void check(const Program& program) const override {
    if (!waves_.empty()) wanted_window(program);
  }

  void record_waves(const Program& program, const SampleStream& samples) const override {
    if (waves_.empty()) return;
    const WaveWindow window = wanted_window(program);
    const Interval held = write_waves(program, samples.read(0), window, waves_, report_note);
    report_note(fmt::format("{} holds cycles {} to {} of accelerator segment {}", waves_,
                            with_commas(held.begin), with_commas(held.end), window.segment + 1));
  }

  void write(OutputSet& files, const ModelArguments& model, const Latency& latency, const std::string& device,
             const DeviceReport& measured, const std::optional<Accuracy>& accuracy) const override {
    const ReportOptions options{std::filesystem::path(model.path).filename(),
                                latency.megahertz,
                                measured,
                                device,
                                accuracy,
                                latency.host};
    if (!report_.empty()) files.write(report_, report_html(latency.program, options));
    if (!trace_.empty()) files.write(trace_, trace_json(latency.program, options));
  }

 private:
  WaveWindow wanted_window(const Program& program) const {
    return layer_.empty() ? window_of_cycles(program, wanted_cycles()) : window_of_layer(program, layer_);
  }

  Interval wanted_cycles() const {
    if (cycles_.empty()) return kDefaultCycles;
    const size_t colon = cycles_.find(':');
    require_usage(colon != std::string::npos, "--wave-cycles takes FROM:TO, as in 1000:5000, not '{}'",
                  cycles_);
    const Interval cycles{parse_integer(cycles_.substr(0, colon), "--wave-cycles"),
                          parse_integer(cycles_.substr(colon + 1), "--wave-cycles")};
    require_usage(cycles.begin >= 0 && !cycles.empty(), "--wave-cycles needs 0 <= FROM < TO, not '{}'",
                  cycles_);
    return cycles;
  }

  std::string report_;
  std::string trace_;
  std::string waves_;
  std::string layer_;
  std::string cycles_;
};

}  // namespace

std::shared_ptr<Profiler> add_profiler(CLI::App& command, bool with_waves) {
  const auto profiler = std::make_shared<FileProfiler>();
  profiler->add_to(command, with_waves);
  return profiler;
}

}  // namespace systile::cli
