// ONNX's TensorProto, read straight from protobuf's wire format: a board has no protobuf library.

#include <systile/host/operators.h>
#include <systile/host/tensor_io.h>

#include <optional>

#include "io/source.h"

namespace systile::host {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

enum FieldNumber : uint8_t {
  kDims = 1,
  kDataType = 2,
  kSegment = 3,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kRawData = 9,
  kDoubleData = 10,
  kExternalData = 13,
};

void check(bool is_well_formed) { require(is_well_formed, "is not an ONNX TensorProto, or is damaged"); }

std::string_view take_bytes(std::string_view& rest, uint64_t count) {
  check(count <= rest.size());
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    check(shift < 64);
    const auto byte = static_cast<uint8_t>(take_bytes(rest, 1)[0]);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

/// A field's bytes. Those of one number are also a packed list of one, so both forms are read alike.
std::string_view take_payload(std::string_view& rest, uint64_t wire_type) {
  if (wire_type == kFixed32) return take_bytes(rest, 4);
  if (wire_type == kFixed64) return take_bytes(rest, 8);
  std::string_view after = rest;
  const uint64_t value = take_varint(after);
  const std::string_view varint = take_bytes(rest, rest.size() - after.size());
  check(wire_type == kVarint || wire_type == kDelimited);
  return wire_type == kVarint ? varint : take_bytes(rest, value);
}

struct Fields {
  Shape dims;
  int64_t data_type = 0;
  std::optional<std::string_view> raw;
  std::string floats;
  std::string doubles;
  std::string varints;
};

void store_field(Fields& fields, uint64_t number, std::string_view payload) {
  require(number != kSegment && number != kExternalData,
          "is not a TensorProto with its data in the file; save the tensor as .npy");
  if (number == kDataType) fields.data_type = static_cast<int64_t>(take_varint(payload));
  if (number == kRawData) fields.raw = payload;
  if (number == kFloatData) fields.floats += payload;
  if (number == kDoubleData) fields.doubles += payload;
  if (number == kInt32Data || number == kInt64Data) fields.varints += payload;
  while (number == kDims && !payload.empty()) {
    require(fields.dims.size() < kMaxRank, "it has more than the limit of {} dimensions", kMaxRank);
    fields.dims.push_back(static_cast<int64_t>(take_varint(payload)));
  }
}

/// The low `width` bytes of each varint. Every narrow type is stored so, float16's bits included.
std::string unpack(std::string_view varints, int64_t width, int64_t count) {
  std::string bytes;
  for (; !varints.empty(); --count) {
    require(count > 0, "it has more values than its shape holds");
    const uint64_t value = take_varint(varints);
    bytes.append(reinterpret_cast<const char*>(&value), width);
  }
  return bytes;
}

Tensor parse_message(std::string_view rest) {
  Fields fields;
  while (!rest.empty()) {
    const uint64_t tag = take_varint(rest);
    const uint64_t number = tag >> 3;
    const uint64_t wire_type = tag & 7;
    check(number != kDataType || wire_type == kVarint);
    store_field(fields, number, take_payload(rest, wire_type));
  }
  check(fields.data_type != 0);
  const DType type = dtype_of_onnx(fields.data_type);
  const auto tensor_of = [&](std::string_view data) {
    return Tensor(type, fields.dims, std::as_bytes(std::span(data)));
  };
  if (fields.raw) return tensor_of(*fields.raw);
  if (type == DType::Float32) return tensor_of(fields.floats);
  if (type == DType::Float64) return tensor_of(fields.doubles);
  return tensor_of(unpack(fields.varints, size_of(type), element_count(fields.dims)));
}

}  // namespace

Tensor parse_onnx_tensor(std::string_view bytes, std::string_view source) {
  return naming_source(source, [&] { return parse_message(bytes); });
}

}  // namespace systile::host
