#include <systile/driver/saturation.h>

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
  DeviceArgument device;
  ClockArgument clock;
  ClassArguments classes;
  std::shared_ptr<Profiler> profiler;
};

struct Results {
  /// For each output, all the samples' values.
  std::vector<Tensor> outputs;
  std::vector<std::filesystem::path> files;
  std::optional<Classification> classes;
  /// Of the first inference, and the mean of all.
  DeviceReport first;
  double seconds = 0;
  int64_t saturated = 0;
};

Job load_job(const RunArguments& arguments) {
  if (!arguments.model.is_program()) return compile_job(arguments.model, arguments.inputs);
  Program program = load_program(arguments.model.path);
  Samples samples =
      read_samples(arguments.inputs, program.inputs, arguments.model.images.options(), "--input");
  return {std::move(program), std::move(samples)};
}

Results infer(const RunArguments& arguments, const Job& job) {
  const Program& program = job.program;
  const int64_t count = std::ssize(job.samples.tensors);
  Results results;
  if (arguments.classes.wanted()) {
    require(!program.outputs.empty(), "{}: has no output to read classes from", arguments.model.path);
    results.classes.emplace(arguments.classes, program.outputs.front(), count);
  }
  std::vector<std::vector<Tensor>> by_output(program.outputs.size(), std::vector<Tensor>(count));
  arguments.device.run(program, job.samples.tensors, [&](int64_t sample, RunResult result) {
    if (sample == 0) results.first = result.report;
    results.seconds += result.report.seconds / static_cast<double>(count);
    results.saturated += result.report.saturated;
    for (size_t output = 0; output < by_output.size(); ++output) {
      by_output[output][sample] = std::move(result.outputs[output]);
    }
  });
  for (int64_t sample = 0; results.classes && sample < count; ++sample) {
    results.classes->add(job.samples.names[sample], by_output.front()[sample]);
  }
  for (const std::vector<Tensor>& tensors : by_output)
    results.outputs.push_back(stack(tensors, job.samples.on_new_axis));
  return results;
}

void print_json(const RunArguments& arguments, const Job& job, const Results& results) {
  std::vector<Json> outputs;
  for (size_t index = 0; index < results.outputs.size(); ++index) {
    outputs.push_back(
        Json::object({{"name", job.program.outputs[index].name},
                      {"file", results.files.empty() ? Json() : Json(results.files[index].string())},
                      {"shape", results.outputs[index].shape()},
                      {"type", std::string(name_of(results.outputs[index].type()))}}));
  }
  Json::Members members = program_json(job.program, arguments.clock.of(job.program.architecture));
  members.insert(members.end(), {{"device", arguments.device.name},
                                 {"samples", int64_t{std::ssize(job.samples.tensors)}},
                                 {"cycles", results.first.cycles},
                                 {"seconds", results.seconds},
                                 {"saturated", results.saturated},
                                 {"outputs", outputs}});
  if (results.classes) {
    for (auto& member : results.classes->json()) members.push_back(std::move(member));
  }
  Json::object(members).print();
}

std::string first_values(const Tensor& tensor) {
  const Tensor widened = tensor.cast(DType::Float64);
  std::string text;
  for (const double value : widened.values<double>().first(std::min(tensor.size(), kValuesShown))) {
    text += fmt::format("{:.4g} ", value);
  }
  return tensor.size() > kValuesShown ? text + "..." : text;
}

void print_text(const RunArguments& arguments, const Job& job, const Results& results) {
  const Program& program = job.program;
  print_host_ops(program);
  if (!results.classes || !results.files.empty()) {
    Table table({"output", "type", "shape", results.files.empty() ? "values" : "file"});
    for (size_t index = 0; index < results.outputs.size(); ++index) {
      const Tensor& tensor = results.outputs[index];
      table.add({program.outputs[index].name, std::string(name_of(tensor.type())), to_string(tensor.shape()),
                 results.files.empty() ? first_values(tensor) : results.files[index].string()});
    }
    table.print();
    fmt::print("\n");
  }
  if (results.classes) results.classes->print();
  fmt::print("Ran {} on {} for {}, {} each\n", counted(std::ssize(job.samples.tensors), "inference"),
             printable(arguments.device.name), describe(program.architecture), as_duration(results.seconds));
  fmt::print("One inference{}: {}\n", results.first.cycles ? "" : ", estimated",
             describe_speed(results.first.cycles.value_or(program.stats.cycles), program.stats.macs,
                            program.architecture, arguments.clock.of(program.architecture)));
}

void run(const RunArguments& arguments, bool json) {
  arguments.clock.check();
  arguments.device.check();
  std::error_code missing;
  require(!std::filesystem::is_regular_file(arguments.output, missing),
          "{}: is a file, and --output takes a folder", arguments.output);
  const Profiler* profiler = arguments.profiler.get();
  if (profiler != nullptr) profiler->check(arguments.model);
  const Job job = load_job(arguments);
  if (profiler != nullptr) profiler->record_waves(job.program, job.samples.tensors.front());
  Results results = infer(arguments, job);
  if (const auto warning = saturation_warning(job.program, job.samples.tensors, results.saturated))
    report_warning(*warning);
  if (profiler != nullptr) {
    profiler->write(arguments.model, job.program, arguments.clock.of(job.program.architecture),
                    arguments.device.name, results.first);
  }
  if (!arguments.output.empty())
    results.files = write_outputs(arguments.output, job.program.outputs, results.outputs);
  (json ? print_json : print_text)(arguments, job, results);
}

}  // namespace

void add_run(const Command& root) {
  const auto arguments = std::make_shared<RunArguments>();
  const Command command = root.subcommand(
      "run", "Run a model or a program on a device",
      {"systile run model.onnx --input images.npy --output results/",
       "systile run net.stp --device ref --input images.npy --labels labels.txt --truth truth.npy",
       "systile run net.stp --input cat.jpg --shorter-side 256 --mean 0.485,0.456,0.406 --deviation "
       "0.229,0.224,0.225",
       "systile run two_inputs.onnx --input left=a.npy right=b.npy"});
  command.add({{"MODEL", &arguments->model.path, "", "An ONNX, TFLite or .stp file", true},
               {"--input", &arguments->inputs, "[NAME=]FILE",
                ".npy or .pb tensors, images, or a folder of images", true},
               {"-o,--output", &arguments->output, "DIR", "Write each output there as a .npy file"},
               arguments->device.option(),
               arguments->clock.option()});
  arguments->classes.add_to(command);
  arguments->profiler = add_profiler(command, /*with_waves=*/true);
  arguments->model.add_to(command);
  command.on_run([arguments](bool json) { run(*arguments, json); });
}

}  // namespace systile::cli
