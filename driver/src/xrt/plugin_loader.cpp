#include "plugin_loader.h"

#include <dlfcn.h>
#include <systile/isa/error.h>

#include "installed.h"

namespace systile::driver {
namespace {

using Open = decltype(&systile_xrt_open_1);

constexpr std::string_view kPlugin = "libsystile_xrt.so";
constexpr std::string_view kGetXrt =
    "install XRT (Debian's libxrt-dev, or AMD's package and then 'source /opt/xilinx/xrt/setup.sh')";

/// The library is never unloaded: XRT keeps threads and state until the process ends.
Open load_plugin() {
  const std::optional<std::filesystem::path> file = find_installed(kPlugin);
  require(file.has_value(),
          "this Systile was built without XRT (it has no lib/systile/{}); {} and build it again, or use the "
          "device rtl or ref",
          kPlugin, kGetXrt);
  void* library = dlopen(file->c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail("cannot load XRT: {}; {}", dlerror(), kGetXrt);
  void* entry = dlsym(library, "systile_xrt_open_1");
  require(entry != nullptr, "{}: belongs to another version of Systile; install Systile again",
          file->string());
  return reinterpret_cast<Open>(entry);
}

Open plugin() {
  static const Open open = load_plugin();
  return open;
}

}  // namespace

void require_xrt() { plugin(); }

std::shared_ptr<xrt_api::Board> open_xrt_board(unsigned index) {
  const Open open = plugin();
  try {
    return std::shared_ptr<xrt_api::Board>(open(index));
  } catch (const std::exception& error) {
    const std::string_view reason = error.what();
    if (reason.find("XILINX_XRT") != reason.npos || reason.find("No such library") != reason.npos) {
      fail(
          "XRT cannot find its own libraries ({}); with AMD's package, 'source /opt/xilinx/xrt/setup.sh', "
          "and with "
          "Debian's, unset XILINX_XRT",
          reason);
    }
    fail(
        "there is no board xrt:{} (XRT says: {}); an Alveo needs XRT's kernel driver and its shell, a Zynq "
        "appears "
        "after 'systile flash', and both need access to /dev/dri; with no board, use the device rtl or ref",
        index, reason);
  }
}

}  // namespace systile::driver
