#include <systile/kernels/operations.h>

namespace systile::kernels {

const View& output_of(const Operation& operation) {
  return std::visit([](const auto& op) -> const View& { return op.output; }, operation);
}

std::vector<View> inputs_of(const Operation& operation) {
  std::vector<View> views{std::visit([](const auto& op) { return op.input; }, operation)};
  const auto* matrix = std::get_if<MatrixOp>(&operation);
  if (matrix != nullptr && matrix->residual) views.push_back(matrix->residual->view);
  const auto* vector = std::get_if<VectorOp>(&operation);
  if (vector != nullptr && vector->second) views.push_back(vector->second->view);
  return views;
}

}  // namespace systile::kernels
