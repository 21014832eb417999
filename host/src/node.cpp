#include <systile/host/node.h>
#include <systile/isa/error.h>

namespace systile::host {
namespace {

template <typename T>
T attribute_or(const Node& node, const std::string& key, const T& fallback, std::string_view kind) {
  const auto found = node.attributes.find(key);
  if (found == node.attributes.end()) return fallback;
  const T* value = std::get_if<T>(&found->second);
  if (value == nullptr) fail("{}: the attribute '{}' must be {}", describe(node), key, kind);
  return *value;
}

}  // namespace

int64_t Node::integer(const std::string& key, int64_t fallback) const {
  return attribute_or(*this, key, fallback, "an integer");
}

float Node::real(const std::string& key, float fallback) const {
  return attribute_or(*this, key, fallback, "a float");
}

std::string Node::text(const std::string& key, const std::string& fallback) const {
  return attribute_or(*this, key, fallback, "a string");
}

std::vector<int64_t> Node::integers(const std::string& key, const std::vector<int64_t>& fallback) const {
  return attribute_or(*this, key, fallback, "a list of integers");
}

std::string describe(const Node& node) {
  return fmt::format("node '{}' ({})", node.name, node.source_op.empty() ? node.op : node.source_op);
}

}  // namespace systile::host
