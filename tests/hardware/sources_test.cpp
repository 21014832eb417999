#include <gtest/gtest.h>
#include <systile/driver/simulator.h>

namespace systile::driver {
namespace {

/// Where an operator stands directly before a size cast, or npos.
size_t operator_before_cast(std::string_view text) {
  for (size_t cast = text.find("'("); cast != std::string_view::npos; cast = text.find("'(", cast + 1)) {
    const size_t before = text.find_last_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_", cast - 1);
    if (std::string_view("~!&|^-").find(text.at(before)) != std::string_view::npos) return before;
  }
  return std::string_view::npos;
}

/// Yosys reads ~10'(x) as (~10)'(x), without a warning, so the synthesised core would differ from the
/// simulated.
TEST(Sources, PutACastInBracketsAfterAUnaryOperator) {
  EXPECT_EQ(operator_before_cast("a - 4'(b) & ~WIDTH'(c)"), 12U);
  for (const SourceFile& file : rtl_sources()) {
    const size_t found = operator_before_cast(file.text);
    EXPECT_EQ(found, std::string_view::npos) << file.name << ": " << file.text.substr(found, 30);
  }
}

}  // namespace
}  // namespace systile::driver
