#include <systile/isa/device.h>

#include <algorithm>

namespace systile {
namespace {

std::string_view meaning_of(isa::Fault fault) {
  using enum isa::Fault;
  // clang-format off
  switch (fault) {
    case None: break;
    case IllegalInstruction: return "it met an instruction that it cannot run";
    case DramRange: return "a transfer leaves its buffer";
    case ChipRange: return "an address lies outside an on-chip memory, or is not aligned to its rows";
    case Deadlock: return "an instruction waits for tokens that cannot come";
    case SlaveError: return "the memory answered SLVERR";
    case DecodeError: return "the memory answered DECERR";
    case Aborted: return "the host stopped it";
    case BadArguments: return "a buffer's address or size is not aligned";
  }
  // clang-format on
  return "its fault code is not known";
}

std::string describe(isa::Fault fault, const EngineStatuses& engines, std::string_view detail) {
  constexpr std::array<std::string_view, 4> kStates{"idle", "stalled", "busy", "in no known state"};
  std::string text = fmt::format("the accelerator stopped with {}: {} (", name_of(fault),
                                 detail.empty() ? meaning_of(fault) : detail);
  for (size_t e = 0; e < isa::kEngines; ++e) {
    text += fmt::format("{}{}: {}, {} finished", e == 0 ? "" : "; ", isa::kEngineNames[e],
                        kStates.at(static_cast<size_t>(engines[e].state)), engines[e].finished);
  }
  return text + ")";
}

}  // namespace

Identity identity_of(const Architecture& a) {
  return {isa::kIsaVersion,        a.rows,        a.columns,          a.element_bits(), a.activation_banks,
          a.activation_bank_bytes, a.weight_rows, a.accumulator_rows, a.parameter_rows, a.port_bits};
}

void require_compatible(const Architecture& program, const Identity& device) {
  const auto check = [](bool fits, int64_t needed, std::string_view field, int64_t found) {
    require(fits,
            "the program does not fit the device (program: {} {}, device: {}); compile it for the device's "
            "architecture",
            needed, field, found);
  };
  const auto same = [&](int64_t needed, std::string_view field, int64_t found) {
    check(needed == found, needed, field, found);
  };
  const auto enough = [&](int64_t needed, std::string_view field, int64_t found) {
    check(needed <= found, needed, field, found);
  };
  require(device.isa_version >= 1, "the device is too old (instruction set {}); build its bitstream again",
          device.isa_version);
  same(program.rows, "rows", device.rows);
  same(program.columns, "columns", device.columns);
  same(program.element_bits(), "bits an element", device.element_bits);
  enough(program.activation_banks * program.activation_bank_bytes, "bytes of activation memory",
         device.activation_banks * device.activation_bank_bytes);
  enough(program.weight_rows, "weight rows", device.weight_rows);
  enough(program.accumulator_rows, "accumulator rows", device.accumulator_rows);
  enough(program.parameter_rows, "parameter rows", device.parameter_rows);
}

DeviceReport& DeviceReport::operator+=(const DeviceReport& other) {
  if (other.cycles) cycles = cycles.value_or(0) + *other.cycles;
  for (size_t e = 0; e < isa::kEngines; ++e) {
    engines[e].busy += other.engines[e].busy;
    engines[e].stalled += other.engines[e].stalled;
  }
  saturated += other.saturated;
  return *this;
}

std::string_view name_of(isa::Fault fault) {
#define SYSTILE_NAME(name, value) \
  if (fault == isa::Fault::name) return #name;
  SYSTILE_FAULTS(SYSTILE_NAME)
#undef SYSTILE_NAME
  return "an unknown fault";
}

DeviceFault::DeviceFault(isa::Fault fault, const EngineStatuses& engines, std::string_view detail)
    : Error(describe(fault, engines, detail)), fault_(fault), engines_(engines) {}

int64_t buffer_size_for(int64_t bytes) {
  require(bytes >= 0 && bytes <= kMaxBufferBytes, "cannot allocate {} bytes on the device: the limit is {}",
          bytes, kMaxBufferBytes);
  return round_up(std::max<int64_t>(bytes, 1), isa::kSizeAlignment);
}

std::unique_ptr<Buffer> upload(Device& device, std::span<const std::byte> contents) {
  std::unique_ptr<Buffer> buffer = device.allocate(std::ssize(contents));
  std::copy(contents.begin(), contents.end(), buffer->bytes().begin());
  buffer->sync_to_device(buffer->whole());
  return buffer;
}

DeviceReport run_code(Device& device, std::span<const uint64_t> code, std::span<const std::byte> constants,
                      std::span<std::byte> variables, const Deadline& deadline) {
  const auto code_buffer = upload(device, std::as_bytes(code));
  const auto constants_buffer = upload(device, constants);
  const auto variables_buffer = upload(device, variables);
  device.start({code_buffer.get(), static_cast<int64_t>(code.size_bytes()), constants_buffer.get(),
                variables_buffer.get()});
  const DeviceReport report = device.wait(deadline);
  variables_buffer->sync_from_device(variables_buffer->whole());
  std::copy_n(variables_buffer->bytes().begin(), variables.size(), variables.begin());
  return report;
}

}  // namespace systile
