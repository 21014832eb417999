#include <fmt/ranges.h>
#include <systile/host/tensor_io.h>
#include <systile/session/session.h>

#include "classes.h"
#include "commands.h"
#include "console.h"
#include "device.h"
#include "model.h"
#include "outputs.h"
#include "profiler.h"
#include "summary.h"

namespace systile::cli {
namespace {

constexpr int64_t kValuesShown = 8;

struct RunArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  std::string output;
  bool saturate = false;
  DeviceArgument device;
  ClockArgument clock;
  ClassArguments classes;
  std::shared_ptr<Profiler> profiler;
};

struct Results : SessionResult {
  std::vector<std::filesystem::path> files{};
  std::optional<Classification> classes{};
  std::optional<ImageOptions> preprocessing{};
  int64_t compilations = 0;
};

Latency latency_of(const RunArguments& arguments, const Results& results) {
  const Program& program = *results.program;
  return {program, arguments.clock.of(program.architecture),
          results.first.cycles.value_or(program.stats.cycles), results.host};
}

void print_json(const RunArguments& arguments, const Results& results) {
  const Program& program = *results.program;
  Json outputs = Json::array();
  for (size_t index = 0; index < results.outputs.size(); ++index) {
    outputs.push_back({{"name", program.outputs[index].name},
                       {"file", results.files.empty() ? Json() : Json(results.files[index].string())},
                       {"shape", results.outputs[index].shape()},
                       {"type", name_of(results.outputs[index].type())}});
    if (const auto lengths = results.lengths.find(program.outputs[index].name);
        lengths != results.lengths.end())
      outputs.back()["lengths"] = lengths->second;
  }
  Json json = program_json(program, arguments.clock.of(program.architecture));
  if (results.preprocessing) json["preprocessing"] = preprocessing_json(results.preprocessing);
  json.update({{"device", arguments.device.name},
               {"samples", results.inferences},
               {"compilations", results.compilations},
               {"cycles", or_null(results.first.cycles)},
               {"seconds", results.seconds},
               {"saturated", results.saturated},
               {"outputs", outputs}});
  json.update(latency_of(arguments, results).json());
  if (results.classes) json.update(results.classes->json());
  print(json);
}

std::string first_values(const Tensor& tensor) {
  const Tensor widened = tensor.cast(DType::Float64);
  std::string text;
  for (const double value : widened.values<double>().first(std::min(tensor.size(), kValuesShown))) {
    text += fmt::format("{:.4g} ", value);
  }
  return tensor.size() > kValuesShown ? text + "..." : text;
}

void print_text(const RunArguments& arguments, const Results& results) {
  const Program& program = *results.program;
  const Latency latency = latency_of(arguments, results);
  print_host_ops(program);
  latency.print_segments();
  if (!results.classes || !results.files.empty()) {
    Table table({"output", "type", "shape", results.files.empty() ? "values" : "file"});
    for (size_t index = 0; index < results.outputs.size(); ++index) {
      const Tensor& tensor = results.outputs[index];
      table.add({program.outputs[index].name, std::string(name_of(tensor.type())), to_string(tensor.shape()),
                 results.files.empty() ? first_values(tensor) : results.files[index].string()});
    }
    table.print();
    for (const auto& [name, lengths] : results.inferences > 1 ? results.lengths : decltype(results.lengths)())
      fmt::print("'{}' joins the samples' results, whose lengths are {}\n", printable(name),
                 fmt::join(lengths, " "));
    fmt::print("\n");
  }
  if (results.classes) results.classes->print();
  print_preprocessing(results.preprocessing);
  print_quality(program);
  fmt::print("Ran {} on {} for {}, {} each\n", counted(results.inferences, "inference"),
             printable(arguments.device.name), describe(program.architecture), as_duration(results.seconds));
  fmt::print("One inference{}: {}\n", results.first.cycles ? "" : ", estimated",
             describe_speed(latency.cycles, program.stats.macs, program.architecture, latency.megahertz));
  latency.print_totals();
}

Session open_session(const RunArguments& arguments) {
  arguments.model.is_program();  // Compile options with one are wrong usage.
  SessionOptions options = arguments.model.options();
  options.device = arguments.device.name;
  options.saturate = arguments.saturate;
  return Session(arguments.model.path, options);
}

/// Waves come after the run, so that a refused one writes nothing; but a fault is what they are wanted for.
SessionResult infer(Session& session, const Samples& samples, const Program& program,
                    const Profiler* profiler) {
  if (profiler == nullptr) return session.run(samples);
  profiler->check(program);
  SessionResult result;
  try {
    result = session.run(samples);
  } catch (const DeviceFault&) {
    profiler->record_waves(program, samples.stream());
    throw;
  }
  profiler->record_waves(*result.program, samples.stream());
  return result;
}

void run(const RunArguments& arguments, bool json) {
  arguments.clock.check();
  arguments.device.check();
  std::error_code missing;
  require(!std::filesystem::is_regular_file(arguments.output, missing),
          "{}: is a file, and --output takes a folder", arguments.output);
  OutputSet files;
  if (!arguments.output.empty()) files.add_folder(arguments.output);
  const Profiler* profiler = arguments.profiler.get();
  if (profiler != nullptr) profiler->check(files);
  Session session = open_session(arguments);
  Results results;
  if (!arguments.output.empty()) results.files = output_files(arguments.output, session.outputs());
  for (const std::filesystem::path& file : results.files) files.add(file, host::kNpySignature);

  const Samples samples = session.samples(feed_of(arguments.inputs));
  const std::shared_ptr<const Program> program = session.prepare(samples);
  if (arguments.classes.wanted()) {
    require(!program->outputs.empty(), "{}: has no output to read classes from", arguments.model.path);
    results.classes.emplace(arguments.classes, program->outputs.front(), samples);
  }
  static_cast<SessionResult&>(results) = infer(session, samples, *program, profiler);
  results.preprocessing = samples.preprocessing();
  results.compilations = session.compilations();
  if (results.classes) {
    const bool is_judged = !arguments.classes.truth.empty();
    results.classes->rank(results.outputs.front(),
                          is_judged ? scores_in_float(arguments.model, samples) : std::nullopt);
  }

  if (profiler != nullptr) {
    profiler->write(files, arguments.model, latency_of(arguments, results), arguments.device.name,
                    results.first, results.classes ? results.classes->accuracy() : std::nullopt);
  }
  for (size_t index = 0; index < results.files.size(); ++index)
    files.write(results.files[index], host::format_npy(results.outputs.at(index)));
  files.commit();
  (json ? print_json : print_text)(arguments, results);
}

}  // namespace

