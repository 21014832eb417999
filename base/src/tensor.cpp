#include <fmt/format.h>
#include <fmt/ranges.h>
#include <systile/isa/error.h>
#include <systile/isa/tensor.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "storage.h"

namespace systile {
namespace {

struct TypeFacts {
  std::string_view name;
  int64_t size;
};

// In the order of DType.
constexpr std::array<TypeFacts, 10> kTypes{{{"float32", 4},
                                            {"float16", 2},
                                            {"float64", 8},
                                            {"int8", 1},
                                            {"uint8", 1},
                                            {"int16", 2},
                                            {"uint16", 2},
                                            {"int32", 4},
                                            {"int64", 8},
                                            {"bool", 1}}};

const TypeFacts& facts_of(DType type) {
  const auto index = static_cast<size_t>(type);
  if (index >= kTypes.size()) fail("{} is not the number of an element type", index);
  return kTypes[index];
}

struct Half {
  uint16_t bits;
};
struct Flag {
  uint8_t byte;
};

/// Calls `visit` with a value of the C++ type that stores `type`.
template <typename Visit>
void with_element(DType type, Visit visit) {
  // clang-format off
  switch (type) {
    case DType::Float32: return visit(float{});
    case DType::Float16: return visit(Half{});
    case DType::Float64: return visit(double{});
    case DType::Int8: return visit(int8_t{});
    case DType::UInt8: return visit(uint8_t{});
    case DType::Int16: return visit(int16_t{});
    case DType::UInt16: return visit(uint16_t{});
    case DType::Int32: return visit(int32_t{});
    case DType::Int64: return visit(int64_t{});
    case DType::Bool: return visit(Flag{});
  }
  // clang-format on
}

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(half_to_float(value.bits));
  } else if constexpr (std::is_same_v<From, Flag>) {
    return convert<To>(int32_t{value.byte != 0});
  } else if constexpr (std::is_same_v<To, Half>) {
    return {float_to_half(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, Flag>) {
    return {value != 0};
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace

int64_t size_of(DType type) { return facts_of(type).size; }

bool is_float(DType type) {
  return type == DType::Float32 || type == DType::Float16 || type == DType::Float64;
}

std::string_view name_of(DType type) { return facts_of(type).name; }

DType dtype_named(std::string_view name) {
  std::vector<std::string_view> known;
  for (const TypeFacts& facts : kTypes) {
    if (facts.name == name) return static_cast<DType>(known.size());
    known.push_back(facts.name);
  }
  fail("'{}' is not an element type; the types are {}", name, fmt::join(known, ", "));
}

int64_t element_count(const Shape& shape) {
  require(shape.size() <= kMaxRank, "a tensor has {} dimensions; the limit is {}", shape.size(), kMaxRank);
  // Empty dimensions count as 1 against the limit, so that no stride of a legal shape can overflow.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) fail("the shape {} has a negative dimension", to_string(shape));
    if (extent > kMaxElements || count * extent > kMaxElements) {
      fail("the shape {} is past the limit of {} elements in a tensor", to_string(shape), kMaxElements);
    }
    empty |= extent == 0;
    count *= std::max<int64_t>(extent, 1);
  }
  return empty ? 0 : count;
}

std::string to_string(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

Tensor::Tensor(Unfilled /*tag*/, DType type, Shape shape)
    : type_(type),
      shape_(std::move(shape)),
      size_in_bytes_(element_count(shape_) * size_of(type)),
      storage_(allocate_storage(size_in_bytes_)) {}

Tensor::Tensor(DType type, Shape shape) : Tensor(Unfilled(), type, std::move(shape)) {
  std::memset(storage_.get(), 0, size_in_bytes_);
}

Tensor::Tensor(DType type, Shape shape, std::span<const std::byte> bytes)
    : type_(type), shape_(std::move(shape)), size_in_bytes_(element_count(shape_) * size_of(type)) {
  if (bytes.size() != size_in_bytes_) {
    fail("a {} tensor of shape {} needs {} bytes, but has {}", name_of(type), to_string(shape_),
         size_in_bytes_, bytes.size());
  }
  storage_ = allocate_storage(size_in_bytes_);
  std::ranges::copy(bytes, storage_.get());
}

std::span<std::byte> Tensor::mutable_bytes() {
  if (storage_.use_count() > 1) *this = Tensor(type_, shape_, bytes());
  return {storage_.get(), size_in_bytes_};
}

size_t Tensor::count_as(size_t width) const {
  ensure(static_cast<int64_t>(width) == size_of(type_), "a tensor was read as a type of another width");
  return size_in_bytes_ / width;
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size()) {
    fail("cannot reshape {} to {}: the numbers of elements differ", to_string(shape_), to_string(shape));
  }
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

Tensor Tensor::cast(DType type) const {
  if (type == type_) return *this;
  Tensor result = unfilled(type, shape_);
  with_element(type_, [&]<typename From>(From) {
    with_element(type, [&]<typename To>(To) {
      const auto from = values<From>();
      std::transform(from.begin(), from.end(), result.mutable_values<To>().begin(),
                     [](From value) { return convert<To>(value); });
    });
  });
  return result;
}

bool Tensor::operator==(const Tensor& other) const {
  return type_ == other.type_ && shape_ == other.shape_ &&
         (storage_ == other.storage_ ||
          std::memcmp(storage_.get(), other.storage_.get(), size_in_bytes_) == 0);
}

float half_to_float(uint16_t bits) {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t exponent = (bits >> 10) & 0x1fU;
  const uint32_t fraction = bits & 0x3ffU;
  if (exponent == 0) {
    return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(fraction) * 0x1p-24F));
  }
  const uint32_t rebiased = exponent == 0x1f ? 0xff : exponent + (127 - 15);
  return std::bit_cast<float>(sign | rebiased << 23 | fraction << 13);
}

uint16_t float_to_half(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & 0x8000U;
  const uint32_t magnitude = bits & 0x7fffffffU;
  if (std::isnan(value)) {
    const uint32_t payload = (magnitude >> 13) & 0x3ffU;
    return sign | 0x7c00U | (payload != 0 ? payload : 0x200U);
  }
  if (std::abs(value) >= 65520.0F) return sign | 0x7c00U;
  if (std::abs(value) < 0x1p-14F) return sign | static_cast<uint32_t>(std::rint(std::abs(value) * 0x1p24F));
  const uint32_t rounded = magnitude + 0xfffU + ((magnitude >> 13) & 1U);
  return sign | ((rounded >> 13) - ((127U - 15U) << 10));
}

}  // namespace systile
