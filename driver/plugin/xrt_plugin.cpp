// The only file that calls XRT.

#include <dlfcn.h>
#include <xrt/xrt_bo.h>
#include <xrt/xrt_device.h>
#if __has_include(<xrt/experimental/xrt_ip.h>)
#include <xrt/experimental/xrt_ip.h>
#else
#include <experimental/xrt_ip.h>
#endif

#include <cstdlib>
#include <optional>

#include "xrt_api.h"

namespace systile::xrt_api {
namespace {

/// XRT looks for its back end under XILINX_XRT, which Debian's layout cannot satisfy, unless one is loaded.
void load_back_end() {
  if (std::getenv("XILINX_XRT") == nullptr) dlopen("libxrt_core.so.2", RTLD_NOW | RTLD_GLOBAL);
}

class XrtMemory : public Memory {
 public:
  explicit XrtMemory(xrt::bo buffer) : buffer_(std::move(buffer)) {}

  std::byte* host_copy() override { return buffer_.map<std::byte*>(); }
  uint64_t address() const override { return buffer_.address(); }
  void sync(bool to_device, size_t offset, size_t size) override {
    buffer_.sync(to_device ? XCL_BO_SYNC_BO_TO_DEVICE : XCL_BO_SYNC_BO_FROM_DEVICE, size, offset);
  }

 private:
  xrt::bo buffer_;
};

class XrtBoard : public Board {
 public:
  explicit XrtBoard(unsigned index) : device_(index) {}

  std::string name() const override {
    try {
      return device_.get_info<xrt::info::device::name>();
    } catch (const std::exception&) {
      return "";
    }
  }
  std::string loaded_uuid() const override {
    const xrt::uuid uuid = device_.get_xclbin_uuid();
    return {reinterpret_cast<const char*>(uuid.get()), sizeof(xuid_t)};
  }
  void load(const std::string& xclbin) override {
    uuid_ = device_.load_xclbin(reinterpret_cast<const axlf*>(xclbin.data()));
  }
  void open_core(const std::string& name) override { core_.emplace(device_, uuid_, name); }
  uint32_t read(uint32_t offset) override { return core_.value().read_register(offset); }
  void write(uint32_t offset, uint32_t value) override { core_.value().write_register(offset, value); }
  std::unique_ptr<Memory> allocate(size_t bytes, int32_t bank, bool cacheable) override {
    const auto flags = cacheable ? xrt::bo::flags::cacheable : xrt::bo::flags::normal;
    return std::make_unique<XrtMemory>(xrt::bo(device_, bytes, flags, static_cast<xrt::memory_group>(bank)));
  }

 private:
  xrt::device device_;
  xrt::uuid uuid_;
  std::optional<xrt::ip> core_;
};

}  // namespace
}  // namespace systile::xrt_api

systile::xrt_api::Board* systile_xrt_open_1(unsigned index) {
  systile::xrt_api::load_back_end();
  return new systile::xrt_api::XrtBoard(index);
}
