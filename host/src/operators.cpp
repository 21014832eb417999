#include <systile/host/operators.h>

#include <algorithm>
#include <map>

#include "call.h"

namespace systile::host {
namespace {

const std::map<std::string_view, const Row*>& rows_by_name() {
  static const auto table = [] {
    std::map<std::string_view, const Row*> rows;
    for (const auto family :
         {binary_operators, convolution_operators, generating_operators, indexing_operators,
          rearranging_operators, matrix_operators, normalization_operators, pooling_operators,
          quantization_operators, reduction_operators, resizing_operators, unary_operators}) {
      for (const Row& row : family()) {
        ensure(rows.emplace(row.signature.name, &row).second, "two host operators have one name");
      }
    }
    return rows;
  }();
  return table;
}

}  // namespace

bool Operator::has_attribute(std::string_view attribute) const {
  return std::find(attributes.begin(), attributes.end(), attribute) != attributes.end();
}

std::span<const Operator> operators() {
  static const auto sorted = [] {
    std::vector<Operator> signatures;
    for (const auto& [name, row] : rows_by_name()) signatures.push_back(row->signature);
    return signatures;
  }();
  return sorted;
}

const Row* find_row(std::string_view name) {
  const auto found = rows_by_name().find(name);
  return found == rows_by_name().end() ? nullptr : found->second;
}

const Operator* find_operator(std::string_view name) {
  const Row* row = find_row(name);
  return row == nullptr ? nullptr : &row->signature;
}

DType dtype_of_onnx(int64_t number) {
  constexpr std::pair<int64_t, DType> kNumbers[] = {
      {1, DType::Float32}, {2, DType::UInt8}, {3, DType::Int8}, {4, DType::UInt16},   {5, DType::Int16},
      {6, DType::Int32},   {7, DType::Int64}, {9, DType::Bool}, {10, DType::Float16}, {11, DType::Float64}};
  std::string names;
  for (const auto& [known, type] : kNumbers) {
    if (known == number) return type;
    names.append(names.empty() ? "" : ", ").append(name_of(type));
  }
  fail("ONNX element type {} is not supported; the types are {}", number, names);
}

}  // namespace systile::host
