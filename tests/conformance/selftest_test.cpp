#include <gtest/gtest.h>
#include <systile/driver/devices.h>
#include <systile/driver/selftest.h>

#include "support/architectures.h"

namespace systile::test {
namespace {

/// `ref`, but with every instruction changed on its way in.
class Miswired : public Device {
 public:
  Miswired(const Architecture& architecture, std::function<void(isa::Action&)> change)
      : ref_(open_device("ref", architecture, {.ref = {.check_races = false}})), change_(std::move(change)) {}

  std::string name() const override { return "miswired"; }
  const Identity& identity() const override { return ref_->identity(); }
  std::unique_ptr<Buffer> allocate(int64_t bytes) override { return ref_->allocate(bytes); }
  DeviceReport wait(const Deadline& deadline) override { return ref_->wait(deadline); }
  void start(const Launch& launch) override {
    auto program = isa::decode({reinterpret_cast<const uint64_t*>(launch.code->bytes().data()),
                                static_cast<size_t>(launch.code_bytes / 8)});
    for (isa::Instruction& instruction : program) change_(instruction.action);
    const std::vector<uint64_t> code = isa::encode(program);
    code_ = upload(*ref_, std::as_bytes(std::span(code)));
    ref_->start({code_.get(), 8 * std::ssize(code), launch.constants, launch.variables});
  }

 private:
  std::unique_ptr<Device> ref_;
  std::function<void(isa::Action&)> change_;
  std::unique_ptr<Buffer> code_;
};

template <typename Action>
std::string failures(const Architecture& architecture, const std::function<void(Action&)>& change) {
  Miswired device(architecture, [&](isa::Action& action) {
    if (auto* chosen = std::get_if<Action>(&action)) change(*chosen);
  });
  std::string names;
  for (const SelfTestCheck& check : check_device(device))
    names += check.failure.empty() ? "" : check.name + ";";
  return names;
}

TEST(SelfTest, ItsProgramsAreLegalOnEveryPresetAndAtTheLimits) {
  std::vector<Architecture> architectures = small_architectures();
  for (const std::string& preset : preset_names()) architectures.push_back(load_architecture(preset));
  for (const NumberFormat format : {NumberFormat::Int8, NumberFormat::Int16}) {
    for (const int64_t side : {4, 64}) {
      Architecture least = small_architecture("least", side, side, format, 25, 64, 1);
      least.activation_bank_bytes = 1024 * least.element_bytes();
      least.weight_rows = 256;
      least.accumulator_rows = 16;
      architectures.push_back(least);
    }
  }
  for (const Architecture& architecture : architectures) {
    for (const SelfTestCheck& check : check_device(*open_device("ref", architecture)))
      EXPECT_EQ(check.failure, "") << architecture.name << ": " << check.name;
  }
}

TEST(SelfTest, EachCheckFindsAFaultInItsOwnPart) {
  using isa::ResultMode, isa::TapMode, isa::Vector;
  for (const Architecture& a : {int8_square(), int16_square()}) {
    EXPECT_EQ(failures<isa::Load>(
                  a, [](auto& load) { load.transfer.length -= load.transfer.length > 8000 ? 8 : 0; }),
              "activation memory;");
    EXPECT_EQ(failures<isa::Load>(a, [](auto& load) { load.transfer.dram_plane_step += 1; }),
              "strided transfers;");
    EXPECT_EQ(failures<isa::Matrix>(a, [](auto& matrix) { matrix.weight_row %= 256; }), "matrix products;");
    EXPECT_EQ(failures<isa::Table>(a, [](auto& table) { table.first_entry = 1; }), "lookup table;");
    EXPECT_EQ(failures<Vector>(a, [](Vector& v) { v.window.padded = false; }), "windows;");
    for (const TapMode mode : {TapMode::Max, TapMode::Lane, TapMode::Depthwise, TapMode::Product}) {
      EXPECT_EQ(failures<Vector>(a, [&](Vector& v) { v.window.tap_y_step += v.taps == mode ? 1 : 0; }),
                "windows;");
    }
    for (const ResultMode mode : {ResultMode::FloorFloat, ResultMode::FloorHalf, ResultMode::Transpose}) {
      EXPECT_EQ(
          failures<Vector>(a, [&](Vector& v) { v.result = v.result == mode ? ResultMode::Level : v.result; }),
          "floor and transpose;");
    }
  }
}

}  // namespace
}  // namespace systile::test
