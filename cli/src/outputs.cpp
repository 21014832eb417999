#include "outputs.h"

#include <systile/host/tensor_io.h>
#include <systile/isa/error.h>
#include <systile/isa/spelling.h>

#include <algorithm>
#include <set>

namespace systile::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t kLongestStem = 100;

/// Only letters, digits and . _ -, so that a name from a model can neither leave the folder nor hide.
std::string safe_stem(const std::string& name) {
  std::string stem = name.substr(0, kLongestStem);
  std::replace_if(
      stem.begin(), stem.end(), [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '-'; },
      '_');
  stem.erase(0, stem.find_first_not_of("._-"));
  return stem.empty() ? "output" : stem;
}

}  // namespace

Tensor stack(const std::vector<Tensor>& tensors, bool on_new_axis) {
  const Tensor& first = tensors.front();
  if (tensors.size() == 1 && !on_new_axis) return first;
  Shape shape = first.shape();
  if (on_new_axis || shape.empty()) shape.insert(shape.begin(), 1);
  shape[0] *= std::ssize(tensors);
  Tensor all(first.type(), shape);
  auto next = all.mutable_bytes().begin();
  for (const Tensor& tensor : tensors) next = std::copy(tensor.bytes().begin(), tensor.bytes().end(), next);
  return all;
}

std::vector<fs::path> write_outputs(const fs::path& folder, const std::vector<TensorSpec>& outputs,
                                    const std::vector<Tensor>& tensors) {
  std::error_code error;
  fs::create_directories(folder, error);
  require(!error, "{}: cannot make the folder: {}", folder.string(), error.message());
  // Some file systems ignore case.
  std::set<std::string> taken;
  std::vector<fs::path> files;
  try {
    for (size_t index = 0; index < outputs.size(); ++index) {
      const std::string stem = safe_stem(outputs[index].name);
      std::string name = stem + ".npy";
      for (int copy = 2; !taken.insert(lower_case(name)).second; ++copy)
        name = fmt::format("{}_{}.npy", stem, copy);
      host::write_npy(folder / name, tensors[index]);
      files.push_back(folder / name);
    }
  } catch (const Error&) {
    for (const fs::path& file : files) fs::remove(file, error);
    throw;
  }
  return files;
}

}  // namespace systile::cli
