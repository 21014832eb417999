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
         {attention_operators, binary_operators, convolution_operators, generating_operators,
          indexing_operators, rearranging_operators, matrix_operators, normalization_operators,
          pooling_operators, quantization_operators, reduction_operators, resizing_operators,
          sampling_operators, selection_operators, unary_operators}) {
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
  static const std::map<int64_t, std::string_view> kOthers{{0, "undefined"},
                                                           {8, "string"},
                                                           {12, "uint32"},
                                                           {13, "uint64"},
                                                           {14, "complex64"},
                                                           {15, "complex128"},
                                                           {16, "bfloat16"},
                                                           {17, "float8e4m3fn"},
                                                           {18, "float8e4m3fnuz"},
                                                           {19, "float8e5m2"},
                                                           {20, "float8e5m2fnuz"},
                                                           {21, "uint4"},
                                                           {22, "int4"},
                                                           {23, "float4e2m1"},
                                                           {24, "float8e8m0"},
                                                           {25, "uint2"},
                                                           {26, "int2"}};
  fail("ONNX element type {} is not supported; the types are {}",
       kOthers.contains(number) ? std::string(kOthers.at(number)) : std::to_string(number), names);
}

}  // namespace systile::host
