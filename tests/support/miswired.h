#pragma once

#include <systile/driver/devices.h>

#include <functional>

namespace systile::test {

/// `ref`, but it claims this version of the instruction set, and every instruction is changed on its way in.
class Miswired : public Device {
 public:
  Miswired(
      const Architecture& architecture, int64_t version,
      std::function<void(isa::Action&)> change = [](isa::Action&) {})
      : ref_(open_device("ref", architecture, {.ref = {.check_races = false}})),
        identity_(ref_->identity()),
        change_(std::move(change)) {
    identity_.isa_version = version;
  }

  std::string name() const override { return "miswired"; }
  const Identity& identity() const override { return identity_; }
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
  Identity identity_;
  std::function<void(isa::Action&)> change_;
  std::unique_ptr<Buffer> code_;
};

}  // namespace systile::test
