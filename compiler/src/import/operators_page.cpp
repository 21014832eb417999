#include <fmt/format.h>
#include <fmt/ranges.h>
#include <systile/host/operators.h>

#include "import/onnx/converters.h"
#include "import/tflite/converters.h"

namespace systile {
namespace {

constexpr std::string_view kIntroduction = R"(# Operators

<!-- Generated from the importers' tables. To update: SYSTILE_UPDATE_DOCS=1 ctest --preset default -R OperatorsPage -->

These are the operators that Systile imports. A model with any other is refused with a list of them all, and so is
a type, an attribute, a value or a version of an operator that is not implemented. `systile compile` says which nodes run on the host, and why;
[Models](models.md#where-each-node-runs) gives the rules.

Every shape is fixed when compiling, so an input that decides a shape (of Reshape, Slice, Pad, Resize and the like)
must be a constant, or be computed from constants and shapes. Only what follows a [selection](detectors.md#selections)
is free of that. Float16 models are computed in float32. In a float64
model, convolutions, matrix products and the nodes between them are cast to float32 for the accelerator; the rest runs
on the host in float64.

| Limit | |
|---|---|
| File | 2 GiB |
| Constants, with external data, as float32 | {} GiB |
| Nodes | {} |
| Dimensions of a tensor | {} |
| Elements of a tensor | {} |

## ONNX

Opsets 1 to {}. The attributes are those of the newest; older forms are rewritten. External data must be inside the
model's folder. A link there may lead out of it only to the folder of the file that the model itself links to, as in
Hugging Face's cache. Local functions are inlined. Constants and QuantizeLinear may have 2-bit and 4-bit integers.
Strings, sparse tensors, bfloat16 and smaller floats are refused. QONNX's operators are also read from the domains
`onnx.brevitas` and `finn.custom_op.general`.

| Operator | Attributes | Notes |
|---|---|---|
)";

constexpr std::string_view kTfliteIntroduction = R"(
## TFLite

Float and quantised models, from their first subgraph or the one that `--signature` names. Constants may be sparse,
float16, of 2 or 4 bits, quantised by the block, or in files beside the model. Variables become [state](state.md). Scales
and zero points are kept, and read as LiteRT's reference kernels read them:

- Pools, resizes, MAXIMUM, MINIMUM, NEG and the operators that move data work on bare integers, whatever their scales.
- A bias counts in steps of the input's scale times the weights'.
- Weights beside a float input are signed, even if typed UINT8. They have no zero point, nor have an int8 convolution's.
- An integer LSTM has neither a projection nor layer normalisation.

| Operator | Becomes |
|---|---|
)";

std::string onnx_rows() {
  std::map<std::string_view, std::pair<std::string, std::string_view>> rows;
  for (const host::Operator& op : host::operators()) {
    if (!is_supported_onnx(std::string(op.name))) continue;
    if (!op.attributes.empty()) rows[op.name].first = fmt::format("`{}`", fmt::join(op.attributes, "`, `"));
    rows.try_emplace(op.name);
  }
  for (const auto& [op, converter] : onnx_converters()) rows[op].second = converter->note;
  std::string text;
  for (const auto& [op, cells] : rows)
    text += fmt::format("| {} | {} | {} |\n", op, cells.first, cells.second);
  return text;
}

}  // namespace

std::string operators_page() {
  std::string page = fmt::format(kIntroduction, kMaxConstantBytes >> 30, kMaxModelNodes, kMaxRank,
                                 kMaxElements, kNewestOpset);
  page += onnx_rows();
  page += kTfliteIntroduction;
  for (const auto& [op, converter] : tflite_converters())
    page += fmt::format("| {} | {} |\n", op, converter->target);
  return page;
}

}  // namespace systile
