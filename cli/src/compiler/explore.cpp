#include <systile/isa/parts.h>
#include <systile/report/report.h>
#include <systile/session/explore.h>

#include "commands.h"
#include "compiler/front.h"
#include "console.h"
#include "summary.h"
#include "values.h"

namespace systile::cli {
namespace {

struct ExploreArguments {
  ModelArguments model;
  std::optional<double> fps;
  std::vector<std::string> parts;
  std::string output;
  std::string report;
  bool tune = false;
  ClockArgument clock;
};

std::string board_of(const Part& part) {
  const KnownPart* known = find_part(part.name);
  return known != nullptr ? fmt::format("{} ({})", part.name, known->boards.front()) : part.name;
}

void print_table(const Exploration& found, bool has_samples) {
  Table table({"", "architecture", "part", ">latency", found.fps ? ">needs" : ">cycles", ">on host",
               ">host's time", has_samples ? ">against float" : "", ">LUTs", ">DSPs", ">BRAMs", ">URAMs",
               ""});
  for (const Design& design : found.designs) {
    const Trial& trial = design.trial;
    table.add({design.efficient && !found.fps ? "*" : "", describe(design.architecture),
               board_of(design.architecture.part), as_duration(design.seconds),
               found.fps ? fmt::format("{:.4g} MHz", design.needed_clock_mhz(*found.fps))
                         : with_commas(trial.cycles),
               with_commas(trial.host_nodes), trial.host_seconds ? as_duration(*trial.host_seconds) : "",
               trial.sqnr_db ? fmt::format("{:.1f} dB", *trial.sqnr_db) : "",
               with_commas(design.resources.luts), with_commas(design.resources.dsps),
               fmt::format("{:g}", design.resources.block_rams), with_commas(design.resources.ultra_rams),
               !design.fits                      ? "does not fit"
               : design.is_host_bound(found.fps) ? "the host is the bottleneck"
                                                 : ""});
  }
  table.print();
  fmt::print(
      "\nLatencies are the accelerator's; the host's time is this computer's. -o writes the first "
      "architecture that fits.\n");
  if (!found.fps)
    return fmt::print("* Nothing of its number format is as fast with fewer DSPs and less RAM.\n");
  const Design& best = found.designs.front();
  fmt::print("\nThe smallest for {:g} a second: {} on {}, at {:.4g} MHz or more\n", *found.fps,
             describe(best.architecture), printable(board_of(best.architecture.part)),
             best.needed_clock_mhz(*found.fps));
  if (best.is_host_bound(found.fps)) {
    fmt::print("The host is the bottleneck: on this computer its share allows {:.4g} a second\n",
               1 / best.trial.host_seconds.value());
  }
  if (!has_samples) fmt::print("With --calibrate, it also gives each design's error against float.\n");
}

void explore(const ExploreArguments& arguments, bool json) {
  arguments.clock.check();
  require_usage(!(arguments.tune && arguments.model.no_tune), "--tune and --no-tune contradict each other");
  require_usage(arguments.fps.value_or(1) > 0, "--fps takes a number above 0");
  OutputSet files;
  for (const std::string& file : {arguments.output, arguments.report}) {
    if (!file.empty()) files.add(file);
  }
  const SessionOptions session = arguments.model.options();
  ExploreOptions options{.fps = arguments.fps,
                         .clock_mhz = arguments.clock.megahertz,
                         .has_samples = !session.calibration.empty()};
  if (session.architecture) options.bases.push_back(*session.architecture);
  for (const std::string& part : arguments.parts) options.bases.push_back(part_or_board(part).base());
  CompileJob job = Model(arguments.model.path, session).estimate_job();
  job.options.tune = arguments.tune;

  const Exploration found = systile::explore(options, local_trials(job));
  for (const std::string& refusal : found.refusals) report_warning(refusal);
  if (!arguments.output.empty()) {
    const auto first = std::ranges::find_if(found.designs, &Design::fits);
    require(first != found.designs.end(), "none of these fits its part; --fps searches all the sizes");
    files.write(arguments.output, to_json(first->architecture));
  }
  const std::string title = std::filesystem::path(arguments.model.path).filename();
  if (!arguments.report.empty()) files.write(arguments.report, exploration_html(to_json(found), title));
  files.commit();
  json ? print(Json::parse(to_json(found))) : print_table(found, options.has_samples);
}

}  // namespace

void add_explore(CLI::App& root) {
  const auto arguments = std::make_shared<ExploreArguments>();
  CLI::App& command =
      add_command(root, "explore", "Find the smallest hardware for a rate, or rank the presets",
                  {"systile explore model.onnx --fps 30 --calibrate samples.npy -o best.json",
                   "systile explore model.onnx --arch kv260 --tune    # one part only"});
  command.add_option("MODEL", arguments->model.path, "An ONNX or TFLite file")->type_name("")->required();
  command.add_option("--fps", arguments->fps, "The inferences a second that a design must reach")
      ->type_name("N")
      ->transform([](const std::string& word) { return fmt::to_string(parse_real(word, "--fps")); });
  command.add_option("--part", arguments->parts, "Search only these parts, or the parts of these boards")
      ->type_name("PART|BOARD");
  command.add_option("-o,--output", arguments->output, "Write the first architecture")
      ->type_name("FILE.json");
  command.add_option("--report", arguments->report, "Write a page that draws size against speed")
      ->type_name("FILE.html");
  command.add_flag("--tune", arguments->tune, "Search the tilings for each architecture, which is slower");
  arguments->clock.add_to(command);
  arguments->model.add_to(command);
  on_run(command, [arguments](bool json) { explore(*arguments, json); });
}

}  // namespace systile::cli
