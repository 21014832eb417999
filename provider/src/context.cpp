#include "context.h"

#include <climits>

namespace systile::provider {
namespace {

constexpr char kOperator[] = "EPContext";
constexpr char kDomain[] = "com.microsoft";

template <typename T>
T attribute_of(Ort::ConstNode node, const std::string& name, T fallback) {
  Ort::ConstOpAttr attribute;
  if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr)
    check(attribute.GetValue(fallback));
  return fallback;
}

bool is_ours(Ort::ConstNode node) {
  return !is_assigned(node) && node.GetOperatorType() == kOperator && node.GetDomain() == kDomain &&
         attribute_of<std::string>(node, "source", "") == kProviderName;
}

std::shared_ptr<const Program> program_of(Ort::ConstNode node) {
  const std::string source = fmt::format("node '{}'", node.GetName());
  require(attribute_of<int64_t>(node, "embed_mode", 1) == 1,
          "{}: names a file, and Systile keeps its programs inside the model; compile the model again",
          source);
  return std::make_shared<const Program>(
      parse_program(attribute_of<std::string>(node, "ep_cache_context", ""), source));
}

}  // namespace

std::vector<Claim> claim_contexts(Ort::ConstGraph graph, Environment& environment) {
  const Options& options = environment.options();
  std::vector<Claim> claims;
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    if (!is_ours(node)) continue;
    const std::shared_ptr<const Program> program = program_of(node);
    const Architecture& architecture = program->architecture;
    require(options.architecture.value_or(architecture) == architecture,
            "node '{}': was compiled for {}, and the option 'arch' gives another; leave the option out",
            node.GetName(), architecture.name);
    claims.push_back({{node}, std::make_unique<Part>(program, "", environment), architecture});
  }
  const bool has_compile_options = !options.calibration.empty() || !options.shapes.empty() ||
                                   options.min_sqnr_db || !options.clip || !options.tune;
  if (!claims.empty() && has_compile_options)
    environment.warn(
        "the model is already compiled, so calibrate, shapes, min_sqnr, clip and tune have no effect");
  return claims;
}

Ort::Node context_node(Ort::ConstNode fused, const Program& program) {
  std::vector<Ort::OpAttr> attributes;
  const auto add_text = [&](const char* name, std::string_view text) {
    require(text.size() <= INT_MAX,
            "the program is too large for an ONNX model; save it with 'systile compile'");
    attributes.emplace_back(name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  };
  const int64_t yes = 1;
  attributes.emplace_back("main_context", &yes, 1, ORT_OP_ATTR_INT);
  attributes.emplace_back("embed_mode", &yes, 1, ORT_OP_ATTR_INT);
  add_text("source", kProviderName);
  add_text("ep_sdk_version", SYSTILE_VERSION);
  add_text("hardware_architecture", program.architecture.name);
  add_text("ep_cache_context", serialize(program));
  return {kOperator, kDomain, fused.GetName(), names_of(fused.GetInputs()), names_of(fused.GetOutputs()),
          attributes};
}

}  // namespace systile::provider
