// The cycles that the vector engine spends on the modes of version 2.

#include <gtest/gtest.h>
#include <systile/isa/pace.h>

#include "support/architectures.h"

namespace systile::test {
namespace {

using isa::ResultMode;
using isa::TapMode;

/// Over ten positions, less the set-up.
int64_t steps(isa::Vector v) {
  v.window.columns = 10;
  return isa::group_pace(v, int8_square()).cycles - 8;
}

TEST(Pace, EachPlaneTakesAStep) {
  isa::Vector v{.taps = TapMode::Scalar, .output = {}, .window = {}, .second = {}, .wide_output = true};
  EXPECT_EQ(steps(v), 20);
  v.wide_input = true;
  EXPECT_EQ(steps(v), 20);
  v.result = ResultMode::Table;
  EXPECT_EQ(steps(v), 30);
  v.use_second = v.wide_second = true;
  EXPECT_EQ(steps(v), 50);
  v.taps = TapMode::Product;
  EXPECT_EQ(steps(v), 2 + 30);
}

TEST(Pace, AModeOfVersion2NeverSlides) {
  isa::Vector v{.taps = TapMode::Max,
                .output = {},
                .window = {.column_step = 8, .taps_x = 3, .tap_x_step = 8},
                .second = {},
                .gain = 1};
  EXPECT_EQ(steps(v), 12);
  v.counts_far = true;
  EXPECT_EQ(steps(v), 30);
}

}  // namespace
}  // namespace systile::test
