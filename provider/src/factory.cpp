// The library's entry points, and the factory that makes a provider for each session.

#include <dlfcn.h>

#include "provider.h"

namespace systile::provider {
namespace {

std::string find_own_folder() {
  Dl_info library{};
  std::error_code unknown;
  if (dladdr(kProviderName, &library) == 0) return "";
  return std::filesystem::absolute(library.dli_fname, unknown).parent_path();
}

/// Found on loading, before the working folder can change.
const std::string own_folder = find_own_folder();

/// ONNX Runtime does not know FPGAs, and the tensors lie in the processor's memory, so that stands for the
/// device.
OrtStatus* list_devices(OrtEpFactory* self, const OrtHardwareDevice* const* hardware, size_t count,
                        OrtEpDevice** devices, size_t most, size_t* found) noexcept {
  *found = 0;
  return guarded([&] {
    for (size_t index = 0; index < count && *found < std::min<size_t>(most, 1); ++index) {
      if (Ort::GetApi().HardwareDevice_Type(hardware[index]) != OrtHardwareDeviceType_CPU) continue;
      Ort::ThrowOnError(Ort::GetEpApi().CreateEpDevice(self, hardware[index], nullptr, nullptr, devices));
      *found = 1;
    }
  });
}

OrtEpFactory make_factory() {
  OrtEpFactory factory{};
  factory.ort_version_supported = kOldestApi;
  factory.GetName = [](const OrtEpFactory*) noexcept -> const char* { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Systile"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return 0U; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return SYSTILE_VERSION; };
  factory.GetSupportedDevices = list_devices;
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                        size_t, const OrtSessionOptions* options, const OrtLogger* logger,
                        OrtEp** provider) noexcept {
    return guarded([&] { *provider = std::make_unique<Provider>(*options, *logger).release(); });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };

  // It has no streams, and no memory of its own.
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  factory.CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
    *transfer = nullptr;
    return nullptr;
  };
  return factory;
}

}  // namespace
}  // namespace systile::provider

extern "C" {

/// The default simulator and the XRT plugin lie beside this library. driver/src/installed.cpp asks.
const char* systile_library_folder() { return systile::provider::own_folder.c_str(); }

[[gnu::visibility("default")]] OrtStatus* CreateEpFactories(const char* /*registered_name*/,
                                                            const OrtApiBase* base,
                                                            const OrtLogger* /*logger*/,
                                                            OrtEpFactory** factories, size_t most,
                                                            size_t* count) {
  using namespace systile::provider;
  const bool is_new_enough = adopt_api(*base);
  return guarded([&] {
    systile::require(is_new_enough, "needs ONNX Runtime 1.{} or later, and this is {}", kOldestApi,
                     base->GetVersionString());
    systile::ensure(most > 0, "there is no room for a factory");
    // It outlives the registration, for a session that is still open then.
    static OrtEpFactory factory = make_factory();
    factories[0] = &factory;
    *count = 1;
  });
}

[[gnu::visibility("default")]] OrtStatus* ReleaseEpFactory(OrtEpFactory* /*factory*/) { return nullptr; }
}
