#include "compiler/front.h"

#include <systile/compiler/lower.h>
#include <systile/compiler/simplify.h>
#include <systile/host/tensor_io.h>
#include <systile/isa/file.h>

#include <algorithm>

#include "console.h"
#include "summary.h"
#include "values.h"

namespace systile::cli {
namespace {

namespace fs = std::filesystem;

std::map<std::string, Shape> given_shapes(const ModelArguments& model) {
  std::map<std::string, Shape> shapes;
  for (const std::string& word : model.shapes) {
    const size_t equals = word.rfind('=');
    require_usage(equals != std::string::npos, "--shape takes NAME=1x3x224x224, not '{}'", word);
    const std::string name = word.substr(0, equals);
    require_usage(shapes.emplace(name, parse_shape(word.substr(equals + 1), "--shape")).second,
                  "--shape gives '{}' twice", name);
  }
  return shapes;
}

bool is_open(const InputDescription& input) {
  return !input.has_shape ||
         (!input.shape.empty() && std::count(input.shape.begin() + 1, input.shape.end(), -1) > 0);
}

/// The declared shape, with a batch of 1 and the data's other open dimensions. The data may lack the batch
/// axis.
Shape shape_from_data(const InputDescription& input, const fs::path& file) {
  require(
      !host::is_image_path(file),
      "the model leaves the size of '{}' open, so say what to resize images to, as in --shape {}=1x3x224x224",
      input.name, input.name);
  Shape data = host::read_tensor(file).shape();
  if (!input.has_shape) return data;
  Shape shape = input.shape;
  require(data.size() + 1 >= shape.size(), "{}: its shape is {}, and the input '{}' has {} dimensions",
          file.string(), to_string(data), input.name, shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == -1) shape[axis] = axis == 0 ? 1 : data[data.size() + axis - shape.size()];
  }
  return shape;
}

void add_shapes_from_data(std::map<std::string, Shape>& shapes, const std::string& model,
                          const std::vector<std::string>& words, const std::string& option) {
  const std::vector<InputDescription> inputs = describe_inputs(model);
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const InputDescription& input : inputs) names.push_back(input.name);
  const InputFiles files = assign_files(words, names, option);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (is_open(inputs[index]) && !shapes.contains(names[index])) {
      shapes[names[index]] = shape_from_data(inputs[index], files[index].front());
    }
  }
}

std::vector<TensorSpec> input_specs(const Graph& graph) {
  std::vector<TensorSpec> specs;
  specs.reserve(graph.inputs.size());
  for (const std::string& name : graph.inputs) {
    specs.push_back({name, graph.values.at(name).type, graph.values.at(name).shape});
  }
  return specs;
}

}  // namespace

Graph load_graph(const ModelArguments& model, const std::vector<std::string>& files,
                 const std::string& option) {
  ImportOptions options{given_shapes(model), model.stop_at};
  require(!is_program_file(model.path), "{}: is a compiled program, and this command needs the model",
          model.path);
  if (!files.empty()) add_shapes_from_data(options.shapes, model.path, files, option);
  Graph graph = import_model(model.path, options);
  simplify(graph);
  return graph;
}

CompileOptions compile_options(const ModelArguments& model, const Graph& graph) {
  CompileOptions options{.architecture = chosen_architecture(model.architecture),
                         .clip = !model.no_clip,
                         .tune = !model.no_tune,
                         .progress = show_progress,
                         .warn = report_warning};
  if (!model.calibration.empty()) {
    options.calibration =
        read_samples(model.calibration, input_specs(graph), model.images.options(), "--calibrate").tensors;
  }
  return options;
}

Trial load_trial(const ModelArguments& model, const std::vector<std::string>& inputs) {
  Graph graph = load_graph(model, inputs, "--input");
  Samples samples = read_samples(inputs, input_specs(graph), model.images.options(), "--input");
  CompileOptions options = compile_options(model, graph);
  if (options.calibration.empty() && needs_ranges(graph, options.architecture)) {
    report_note(fmt::format("calibrating on the {} of --input; --calibrate gives other data",
                            counted(std::ssize(samples.tensors), "sample")));
    options.calibration = samples.tensors;
  }
  return {std::move(graph), std::move(options), std::move(samples)};
}

Job compile_job(const ModelArguments& model, const std::vector<std::string>& inputs) {
  Trial trial = load_trial(model, inputs);
  return {compile(trial.graph, trial.options).program, std::move(trial.samples)};
}

void TuningArguments::add_to(const Command& command) {
  command.add(
      {{"--tune-profile", &profile, "FILE.tsv", "Write the cycles and calls of each tune key, largest first"},
       {"--tune-trace", &trace, "FILE.tsv", "Write the launches in order"}});
}

void TuningArguments::check(const ModelArguments& model) const {
  for (const std::string& file : {profile, trace}) {
    if (file.empty()) continue;
    require_usage(!model.no_tune && !model.is_program(),
                  "--tune-profile and --tune-trace need a model to tune");
    require_writable(file, model);
  }
}

void TuningArguments::write(const TuningReport& report) const {
  if (!profile.empty()) write_file_atomically(profile, profile_tsv(report.launches));
  if (!trace.empty()) write_file_atomically(trace, trace_tsv(report.launches));
}

void require_writable(const fs::path& file, const ModelArguments& model) {
  std::error_code missing;
  require_usage(!file.empty(), "the name of the file to write is empty");
  require(!fs::equivalent(file, model.path, missing), "{}: is the model itself; write to another file",
          file.string());
  require(!fs::is_directory(file, missing), "{}: is a folder; give the name of a file to write",
          file.string());
  require(fs::is_directory(fs::absolute(file).parent_path(), missing),
          "{}: cannot write it: its folder does not exist", file.string());
}

Json::Members compilation_json(const Compilation& compilation, double megahertz) {
  Json::Members members = program_json(compilation.program, megahertz);
  members.emplace_back(
      "tuning", Json::object({{"hits", compilation.tuning.hits}, {"misses", compilation.tuning.misses}}));
  return members;
}

}  // namespace systile::cli
