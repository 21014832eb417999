#pragma once

#include <systile/isa/tensor.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace systile::host {

inline constexpr int64_t kMaxTensorFileBytes = int64_t{1} << 31;

/// Reads a NumPy .npy file or, if its name ends in .pb, an ONNX TensorProto. Throws Error, naming the file.
Tensor read_tensor(const std::filesystem::path& path);

/// Formats 1 to 3, in either byte order, and in C or Fortran order. The element type is kept.
Tensor read_npy(const std::filesystem::path& path);
/// Replaces the file atomically.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

/// The same, in memory. `source` is what errors call the bytes.
Tensor parse_npy(std::string_view bytes, std::string_view source);
std::string format_npy(const Tensor& tensor);
Tensor parse_onnx_tensor(std::string_view bytes, std::string_view source);

}  // namespace systile::host
