#pragma once

#include <systile/isa/program.h>

#include <filesystem>

namespace systile::cli {

/// One output of every sample, joined as the inputs were.
Tensor stack(const std::vector<Tensor>& tensors, bool on_new_axis);

/// Writes one .npy file for each output, or none. The files have safe, distinct names.
std::vector<std::filesystem::path> write_outputs(const std::filesystem::path& folder,
                                                 const std::vector<TensorSpec>& outputs,
                                                 const std::vector<Tensor>& tensors);

}  // namespace systile::cli
