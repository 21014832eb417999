#include <systile/isa/resources.h>

#include <memory>

#include "commands.h"
#include "compiler/front.h"
#include "console.h"
#include "profiler.h"
#include "summary.h"

namespace systile::cli {
namespace {

struct EstimateArguments {
  ModelArguments model;
  ClockArgument clock;
  TuningArguments tuning;
  DumpArgument dump;
  std::shared_ptr<Profiler> profiler;
};

Compilation obtain(const EstimateArguments& arguments, OutputSet& files) {
  const ModelArguments& model = arguments.model;
  if (!model.is_program()) return Model(model.path, arguments.dump.options(model, files)).estimate();
  require_usage(arguments.dump.folder.empty(), "--dump-ir needs a model to compile");
  require(model.images.preprocessing().empty(),
          "an estimate of a program reads no pictures; leave out the options for them");
  return {load_program(model.path), {}};
}

void estimate(const EstimateArguments& arguments, bool json) {
  arguments.clock.check();
  OutputSet files;
  arguments.tuning.check(arguments.model, files);
  arguments.profiler->check(files);
  const Compilation compilation = obtain(arguments, files);
  arguments.tuning.write(compilation.tuning, files);
  const double megahertz = arguments.clock.of(compilation.program.architecture);
  const Latency latency{compilation.program, megahertz, compilation.program.stats.cycles,
                        time_host(compilation.program)};
  arguments.profiler->write(files, arguments.model, latency);
  files.commit();
  const Architecture& architecture = compilation.program.architecture;
  const std::string lack = shortfall(architecture);
  if (json) {
    const Resources used = estimate_resources(architecture);
    Json result = compilation_json(compilation, megahertz);
    result.update(latency.json());
    result["fits"] = lack.empty();
    result["resources"] = {{"luts", used.luts},
                           {"dsps", used.dsps},
                           {"blockRams", used.block_rams},
                           {"ultraRams", used.ultra_rams}};
    return print(result);
  }
  print_summary(compilation.program, megahertz, &latency);
  if (!lack.empty()) fmt::print("This architecture does not fit its part: it {}\n", printable(lack));
}

}  // namespace

void add_estimate(CLI::App& root) {
  const auto arguments = std::make_shared<EstimateArguments>();
  CLI::App& command =
      add_command(root, "estimate", "Predict cycles, memory and energy, with no data and no simulation",
                  {"systile estimate model.onnx --arch kv260",
                   "systile estimate net.stp --clock 100 --report report.html"});
  command.add_option("MODEL", arguments->model.path, "An ONNX, TFLite or .stp file")
      ->type_name("")
      ->required();
  arguments->clock.add_to(command);
  arguments->tuning.add_to(command);
  arguments->dump.add_to(command);
  arguments->profiler = add_profiler(command, /*with_waves=*/false);
  arguments->model.add_to(command);
  on_run(command, [arguments](bool json) { estimate(*arguments, json); });
}

}  // namespace systile::cli
