#include "c_program.h"

#include <fmt/ranges.h>
#include <systile/driver/runner.h>

#include <algorithm>

namespace systile::bitstreams {
namespace {

using driver::Edge;
using driver::Layout;

constexpr std::string_view kNotice = "// Written by 'systile export', for the systile.h beside it.\n\n";

std::string upper(std::string_view text) {
  std::string result;
  for (const char c : text) result += c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return result;
}

/// A string literal, which is also safe in a // comment. A '?' might start a trigraph.
std::string literal(std::string_view text) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    result += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
  }
  return result + "\"";
}

/// The type in which the runtime takes or gives such values.
DType runtime_type(DType type) {
  if (is_float(type)) return DType::Float32;
  return type == DType::Int64 ? DType::Int32 : type == DType::Bool ? DType::UInt8 : type;
}

/// C has no empty braces.
std::string braced(const std::vector<std::string>& items, std::string_view nothing) {
  return items.empty() ? std::string(nothing) : fmt::format("{{{}}}", fmt::join(items, ", "));
}

template <typename T>
std::string array(std::string_view declaration, const std::vector<T>& values,
                  fmt::format_string<const T&> format) {
  constexpr size_t kPerLine = 8;
  std::string text = fmt::format("static const {}[] = {{", declaration);
  for (size_t i = 0; i < values.size(); ++i) {
    text += i % kPerLine == 0 ? "\n    " : " ";
    text += fmt::format(format, values[i]) + ",";
  }
  return text + (values.empty() ? "0};\n\n" : "\n};\n\n");
}

std::string layout_text(const Layout& layout, const std::string& scales) {
  std::vector<std::string> axes;
  for (const driver::LayoutAxis& axis : layout.axes)
    axes.push_back(fmt::format("{{{}, {}, {}}}", axis.extent, axis.stride, axis.scale_stride));
  return fmt::format(
      "    {{.stored = SYSTILE_{}, .offset = {}, .axis_count = {}, .axes = {},\n"
      "     .scales = {}, .scale_count = {}, .zero_point = {}, .low = {}, .high = {}, .is_calibrated = "
      "{:d}}},\n",
      upper(name_of(layout.stored_type)), layout.offset, axes.size(), braced(axes, "{{0, 0, 0}}"), scales,
      layout.scales.size(), layout.zero_point, layout.low, layout.high, layout.is_calibrated);
}

/// Defines the array of tensors called `role`s, if there are any.
std::string tensors_text(const std::string& role, const std::vector<Edge>& edges) {
  std::string text, tensors;
  for (size_t index = 0; index < edges.size(); ++index) {
    const TensorSpec& spec = edges[index].spec;
    const std::string prefix = fmt::format("{}{}", role, index);
    std::string layouts;
    for (size_t number = 0; const Layout& layout : edges[index].layouts) {
      require(runtime_type(layout.stored_type) == layout.stored_type,
              "'{}' is stored as {}, which the C runtime lacks; convert the model to float32", spec.name,
              name_of(layout.stored_type));
      const std::string scales = fmt::format("{}_scales{}", prefix, number++);
      text += array("float " + scales, layout.scales, "{:.8e}F");
      layouts += layout_text(layout, scales);
    }
    if (!layouts.empty())
      text += fmt::format("static const systile_layout {}_layouts[] = {{\n{}}};\n\n", prefix, layouts);
    std::vector<std::string> shape;
    for (const int64_t extent : spec.shape) shape.push_back(std::to_string(extent));
    tensors += fmt::format(
        "    {{.name = {}, .type = SYSTILE_{}, .rank = {}, .shape = {}, .elements = {},\n"
        "     .layout_count = {}, .layouts = {}}},\n",
        literal(spec.name), upper(name_of(runtime_type(spec.type))), shape.size(), braced(shape, "{0}"),
        element_count(spec.shape), edges[index].layouts.size(),
        layouts.empty() ? "NULL" : prefix + "_layouts");
  }
  return edges.empty()
             ? ""
             : text + fmt::format("static const systile_tensor {}s[] = {{\n{}}};\n\n", role, tensors);
}

/// Defines the array of states, if there are any, from an image that holds their initial values.
std::string states_text(const Program& program, const Image& image) {
  std::string text, states;
  for (size_t index = 0; index < program.states.size(); ++index) {
    const Interval range = byte_range(program.states[index].current.value());
    const int64_t offset = range.begin / 4 * 4;
    const int64_t bytes = round_up(range.end, 4) - offset;
    text += array(fmt::format("uint32_t state{}", index),
                  words_of(std::span(image.variables).subspan(offset, bytes)), "{:#010x}");
    states += fmt::format("    {{.offset = {}, .bytes = {}, .initial = state{}}},  // {}\n", offset, bytes,
                          index, literal(program.states[index].value.name));
  }
  return states.empty() ? ""
                        : text + fmt::format("static const systile_state states[] = {{\n{}}};\n\n", states);
}

