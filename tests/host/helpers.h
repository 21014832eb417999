#pragma once

#include <gmock/gmock.h>
#include <systile/host/evaluate.h>
#include <systile/isa/error.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <numeric>
#include <optional>

namespace systile::test {

using Numbers = std::vector<double>;
using Ints = std::vector<int64_t>;
using Attributes = std::map<std::string, host::Attribute>;
using Operands = std::vector<std::optional<Tensor>>;

inline Tensor typed(DType type, const Shape& shape, const Numbers& values) {
  return Tensor::of(DType::Float64, shape, values).cast(type);
}
inline Tensor floats(const Shape& shape, const Numbers& values) {
  return typed(DType::Float32, shape, values);
}
inline Tensor floats(const Numbers& values) { return floats({std::ssize(values)}, values); }
inline Tensor ints(const Shape& shape, const Ints& values) { return Tensor::of(DType::Int64, shape, values); }
inline Tensor ints(const Ints& values) { return ints({std::ssize(values)}, values); }
inline Tensor zeros(const Shape& shape) { return {DType::Float32, shape}; }

/// 1, 2, 3, ...
inline Tensor counting(const Shape& shape) {
  Numbers values(element_count(shape));
  std::iota(values.begin(), values.end(), 1);
  return floats(shape, values);
}

inline Numbers numbers(const Tensor& tensor) {
  const Tensor wide = tensor.cast(DType::Float64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

inline void expect_close(const Tensor& actual, const Tensor& expected, double tolerance = 1e-5) {
  EXPECT_EQ(name_of(actual.type()), name_of(expected.type()));
  ASSERT_EQ(actual.shape(), expected.shape());
  EXPECT_THAT(numbers(actual),
              testing::Pointwise(testing::NanSensitiveDoubleNear(tolerance), numbers(expected)));
  EXPECT_TRUE(is_float(expected.type()) || actual == expected);
}

inline host::Node node_of(const std::string& op, const Attributes& attributes, size_t outputs = 1) {
  return {"n", op, "", {}, std::vector<std::string>(outputs, "y"), attributes};
}

inline std::vector<Tensor> run(const host::Node& node, const Operands& operands) {
  std::vector<const Tensor*> inputs;
  for (const std::optional<Tensor>& operand : operands) inputs.push_back(operand ? &*operand : nullptr);
  return host::evaluate(node, inputs);
}

inline void expect_error(const std::function<void()>& action, const std::string& message) {
  EXPECT_THAT(action, testing::ThrowsMessage<Error>(testing::HasSubstr(message)));
}

/// A new folder, with a space and an accent in its name, that is removed afterwards.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = std::filesystem::temp_directory_path() / "systile café XXXXXX";
    ensure(mkdtemp(name.data()) != nullptr, "cannot make a scratch folder");
    path_ = name;
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace systile::test
