#pragma once

// A fixture for small programs that a test writes instruction by instruction.

#include <systile/driver/devices.h>
#include <systile/isa/arithmetic.h>
#include <systile/isa/queue.h>

#include "host/helpers.h"
#include "support/architectures.h"

namespace systile::test {

using isa::ChipMemory;
using isa::ResultMode;
using isa::TapMode;

inline constexpr int64_t kOutput = 1000;

class ByHand : public testing::TestWithParam<std::tuple<std::string, Architecture>> {
 protected:
  bool is_int8() const { return architecture_.format == NumberFormat::Int8; }

  void load(ChipMemory memory, int64_t address, const Ints& elements) {
    queue_.push(isa::Load{
        isa::DramBuffer::Constants, memory, {std::ssize(constants_), address, std::ssize(elements)}});
    constants_.insert(constants_.end(), elements.begin(), elements.end());
    constants_.resize(round_up(std::ssize(constants_), architecture_.columns));
  }
  void activations(int64_t address, const Ints& elements) {
    load(ChipMemory::Activations, address, elements);
  }

  /// Each is filled up with zeros.
  void rows(ChipMemory memory, int64_t first, std::vector<Ints> lanes) {
    for (Ints& row : lanes) {
      row.resize(round_up(std::ssize(row), architecture_.columns));
      load(memory, first++ * architecture_.columns, row);
    }
  }

  /// A value for each lane, spread over `count` rows from `first`. Returns the next row.
  int64_t lane_values(int64_t first, int count, Ints values) {
    for (int piece = 0; piece < count; ++piece) {
      rows(ChipMemory::Parameters, first + piece, {values});
      for (int64_t& value : values) value >>= architecture_.element_bits();
    }
    return first + count;
  }
  int64_t bias_and_scale(const Ints& bias = {0}, isa::Scale scale = {}, int64_t first = 0) {
    return lane_values(lane_values(first, lane_.bias_rows, bias), lane_.scale_rows,
                       Ints(architecture_.columns, scale.word()));
  }

  /// Copies the window's elements to kOutput, densely.
  isa::Vector vector_over(const isa::Window& window, TapMode taps = TapMode::Scalar) const {
    return {.taps = taps,
            .use_accumulators = taps == TapMode::None,
            .low = architecture_.element_min(),
            .high = architecture_.element_max(),
            .weight = 1,
            .output = {kOutput, window.channels, window.channels * window.columns},
            .window = window,
            .second = {}};
  }

  /// Runs the program, and returns what it left at kOutput.
  Tensor result(int64_t count) {
    queue_.push(isa::Store{{0, kOutput, count}});
    Tensor variables(architecture_.element_type(), {count});
    report_ = run_code(*device_, isa::encode(queue_.take()), ints(constants_).cast(variables.type()).bytes(),
                       variables.mutable_bytes());
    return variables;
  }
  Numbers run(int64_t count) { return numbers(result(count)); }

  Ints elements_of(const Tensor& tensor) const {
    const Tensor wide = Tensor(architecture_.element_type(),
                               {std::ssize(tensor.bytes()) / architecture_.element_bytes()}, tensor.bytes())
                            .cast(DType::Int64);
    return {wide.values<int64_t>().begin(), wide.values<int64_t>().end()};
  }

  isa::Fault fault_of(const std::vector<uint64_t>& code, const Deadline& deadline = {}) {
    std::vector<std::byte> variables(64);
    try {
      run_code(*device_, code, {}, variables, deadline);
    } catch (const DeviceFault& stopped) {
      activations(kOutput, {4, 2});
      EXPECT_EQ(run(2), (Numbers{4, 2})) << "after " << stopped.what();
      return stopped.fault();
    }
    return isa::Fault::None;
  }

  const Architecture architecture_ = std::get<1>(GetParam());
  const isa::LaneFormat lane_ = isa::lane_format(architecture_.format);
  const std::unique_ptr<Device> device_ = open_device(std::get<0>(GetParam()), architecture_);
  isa::InstructionQueue queue_{architecture_};
  Ints constants_;
  DeviceReport report_;
};

inline std::vector<uint64_t> alone(const isa::Instruction& instruction) {
  return isa::encode({&instruction, 1});
}

inline std::string name_of_device(const testing::TestParamInfo<ByHand::ParamType>& info) {
  return std::get<0>(info.param) + "_" + std::get<1>(info.param).name;
}

}  // namespace systile::test
