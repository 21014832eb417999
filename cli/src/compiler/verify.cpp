#include <systile/session/verify.h>

#include <cmath>

#include "classes.h"
#include "commands.h"
#include "compiler/front.h"
#include "console.h"
#include "device.h"
#include "summary.h"

namespace systile::cli {
namespace {

struct VerifyArguments {
  ModelArguments model;
  std::vector<std::string> inputs;
  DeviceArgument device{"ref"};
  std::optional<double> least_sqnr;
};

std::string as_decibels(double sqnr) { return sqnr == HUGE_VAL ? "exact" : fmt::format("{:.1f} dB", sqnr); }

void print_json(const Verification& found) {
  Json layers = Json::array();
  for (const LayerError& layer : found.layers) {
    layers.push_back(Json::object({{"name", layer.name},
                                   {"op", layer.op},
                                   {"value", layer.value},
                                   {"format", std::string(name_of(layer.format))},
                                   {"sqnrDb", layer.sqnr_db},
                                   {"lossDb", or_null(layer.loss_db)},
                                   {"maxError", layer.largest}}));
  }
  const LayerError* steepest = found.largest_loss();
  print(Json::object({{"layers", layers},
                      {"worst", found.worst().name},
                      {"largestLoss", steepest != nullptr ? Json(steepest->name) : Json()},
                      {"quality", quality_json(found.quality)}}));
}

void print_text(const Verification& found) {
  const LayerError& worst = found.worst();
  Table table({"up to", "op", "format", ">signal to noise", ">loss", ">largest error", ""});
  for (const LayerError& layer : found.layers) {
    table.add({layer.name, layer.op, std::string(name_of(layer.format)), as_decibels(layer.sqnr_db),
               layer.loss_db ? fmt::format("{:.1f} dB", *layer.loss_db) : "",
               fmt::format("{:.4g}", layer.largest),
               &layer == &worst && layer.largest > 0 ? "<- worst" : ""});
  }
  table.print();
  fmt::print("\nWorst: {}, {}\n", printable(worst.description), as_decibels(worst.sqnr_db));
  if (const LayerError* steepest = found.largest_loss()) {
    fmt::print("Largest loss in one layer: {}, {:.1f} dB\n", printable(steepest->description),
               steepest->loss_db.value_or(0));
  }
}

void verify(const VerifyArguments& arguments, bool json) {
  arguments.device.check();
  SessionOptions options = arguments.model.options();
  options.device = arguments.device.name;
  Model model(arguments.model.path, options);
  const Verification found = systile::verify(model, model.samples(feed_of(arguments.inputs)), options);
  json ? print_json(found) : print_text(found);
  const LayerError& worst = found.worst();
  require(worst.sqnr_db >= arguments.least_sqnr.value_or(-HUGE_VAL), "{} has {}, which is below --min-sqnr",
          worst.description, as_decibels(worst.sqnr_db));
}

}  // namespace

std::optional<Tensor> scores_in_float(const ModelArguments& arguments, const Samples& samples) {
  if (arguments.is_program()) return std::nullopt;
  SessionOptions options = arguments.options();
  options.notice = nullptr;  // The run has said it all.
  Model model(arguments.path, options);
  return float_scores(model, samples);
}

void add_verify(CLI::App& root) {
  const auto arguments = std::make_shared<VerifyArguments>();
  CLI::App& command =
      add_command(root, "verify", "Show the error of each layer against float",
                  {"systile verify model.onnx --input images.npy --calibrate samples.npy",
                   "systile verify model.onnx --input images.npy --arch ultra96 --min-sqnr 50"});
  command.add_option("MODEL", arguments->model.path, "An ONNX or TFLite file")->type_name("")->required();
  command.add_option("--input", arguments->inputs, "As for run")->type_name("[NAME=]FILE")->required();
  arguments->device.add_to(command);
  command
      .add_option("--min-sqnr", arguments->least_sqnr, "Fail if any layer's signal-to-noise ratio is lower")
      ->type_name("DB");
  arguments->model.add_to(command);
  on_run(command, [arguments](bool json) { verify(*arguments, json); });
}

}  // namespace systile::cli