std::string sizes_text(const std::string& prefix, const std::vector<Edge>& edges) {
  std::string text;
  for (size_t index = 0; index < edges.size(); ++index) {
    const TensorSpec& spec = edges[index].spec;
    const DType type = runtime_type(spec.type);
    text += fmt::format("\n// {0}: {1} {2}\n#define {3}{4}_ELEMENTS {5}U\n#define {3}{4}_BYTES {6}U\n",
                        literal(spec.name), name_of(type), to_string(spec.shape), prefix, index,
                        element_count(spec.shape), element_count(spec.shape) * size_of(type));
  }
  return text;
}

/// Calibration clips rare extremes on purpose, so a thousandth of the values that the core watches may
/// saturate. None may if one could decide an output, since the core does not say which they were.
int64_t saturation_limit(const Program& program, const Image& image) {
  const auto is_decisive = [](const RangeCheck& check) {
    return check.layer != RangeCheck::kOnHost && check.keeps_peaks;
  };
  if (std::ranges::any_of(program.range_checks, is_decisive)) return 0;
  int64_t watched = 0;
  for (const isa::Instruction& instruction : isa::decode(image.code)) {
    const auto* vector = std::get_if<isa::Vector>(&instruction.action);
    if (vector != nullptr && (vector->count_low || vector->count_high) &&
        vector->result != isa::ResultMode::None)
      watched += vector->window.positions() * vector->window.channels;
  }
  return std::min<int64_t>(watched / 1000, INT32_MAX);
}

std::string header_text(const std::string& name, const Image& image, const driver::Edges& edges) {
  const std::string prefix = upper(name);
  return fmt::format(R"({0}#ifndef {1}_SYSTILE_H
#define {1}_SYSTILE_H

#include "systile.h"

// What systile_load needs.
#define {1}_MEMORY_BYTES {2}U
{3}{4}
#ifdef __cplusplus
extern "C" const systile_program {5}_program;
#else
extern const systile_program {5}_program;
#endif

#endif
)",
                     kNotice, prefix, image.bytes(), sizes_text(prefix + "_INPUT", edges.inputs),
                     sizes_text(prefix + "_OUTPUT", edges.outputs), name);
}

std::string source_text(const std::string& name, const Program& program, const Image& image,
                        const driver::Edges& edges) {
  const Identity core = identity_of(program.architecture);
  const std::span<const std::byte> code = std::as_bytes(std::span(image.code));
  std::string text = fmt::format("{}#include \"{}.h\"\n\n", kNotice, name);
  text += tensors_text("input", edges.inputs) + tensors_text("output", edges.outputs) +
          states_text(program, image);
  text += array("uint32_t code", words_of(code), "{:#010x}");
  text += array("uint32_t constants", words_of(image.constants), "{:#010x}");
  return text + fmt::format(R"(const systile_program {}_program = {{
    .isa_version = {}, .rows = {}, .columns = {}, .element_bits = {},
    .activation_bytes = {}, .weight_rows = {}, .accumulator_rows = {}, .parameter_rows = {},
    .code = code, .constants = constants, .code_bytes = {}, .constants_bytes = {}, .variables_bytes = {},
    .input_count = {}, .output_count = {}, .inputs = {}, .outputs = {},
    .deadline_cycles = {}, .saturation_limit = {},
    .state_count = {}, .states = {},
}};
)",
                            name, isa::version_needed(image.code), core.rows, core.columns, core.element_bits,
                            core.activation_banks * core.activation_bank_bytes, core.weight_rows,
                            core.accumulator_rows, core.parameter_rows, code.size(), image.constants.size(),
                            image.variables.size(), edges.inputs.size(), edges.outputs.size(),
                            edges.inputs.empty() ? "NULL" : "inputs",
                            edges.outputs.empty() ? "NULL" : "outputs", default_deadline(program).cycles,
                            saturation_limit(program, image), program.states.size(),
                            program.states.empty() ? "NULL" : "states");
}

}  // namespace

std::vector<SourceFile> c_program(const std::string& name, const Program& program, const Image& image,
                                  const driver::Edges& edges) {
  return {{name + ".h", header_text(name, image, edges)},
          {name + ".c", source_text(name, program, image, edges)}};
}

}  // namespace systile::bitstreams
