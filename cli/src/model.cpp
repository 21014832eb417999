#include "model.h"

#include <systile/isa/spelling.h>
#include <systile/isa/tensil.h>

#include <fstream>

#include "console.h"

namespace systile::cli {
namespace {

constexpr std::string_view kProgramMagic = "\x89STP";

}  // namespace

void ModelArguments::add_to(const Command& command) {
  command.add(
      {{"--arch", &architecture, "PRESET|FILE.json", architecture_help()},
       {"--calibrate", &calibration, "[NAME=]FILE", "Samples that give a float model its ranges"},
       {"--shape", &shapes, "NAME=1x3x224x224", "The shape of an input that the model leaves open"},
       {"--stop-at", &stop_at, "VALUE", "Make these values the outputs, and drop the nodes after them"},
       {"--no-clip", &no_clip, "", "Calibrate int8 to the extremes, even rare ones"},
       {"--no-tune", &no_tune, "", "Tile by the heuristic, without searching or using the cache"}},
      "Compile options");
  images.add_to(command);
}

bool ModelArguments::is_program() const {
  if (!is_program_file(path)) return false;
  require_usage(architecture.empty() && calibration.empty() && shapes.empty() && !no_tune,
                "{} is already compiled, so --arch, --calibrate, --shape and --no-tune do not apply; give "
                "the model instead",
                path);
  require_usage(stop_at.empty() && !no_clip,
                "{} is already compiled, so --stop-at and --no-clip do not apply; give the model instead",
                path);
  return true;
}

bool is_program_file(const std::string& path) {
  if (lower_case(path).ends_with(".stp")) return true;
  // Looking into a pipe would take its first bytes away.
  std::error_code missing;
  if (!std::filesystem::is_regular_file(path, missing)) return false;
  std::string front(kProgramMagic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(front.data(), std::ssize(front));
  return front == kProgramMagic;
}

std::string architecture_help() {
  std::string presets;
  for (const std::string& name : preset_names())
    presets += name + (name == kDefaultPreset ? " (default), " : ", ");
  return presets + "or a .json or .tarch file";
}

Architecture chosen_architecture(const std::string& word) {
  if (!is_tensil_file(word)) return load_architecture(word.empty() ? std::string(kDefaultPreset) : word);
  const TensilArchitecture nearest = load_tensil_architecture(word);
  report_note(nearest.explanation);
  return nearest.architecture;
}

}  // namespace systile::cli
