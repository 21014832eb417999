// Programs of each version of the instruction set, on cores of each.

#include <systile/driver/runner.h>
#include <systile/isa/file.h>

#include "host/helpers.h"
#include "support/architectures.h"
#include "support/doubling_program.h"
#include "support/miswired.h"

namespace systile::test {
namespace {

/// The doubled numbers are the high bytes of wide ones.
Program wide_doubling_program() {
  Program program = doubling_program(int8_square());
  std::vector<uint64_t>& code = std::get<AcceleratorSegment>(program.segments[0]).code;
  std::vector<isa::Instruction> instructions = isa::decode(code);
  auto& doubling = std::get<isa::Vector>(instructions[2].action);
  doubling.wide_output = true;
  doubling.output_plane_step = kDoubled;
  doubling.weight *= 256;
  doubling.output_zero = 128;
  doubling.low = INT16_MIN;
  doubling.high = INT16_MAX;
  code = isa::encode(instructions);
  return program;
}

Tensor doubled_on(Device& device, const Program& program, const Tensor& input) {
  return Runner(program, device).run({&input, 1}).outputs.at(0);
}

TEST(Versions, AnOldCoreRunsWhatUsesNothingNewAndRefusesTheRest) {
  Miswired old(int8_square(), 1);
  EXPECT_EQ(doubled_on(old, doubling_program(int8_square()), ramp(-32, 1)), ramp(-64, 2));
  expect_error([&] { Runner(wide_doubling_program(), old); },
               "the device is too old (program: instruction set 2, device: 1); build its bitstream again");
  for (const int64_t version : {2, 3}) {
    Miswired newer(int8_square(), version);
    EXPECT_EQ(doubled_on(newer, wide_doubling_program(), ramp(-32, 1)), ramp(-64, 2));
  }
}

TEST(Versions, AWideTensorsRangeIsCheckedInStepsOfItsHighByte) {
  Program program = wide_doubling_program();
  program.range_checks = {{.tensor = "y", .layer = 0, .step = 1}};
  const auto ref = open_device("ref", program.architecture);
  expect_error([&] { doubled_on(*ref, program, ramp(64, 1)); },
               "'y' reaches 254, and its calibrated range is -128.5 to 127.5");
}

class StoredCode : public testing::TestWithParam<std::string> {
 protected:
  template <typename T>
  static std::vector<T> stored(const std::string& name) {
    const std::string bytes = read_file(SYSTILE_SOURCE_DIR "/tests/fixtures/v2/" + name, 1 << 20);
    std::vector<T> values(bytes.size() / sizeof(T));
    std::ranges::copy(std::as_bytes(std::span(bytes)), std::as_writable_bytes(std::span(values)).begin());
    return values;
  }
};

TEST_P(StoredCode, OfVersion2GivesItsStoredResult) {
  const auto code = stored<uint64_t>("code.bin");
  const auto constants = stored<std::byte>("constants.bin");
  const auto expected = stored<std::byte>("variables.bin");
  std::vector<std::byte> variables = constants;
  variables.resize(expected.size());
  ASSERT_EQ(isa::version_needed(code), 2U);
  run_code(*open_device(GetParam(), int8_square()), code, constants, variables);
  EXPECT_TRUE(variables == expected);
}

INSTANTIATE_TEST_SUITE_P(, StoredCode, testing::Values("ref", "rtl"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace systile::test
