#include "functions.h"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

namespace systile::host {
namespace {

/// Eigen takes what does not fill a vector to the C library, whose results differ. So all go in whole blocks.
constexpr int kBlock = 16;
using Block = Eigen::Array<float, kBlock, 1>;

template <typename Function>
[[gnu::flatten]] void apply(std::span<float> values, Function function) {
  for (; values.size() >= kBlock; values = values.subspan(kBlock)) {
    Eigen::Map<Block> block(values.data());
    block = function(Block(block));
  }
  if (values.empty()) return;
  Block rest = Block::Zero();
  std::ranges::copy(values, rest.data());
  rest = function(rest);
  std::copy_n(rest.data(), values.size(), values.data());
}

}  // namespace

void apply_exp(std::span<float> values) {
  apply(values, [](const Block& block) -> Block { return block.exp(); });
}

void apply_exp(std::span<double> values) {
  for (double& value : values) value = std::exp(value);
}

void apply_erf(std::span<float> values) {
  apply(values, [](const Block& block) -> Block { return block.erf(); });
}

void apply_tanh(std::span<float> values) {
  apply(values, [](const Block& block) -> Block { return block.tanh(); });
}

}  // namespace systile::host
