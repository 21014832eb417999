#include <systile/isa/instructions.h>

#include <memory>

#include "commands.h"
#include "console.h"
#include "layouts.h"
#include "summary.h"

namespace systile::cli {
namespace {

struct InspectArguments {
  std::string program;
  bool no_code = false;
  ClockArgument clock;
};

void print_header(const std::string& path, const Program& program) {
  Table table({"", "", ""});
  table.add({"program", path});
  table.add({"architecture", describe(program.architecture)});
  const auto add = [&](const char* role, const std::vector<TensorSpec>& specs) {
    for (const TensorSpec& spec : specs) {
      table.add({role, fmt::format("{}: {} {}{}", spec.name, name_of(spec.type), to_string(spec.shape),
                                   spec.is_open() ? ", where -1 varies" : "")});
    }
  };
  add("input", program.inputs);
  add("output", program.outputs);
  for (const StateSpec& state : program.states) add("state", {state.value});
  for (const Setting& setting : program.settings)
    table.add({"setting", fmt::format("{} = {}", setting.input, setting.value)});
  table.print();
  fmt::print("\n");
}

/// A program that was written by hand may have no layers.
std::optional<int64_t> layer_of(const AcceleratorSegment& segment, size_t instruction) {
  if (segment.layer_of.empty()) return std::nullopt;
  return segment.layer_of.at(instruction);
}

void print_code(const Program& program, const AcceleratorSegment& segment) {
  const std::vector<isa::Instruction> instructions = isa::decode(segment.code);
  for (size_t index = 0; index < instructions.size(); ++index) {
    const std::optional<int64_t> layer = layer_of(segment, index);
    if (layer && (index == 0 || layer != layer_of(segment, index - 1))) {
      fmt::print("; {}\n", printable(program.layers.at(*layer).name));
    }
    fmt::print("{:6}  {}\n", index, isa::disassemble(instructions[index]));
  }
}

Json segment_json(const Segment& segment, bool with_code) {
  const auto* accelerated = std::get_if<AcceleratorSegment>(&segment);
  Json json{{"runsOn", accelerated != nullptr ? "accelerator" : "host"}};
  if (accelerated == nullptr || !with_code) return json;
  const std::vector<isa::Instruction> instructions = isa::decode(accelerated->code);
  std::vector<Json> lines;
  for (size_t index = 0; index < instructions.size(); ++index) {
    lines.push_back(Json::object({{"layer", or_null(layer_of(*accelerated, index))},
                                  {"text", isa::disassemble(instructions[index])}}));
  }
  json["instructions"] = lines;
  return json;
}

driver::Edges edges_in(const std::string& path, const Program& program) {
  try {
    return driver::edges_of(program);
  } catch (const Error& error) {
    fail("{}: {}", path, error.what());
  }
}

void inspect(const InspectArguments& arguments, bool json) {
  arguments.clock.check();
  const Program program = load_program(arguments.program);
  const double megahertz = arguments.clock.of(program.architecture);
  const driver::Edges edges = edges_in(arguments.program, program);
  if (json) {
    std::vector<Json> segments;
    segments.reserve(program.segments.size());
    for (const Segment& segment : program.segments)
      segments.push_back(segment_json(segment, !arguments.no_code));
    Json result = program_json(program, megahertz);
    result["inputs"] = specs_json(program.inputs);
    result["outputs"] = specs_json(program.outputs);
    result["inMemory"] = Json::object({{"inputs", edges_json(edges.inputs)},
                                       {"outputs", edges_json(edges.outputs)},
                                       {"hostInputs", edges_json(edges.alternatives)}});
    result["segments"] = segments;
    return print(result);
  }
  print_header(arguments.program, program);
  print_layouts(edges);
  fmt::print("\n");
  print_summary(program, megahertz);
  if (arguments.no_code) return;
  for (size_t index = 0; index < program.segments.size(); ++index) {
    const auto* accelerated = std::get_if<AcceleratorSegment>(&program.segments[index]);
    fmt::print("\nSegment {}, on the {}\n", index, accelerated != nullptr ? "accelerator" : "host");
    if (accelerated != nullptr) print_code(program, *accelerated);
  }
}

}  // namespace

void add_inspect(CLI::App& root) {
  const auto arguments = std::make_shared<InspectArguments>();
  CLI::App& command = add_command(root, "inspect", "Show a program's header, layers and instructions",
                                  {"systile inspect net.stp | less", "systile inspect net.stp --no-code"});
  command.add_option("PROGRAM", arguments->program, "A .stp file")->type_name("")->required();
  command.add_flag("--no-code", arguments->no_code, "Leave out the disassembly");
  arguments->clock.add_to(command);
  on_run(command, [arguments](bool json) { inspect(*arguments, json); });
}

}  // namespace systile::cli
