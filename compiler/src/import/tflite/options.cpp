#include "import/tflite/options.h"

#include <systile/isa/error.h>

#include <algorithm>

namespace systile {
namespace {

// In the order of their codes. Those that are not supported are here to be named in messages.
constexpr std::string_view kOperatorNames =
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP "
    "FLOOR FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION "
    "LOGISTIC LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN "
    "SOFTMAX SPACE_TO_DEPTH SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD "
    "UNIDIRECTIONAL_SEQUENCE_RNN GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE "
    "UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX "
    "DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER "
    "GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL "
    "NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR "
    "ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL "
    "FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE "
    "CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE "
    "MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND "
    "SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE "
    "BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT "
    "HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS "
    "RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 "
    "UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN "
    "BITCAST BITWISE_XOR RIGHT_SHIFT ";

constexpr size_t kMaxCustomNameLength = 200;

template <typename Options>
Attributes window(const Options& options) {
  require(options.padding() == 0 || options.padding() == 1, "padding {} is not supported", options.padding());
  return {{"auto_pad", options.padding() == 0 ? "SAME_UPPER" : "VALID"},
          {"strides", Integers{options.stride_h(), options.stride_w()}},
          {"activation", int64_t{options.activation()}}};
}

template <typename Options>
Attributes dilated_window(const Options& options) {
  Attributes attributes = window(options);
  attributes["dilations"] = Integers{options.dilation_h(), options.dilation_w()};
  return attributes;
}

Attributes pool_window(const tflite::Pool& options) {
  Attributes attributes = window(options);
  attributes["kernel_shape"] = Integers{options.kernel_h(), options.kernel_w()};
  return attributes;
}

Attributes integers(std::initializer_list<std::pair<const char*, int64_t>> entries) {
  return {entries.begin(), entries.end()};
}

Attributes list(const char* key, const tflite::OneList& options) {
  require(options.values() == nullptr || options.values()->size() <= kMaxRank,
          "'{}' has more than {} entries", key, kMaxRank);
  return {{key, widened(options.values())}};
}

}  // namespace

std::string tflite_operator_name(const tflite::OperatorCode& code) {
  const int32_t number = std::max<int32_t>(code.short_code(), code.code());
  size_t start = 0;
  for (int32_t i = 0; i < number && start < kOperatorNames.size(); ++i)
    start = kOperatorNames.find(' ', start) + 1;
  if (number < 0 || start == kOperatorNames.size()) return fmt::format("operator number {}", number);
  const std::string_view name = kOperatorNames.substr(start, kOperatorNames.find(' ', start) - start);
  if (name != "CUSTOM" || code.custom_name() == nullptr) return std::string(name);
  return fmt::format("CUSTOM {}", code.custom_name()->string_view().substr(0, kMaxCustomNameLength));
}

Attributes tflite_options(const tflite::Operator& op) {
  if (const auto* o = op.options_as_Conv()) return dilated_window(*o);
  if (const auto* o = op.options_as_DepthwiseConv()) return dilated_window(*o);
  if (const auto* o = op.options_as_TransposeConv()) return window(*o);
  if (const auto* o = op.options_as_Pool()) return pool_window(*o);
  if (const auto* o = op.options_as_FullyConnected()) {
    require(o->weights_format() == 0, "shuffled weights are not supported");
    return integers({{"activation", o->activation()}, {"keepdims", o->keep_dims()}});
  }
  for (const auto* o : {op.options_as_Add(), op.options_as_Sub(), op.options_as_Mul(), op.options_as_Div(),
                        op.options_as_L2Norm()}) {
    if (o != nullptr) return integers({{"activation", o->value()}});
  }
  for (const auto* o : {op.options_as_DepthToSpace(), op.options_as_SpaceToDepth()}) {
    if (o != nullptr) return integers({{"blocksize", o->first()}});
  }
  if (const auto* o = op.options_as_Concatenation())
    return integers({{"axis", o->axis()}, {"activation", o->activation()}});
  if (const auto* o = op.options_as_ResizeBilinear()) {
    return integers({{"align_corners", o->align_corners()}, {"half_pixel", o->half_pixel_centers()}});
  }
  if (const auto* o = op.options_as_ResizeNearest())
    return integers({{"align_corners", o->first()}, {"half_pixel", o->second()}});
  if (const auto* o = op.options_as_StridedSlice()) {
    require(o->ellipsis_mask() == 0 && o->new_axis_mask() == 0 && !o->relative_end(),
            "ellipsis_mask, new_axis_mask and offset are not supported");
    return integers(
        {{"begin_mask", o->begin_mask()}, {"end_mask", o->end_mask()}, {"shrink_mask", o->shrink_mask()}});
  }
  if (const auto* o = op.options_as_Gather()) {
    require(o->second() == 0, "batch_dims is not supported");
    return integers({{"axis", o->first()}});
  }
  if (const auto* o = op.options_as_MirrorPad()) {
    require(o->value() == 0, "symmetric padding is not supported");
    return {};
  }
  if (const auto* o = op.options_as_Softmax()) return {{"beta", o->value()}};
  if (const auto* o = op.options_as_LeakyRelu()) return {{"alpha", o->value()}};
  if (const auto* o = op.options_as_Gelu()) return {{"approximate", o->first() ? "tanh" : "none"}};
  if (const auto* o = op.options_as_Reshape()) return list("shape", *o);
  if (const auto* o = op.options_as_Squeeze()) return list("axes", *o);
  if (const auto* o = op.options_as_Reduce()) return integers({{"keepdims", o->first()}});
  if (const auto* o = op.options_as_Pack()) return integers({{"axis", o->second()}});
  if (const auto* o = op.options_as_Unpack()) return integers({{"axis", o->second()}});
  if (const auto* o = op.options_as_BatchMatMul())
    return integers({{"transA", o->first()}, {"transB", o->second()}});
  return {};
}

}  // namespace systile
