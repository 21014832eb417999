#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace systile {

enum class DType : uint8_t { Float32, Float16, Float64, Int8, UInt8, Int16, UInt16, Int32, Int64, Bool };

int64_t size_of(DType type);
bool is_float(DType type);
/// NumPy's name for the type, such as "float32".
std::string_view name_of(DType type);
/// The inverse of name_of. Throws Error for any other name.
DType dtype_named(std::string_view name);

using Shape = std::vector<int64_t>;

inline constexpr size_t kMaxRank = 8;
inline constexpr int64_t kMaxElements = int64_t{1} << 29;

/// Throws Error for a negative dimension, or past kMaxRank or kMaxElements.
int64_t element_count(const Shape& shape);
/// "1x3x224x224", or "scalar".
std::string to_string(const Shape& shape);

/// A dense row-major array. Copies and reshapes share their storage until one is written to.
class Tensor {
 public:
  Tensor() : Tensor(DType::Float32, {0}) {}
  /// All zeros.
  Tensor(DType type, Shape shape);
  /// Throws Error unless `bytes` has exactly the size that the shape needs.
  Tensor(DType type, Shape shape, std::span<const std::byte> bytes);

  /// Holding anything, for a caller that writes every element.
  static Tensor unfilled(DType type, Shape shape) { return {Unfilled(), type, std::move(shape)}; }

  template <typename T>
  static Tensor of(DType type, Shape shape, const std::vector<T>& values) {
    return {type, std::move(shape), std::as_bytes(std::span(values))};
  }

  DType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return static_cast<int64_t>(size_in_bytes_) / size_of(type_); }

  std::span<const std::byte> bytes() const { return {storage_.get(), size_in_bytes_}; }
  std::span<std::byte> mutable_bytes();

  /// T must be as wide as the element; float16 is read as uint16_t and bool as uint8_t.
  template <typename T>
  std::span<const T> values() const {
    return {reinterpret_cast<const T*>(storage_.get()), count_as(sizeof(T))};
  }
  template <typename T>
  std::span<T> mutable_values() {
    return {reinterpret_cast<T*>(mutable_bytes().data()), count_as(sizeof(T))};
  }

  /// Throws Error if the element count differs.
  Tensor reshaped(Shape shape) const;
  /// Converts each value. Floats become integers by truncation, saturating; NaN becomes 0.
  /// Integers wrap into a narrower type.
  Tensor cast(DType type) const;

  /// Same type, shape and bytes.
  bool operator==(const Tensor& other) const;

 private:
  struct Unfilled {};

  Tensor(Unfilled tag, DType type, Shape shape);
  size_t count_as(size_t width) const;

  DType type_;
  Shape shape_;
  size_t size_in_bytes_;
  std::shared_ptr<std::byte> storage_;
};

float half_to_float(uint16_t bits);
/// Rounds to nearest, ties to even.
uint16_t float_to_half(float value);

}  // namespace systile
