#include "model.h"

#include <systile/isa/tensil.h>
#include <systile/session/session.h>

#include "console.h"
#include "values.h"

namespace systile::cli {
namespace {

std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& words) {
  std::map<std::string, Shape> shapes;
  for (const std::string& word : words) {
    const size_t equals = word.rfind('=');
    require_usage(equals != std::string::npos, "--shape takes NAME=1x3x224x224, not '{}'", word);
    const std::string name = word.substr(0, equals);
    require_usage(shapes.emplace(name, parse_shape(word.substr(equals + 1), "--shape")).second,
                  "--shape gives '{}' twice", name);
  }
  return shapes;
}

std::map<std::string, std::string> parse_state(const std::vector<std::string>& words) {
  std::map<std::string, std::string> state;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    require_usage(equals != std::string::npos, "--state takes INPUT=OUTPUT, not '{}'", word);
    const std::string input = word.substr(0, equals);
    require_usage(state.emplace(input, word.substr(equals + 1)).second, "--state gives '{}' twice", input);
  }
  return state;
}

}  // namespace

void ImageArguments::add_to(CLI::App& command) {
  const std::string group = "Images (a program stores these)";
  command
      .add_option("--resize", resize, "Stretch to the input's size (default), or keep the aspect and crop")
      ->type_name("stretch|crop")
      ->group(group);
  command.add_option("--shorter-side", shorter_side, "Resize the shorter side to this, then crop the centre")
      ->type_name("PIXELS")
      ->group(group);
  command.add_option("--scale", scale, "Multiply pixels, 0 to 255, by this (default: 1/255)")
      ->type_name("NUMBER")
      ->transform([](const std::string& word) { return fmt::to_string(parse_real(word, "--scale")); })
      ->group(group);
  command.add_option("--mean", mean, "Then subtract this")->type_name("R,G,B")->group(group);
  command.add_option("--deviation", deviation, "Then divide by this")->type_name("R,G,B")->group(group);
  command
      .add_option("--frames", frames, "Take a camera's uint8 frames, with channels last, and fold these in")
      ->type_name("rgb|bgr")
      ->group(group);
}

Preprocessing ImageArguments::preprocessing() const {
  require_usage(resize.empty() || resize == "stretch" || resize == "crop",
                "--resize takes stretch or crop, not '{}'", resize);
  require_usage(shorter_side.value_or(1) > 0, "--shorter-side takes a number of pixels, not {}",
                shorter_side.value_or(1));
  require_usage(frames.empty() || frames == "rgb" || frames == "bgr", "--frames takes rgb or bgr, not '{}'",
                frames);
  Preprocessing given{.shorter_side = shorter_side,
                      .mean = parse_reals(mean, "--mean"),
                      .deviation = parse_reals(deviation, "--deviation")};
  if (!resize.empty()) given.fit = resize == "crop" ? ImageFit::Crop : ImageFit::Stretch;
  if (scale) given.scale = static_cast<float>(*scale);
  if (!frames.empty()) given.frames = frames == "bgr" ? ChannelOrder::Bgr : ChannelOrder::Rgb;
  return given;
}

void ModelArguments::add_to(CLI::App& command) {
  const std::string group = "Compile options";
  command.add_option("--arch", architecture, architecture_help())
      ->type_name("PRESET|FILE.json")
      ->group(group);
  command.add_option("--calibrate", calibration, "Samples that give a float model its ranges")
      ->type_name("[NAME=]FILE")
      ->group(group);
  command.add_option("--shape", shapes, "The shape of an input that the model leaves open")
      ->type_name("NAME=1x3x224x224")
      ->group(group);
  command.add_option("--stop-at", stop_at, "Make these values the outputs, and drop the nodes after them")
      ->type_name("VALUE")
      ->group(group);
  command.add_option("--state", state, "That output of one inference is that input of the next")
      ->type_name("INPUT=OUTPUT")
      ->group(group);
  command.add_option("--signature", signature, "Which of a TFLite model's signatures to compile")
      ->type_name("KEY")
      ->group(group);
  command.add_flag("--no-clip", no_clip, "Calibrate to the extremes, even rare ones and wild samples")
      ->group(group);
  command.add_flag("--no-tune", no_tune, "Tile by the heuristic, without searching or using the cache")
      ->group(group);
  images.add_to(command);
}

void ModelArguments::add_min_sqnr_to(CLI::App& command) {
  command
      .add_option("--min-sqnr", min_sqnr,
                  "Repair each output to this ratio against float (default: 20 on int8, 40 on int16)")
      ->type_name("DB");
}

bool ModelArguments::is_program() const {
  if (!is_program_file(path)) return false;
  require_usage(architecture.empty() && calibration.empty() && shapes.empty() && !no_tune,
                "{} is already compiled, so --arch, --calibrate, --shape and --no-tune do not apply; give "
                "the model instead",
                path);
  require_usage(
      stop_at.empty() && !no_clip && !min_sqnr,
      "{} is already compiled, so --stop-at, --no-clip and --min-sqnr do not apply; give the model instead",
      path);
  require_usage(state.empty() && signature.empty(),
                "{} is already compiled, so --state and --signature do not apply; give the model instead",
                path);
  return true;
}

SessionOptions ModelArguments::options() const {
  SessionOptions options{.calibration = feed_of(calibration),
                         .shapes = parse_shapes(shapes),
                         .stop_at = stop_at,
                         .state = parse_state(state),
                         .signature = signature,
                         .clip = !no_clip,
                         .tune = !no_tune,
                         .min_sqnr_db = min_sqnr,
                         .preprocessing = images.preprocessing(),
                         .notice = report_note,
                         .warn = report_warning,
                         .progress = show_progress};
  if (!architecture.empty()) options.architecture = chosen_architecture(architecture);
  return options;
}

Feed feed_of(const std::vector<std::string>& words) {
  Feed feed;
  for (const std::string& word : words) feed.push_back({std::filesystem::path(word)});
  return feed;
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
