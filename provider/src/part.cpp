#include "part.h"

#include <algorithm>

namespace systile::provider {
namespace {

constexpr size_t kMostRefusalsKept = 1024;

bool contains(const Names& names, const std::string& name) { return std::ranges::count(names, name) > 0; }

bool suits(const Shape& declared, const Shape& given) {
  return std::ranges::equal(declared, given,
                            [](int64_t a, int64_t b) { return a == Declaration::kOpen || a == b; });
}

/// Whether rows along the first axis can be run apart, given that the model leaves that axis open.
bool takes_any_rows(const Program& program, const Declaration& input) {
  if (input.shape->empty()) return false;
  return contains(program.batch_inputs, input.name) ||
         (input.shape->front() == 1 && !contains(program.whole_inputs, input.name));
}

void add_outputs(const SessionResult& result, Values& values) {
  for (size_t index = 0; index < result.outputs.size(); ++index)
    values[result.program->outputs[index].name] = result.outputs[index];
}

Feed feed_of(const std::vector<Declaration>& inputs, const Values& values) {
  Feed feed;
  for (const Declaration& input : inputs) feed.push_back({values.at(input.name), input.name});
  return feed;
}

}  // namespace

Part::Part(ModelBytes model, const SessionOptions& options, std::string cpu_model, Environment& environment)
    : environment_(environment), session_(std::move(model), options), cpu_model_(std::move(cpu_model)) {}

Part::Part(std::shared_ptr<const Program> program, std::string cpu_model, Environment& environment)
    : environment_(environment),
      program_(std::move(program)),
      session_(program_, environment.for_running()),
      cpu_model_(std::move(cpu_model)) {}

Samples Part::samples_of(const Values& inputs) {
  for (const Declaration& input : declared_) {
    const Shape& given = inputs.at(input.name).shape();
    if (input.shape && !suits(*input.shape, given)) {
      fail("'{}' is {}, and {} {}", input.name, to_string(given),
           program_ ? "the program was compiled for" : "the model declares", to_string(*input.shape));
    }
  }
  return session_.samples(feed_of(declared_, inputs));
}

std::shared_ptr<const Program> Part::program_for(const Values& inputs) {
  return session_.prepare(samples_of(inputs));
}

void Part::rehearse(Values& values) {
  const Samples samples = samples_of(values);
  add_outputs(Session(session_.prepare(samples), {.device = "ref", .saturate = true}).run(samples), values);
}

void Part::keep_defaults(const std::vector<Ort::ConstNode>& nodes) {
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& input : node.GetInputs()) {
      if (input != nullptr && input.IsOptionalGraphInput() && !input.IsConstantInitializer())
        defaults_[input.GetName()] = copy_of(initializer_of(input));
    }
  }
}

void Part::connect(Ort::ConstNode fused) {
  const std::vector<Ort::ConstValueInfo> inputs = fused.GetInputs();
  inputs_ = names_of(inputs);
  outputs_ = names_of(fused.GetOutputs());
  for (Declaration& input : declared_) {
    const auto found = std::ranges::find(inputs, input.name, &Ort::ConstValueInfo::GetName);
    require(found != inputs.end() && type_of(*found) == input.type,
            "node '{}': lacks the {} input '{}' of its program; compile the model again", fused.GetName(),
            name_of(input.type), input.name);
    const Shape shape = shape_of(*found).value_or(Shape{Declaration::kOpen});
    if (program_ && !shape.empty() && shape.front() == Declaration::kOpen && takes_any_rows(*program_, input))
      input.shape->front() = Declaration::kOpen;
  }
  const std::vector<Declaration> computed = session_.outputs();
  for (const Ort::ConstValueInfo& output : fused.GetOutputs()) {
    if (output == nullptr) continue;
    const auto found = std::ranges::find(computed, output.GetName(), &Declaration::name);
    require(found != computed.end() && type_of(output) == found->type,
            "node '{}': its program has no such output as '{}'; compile the model again", fused.GetName(),
            output.GetName());
  }
}

void Part::give_up(const std::string& reason) const {
  require(!cpu_model_.empty(), "{}; an EPContext model cannot be compiled again, so use the original model",
          reason);
  environment_.warn("such calls are left to ONNX Runtime: " + reason);
}

std::optional<Samples> Part::accept(const Values& inputs) {
  for (const auto& [name, usual] : defaults_) {
    if (!inputs.contains(name)) continue;
    if (!was_overridden_)
      give_up(fmt::format("the initialiser '{}' is overridden, and the program has it built in", name));
    was_overridden_ = true;
    return std::nullopt;
  }
  std::vector<Shape> shapes;
  for (const Declaration& input : declared_) shapes.push_back(inputs.at(input.name).shape());
  if (refused_.contains(shapes)) return std::nullopt;
  try {
    Samples samples = samples_of(inputs);
    session_.prepare(samples);
    return samples;
  } catch (const Error& error) {
    give_up(error.what());
    if (refused_.size() == kMostRefusalsKept) refused_.clear();
    refused_.insert(shapes);
    return std::nullopt;
  }
}

void Part::run(Values& values) {
  const std::lock_guard lock(environment_.turn());
  const std::optional<Samples> samples = accept(values);
  if (!samples) {
    if (!cpu_) cpu_.emplace(cpu_model_);
    return cpu_->run(values);
  }
  const SessionResult result = session_.run(*samples);
  add_outputs(result, values);
  if (result.first.cycles) {
    environment_.log(ORT_LOGGING_LEVEL_VERBOSE,
                     fmt::format("'{}' took {} cycles in the first of {} inferences", outputs_.front(),
                                 *result.first.cycles, result.inferences));
  }
}

void Part::compute(Ort::KernelContext context) {
  Values values;
  for (size_t index = 0; index < inputs_.size(); ++index) {
    const Ort::ConstValue given = context.GetInput(index);
    const auto usual = defaults_.find(inputs_[index]);
    const bool is_usual = usual != defaults_.end() &&
                          given.GetTensorTypeAndShapeInfo().GetShape() == usual->second.shape() &&
                          std::ranges::equal(bytes_of(given), usual->second.bytes());
    if (!is_usual) values[inputs_[index]] = copy_of(given);
  }
  run(values);
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const Tensor& result = values.at(outputs_[index]);
    Ort::UnownedValue output = context.GetOutput(index, result.shape());
    ensure(output.GetTensorSizeInBytes() == result.bytes().size(),
           "an output has another type than the model's");
    std::ranges::copy(result.bytes(), static_cast<std::byte*>(output.GetTensorMutableRawData()));
  }
}

}  // namespace systile::provider