void add_run(CLI::App& root) {
  const auto arguments = std::make_shared<RunArguments>();
  CLI::App& command = add_command(
      root, "run", "Run a model or a program on a device",
      {"systile run model.onnx --input images.npy --output results/",
       "systile run net.stp --device ref --input images.npy --labels labels.txt --truth truth.npy",
       "systile run net.stp --input cat.jpg --shorter-side 256 --mean 0.485,0.456,0.406 --deviation "
       "0.229,0.224,0.225",
       "systile run two_inputs.onnx --input left=a.npy right=b.npy"});
  command.add_option("MODEL", arguments->model.path, "An ONNX, TFLite or .stp file")
      ->type_name("")
      ->required();
  command
      .add_option("--input", arguments->inputs, ".npy, .npz or .pb tensors, images, or a folder of images")
      ->type_name("[NAME=]FILE")
      ->required();
  command.add_option("-o,--output", arguments->output, "Write each output there as a .npy file")
      ->type_name("DIR");
  arguments->device.add_to(command);
  command.add_flag("--saturate", arguments->saturate,
                   "Clamp what lies outside the calibrated ranges, instead of stopping");
  arguments->model.add_min_sqnr_to(command);
  arguments->clock.add_to(command);
  arguments->classes.add_to(command);
  arguments->profiler = add_profiler(command, /*with_waves=*/true);
  arguments->model.add_to(command);
  on_run(command, [arguments](bool json) { run(*arguments, json); });
}

}  // namespace systile::cli
