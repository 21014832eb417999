#include "device.h"

#include <systile/driver/boards.h>
#include <systile/isa/spelling.h>

#include <algorithm>

#include "console.h"

namespace systile::cli {
namespace {

DeviceOptions device_options() {
  DeviceOptions options;
  options.notice = report_note;
  return options;
}

}  // namespace

void DeviceArgument::check() const {
  const std::vector<std::string> kinds{"rtl", "ref", "xrt"};
  require_usage(board_index(name).has_value() || std::find(kinds.begin(), kinds.end(), name) != kinds.end(),
                "'{}' is not a device; {}", name, suggest(name, kinds));
}

std::unique_ptr<Device> DeviceArgument::open(const Architecture& architecture) const {
  return open_device(name, architecture, device_options());
}

void DeviceArgument::run(const Program& program, const std::vector<std::vector<Tensor>>& samples,
                         const SampleSink& sink) const {
  int64_t done = 0;
  run_samples(
      program, name, device_options(), std::ssize(samples), [&](int64_t sample) { return samples[sample]; },
      [&](int64_t sample, RunResult result) {
        sink(sample, std::move(result));
        show_progress("running", ++done, std::ssize(samples));
      });
}

}  // namespace systile::cli
