#include <systile/isa/arithmetic.h>

#include <bit>
#include <cmath>

namespace systile::isa {

int64_t reciprocal_knot(bool root, bool doubled, int64_t knot) {
  const double x = (1 + static_cast<double>(knot) / 64) * (doubled ? 2 : 1);
  return std::llround(65536 / (root ? std::sqrt(x) : x));
}

Scale reciprocal_scale(int64_t sum, bool root, int64_t gain, int64_t gain_shift) {
  const auto positive = static_cast<uint64_t>(std::max<int64_t>(sum, 1));
  const int exponent = 63 - std::countl_zero(positive);
  const auto fraction = static_cast<int64_t>(positive << (63 - exponent) >> 47 & 0xffff);
  const bool doubled = root && exponent % 2 != 0;
  const int64_t left = reciprocal_knot(root, doubled, fraction >> 10);
  const int64_t right = reciprocal_knot(root, doubled, (fraction >> 10) + 1);
  const int64_t inverse = left - ((left - right) * (fraction & 1023) >> 10);
  return {inverse * gain >> 16, std::clamp<int64_t>(gain_shift + (root ? exponent / 2 : exponent), 0, 63)};
}

}  // namespace systile::isa
