#include <systile/host/tensor_io.h>
#include <systile/session/generator.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "commands.h"
#include "console.h"
#include "device.h"
#include "json.h"
#include "model.h"

namespace systile::cli {
namespace {

struct GenerateArguments {
  std::string model;
  std::string architecture;
  std::string calibration;
  Tokens prompt;
  Tokens stops;
  int64_t context = DecoderOptions().context;
  int64_t most = 20;
  SamplingOptions sampling;
  DeviceArgument device{"ref"};
};

std::vector<Tokens> read_sequences(const std::string& file) {
  std::vector<Tokens> sequences;
  for (const auto& [name, array] : host::read_arrays(file)) {
    require(!is_float(array.type()) && !array.shape().empty(),
            "{}: holds {} of shape {}; give integers, with a sequence of tokens in each row", file,
            name_of(array.type()), to_string(array.shape()));
    const Tensor tokens = array.cast(DType::Int64);
    for (int64_t index = 0; const int64_t token : tokens.values<int64_t>()) {
      if (index++ % array.shape().back() == 0) sequences.emplace_back();
      sequences.back().push_back(token);
    }
  }
  return sequences;
}

void generate(const GenerateArguments& arguments, bool json) {
  arguments.device.check();
  require_usage(arguments.most > 0, "--max-new-tokens must be at least 1, not {}", arguments.most);
  Sampler sampler(arguments.sampling);
  Generator generator(
      compile_decoder(arguments.model, {chosen_architecture(arguments.architecture), arguments.context,
                                        read_sequences(arguments.calibration), show_progress}),
      arguments.device.name, {.ref = {.check_races = false}, .notice = report_note});
  clear_progress();
  const DecoderPass& pass = generator.decoder().token;
  generator.append(arguments.prompt);
  Tokens tokens;
  int64_t saturated = 0;
  while (std::ssize(tokens) < arguments.most) {
    tokens.push_back(generator.next(sampler));
    saturated += generator.last_run().saturated;
    if (!json) fmt::print("{}\n", tokens.back());
    std::fflush(stdout);
    if (std::ranges::count(arguments.stops, tokens.back()) > 0) break;
  }
  if (saturated > 0) {
    report_warning(fmt::format("{} lay far beyond the calibrated ranges; calibrate on more text like this",
                               counted(saturated, "value")));
  }
  if (!json) return report_note(fmt::format("an estimated {} cycles a token", with_commas(pass.cycles)));
  Json host_ops = Json::array();
  for (const HostOp& op : pass.host_ops)
    host_ops.push_back({{"name", op.name}, {"op", op.op}, {"reason", op.reason}});
  print({{"tokens", tokens},
         {"estimatedCycles", pass.cycles},
         {"cycles", tokens.size() > 1 ? or_null(generator.last_run().cycles) : Json()},
         {"saturated", saturated},
         {"hostOps", host_ops}});
}

}  // namespace

void add_generate(CLI::App& root) {
  const auto arguments = std::make_shared<GenerateArguments>();
  CLI::App& command = add_command(root, "generate", "Generate tokens with a language model",
                                  {"systile generate decoder.onnx --arch kv260 --calibrate text.npy --prompt "
                                   "504,3108 --temperature 0.7"});
  command.add_option("MODEL", arguments->model, "An ONNX decoder, as Optimum exports it")
      ->type_name("")
      ->required();
  command.add_option("--prompt", arguments->prompt, "The tokens to go on from")
      ->type_name("TOKEN,...")
      ->delimiter(',')
      ->required();
  command
      .add_option("--calibrate", arguments->calibration, "Tokens of ordinary text, a sequence in each row")
      ->type_name("FILE")
      ->required();
  command.add_option("--max-new-tokens", arguments->most, "Stop after so many (default: 20)")->type_name("N");
  command.add_option("--stop", arguments->stops, "Stop after any of these")
      ->type_name("TOKEN,...")
      ->delimiter(',');
  command
      .add_option("--temperature", arguments->sampling.temperature, "Sample; 0 takes the likeliest (default)")
      ->type_name("NUMBER");
  command.add_option("--top-p", arguments->sampling.top_p, "Sample within this share of the probability")
      ->type_name("NUMBER");
  command.add_option("--seed", arguments->sampling.seed, "For sampling (default: 0)")->type_name("N");
  command
      .add_option("--context", arguments->context,
                  fmt::format("The most tokens in the sequence (default: {})", arguments->context))
      ->type_name("N");
  command.add_option("--arch", arguments->architecture, architecture_help())->type_name("PRESET|FILE.json");
  arguments->device.add_to(command);
  on_run(command, [arguments](bool json) { generate(*arguments, json); });
}

}  // namespace systile::cli
