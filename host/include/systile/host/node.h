#pragma once

#include <systile/isa/tensor.h>

#include <map>
#include <string>
#include <variant>
#include <vector>

namespace systile::host {

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>, std::vector<float>, Tensor>;

/// One operator, with ONNX's meaning at the newest opset: importers rewrite older forms.
struct Node {
  std::string name;
  std::string op;
  /// The operator as the model's file spells it, for messages and reports.
  std::string source_op;
  /// Value names. An optional input that is left out is "".
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;

  /// The attribute, or `fallback` if it is absent. Throws Error if it has another type.
  int64_t integer(const std::string& key, int64_t fallback) const;
  float real(const std::string& key, float fallback) const;
  std::string text(const std::string& key, const std::string& fallback) const;
  std::vector<int64_t> integers(const std::string& key, const std::vector<int64_t>& fallback = {}) const;
};

/// "node 'conv1' (Conv)": how every message about a node begins.
std::string describe(const Node& node);

}  // namespace systile::host
