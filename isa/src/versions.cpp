#include <systile/isa/device.h>
#include <systile/isa/program.h>
#include <systile/isa/versions.h>

#include <algorithm>

namespace systile {
namespace isa {

bool has_version_2_modes(const Vector& v) {
  return v.taps == TapMode::Square || v.result == ResultMode::None || v.result == ResultMode::Weights ||
         v.wide_input || v.wide_second || v.wide_output || v.shares_parameters || v.counts_far ||
         v.reduces != Reduction::None || v.uses_offset != OffsetUse::None || v.uses_scale;
}

uint32_t version_needed(const Action& action) {
  if (const auto* m = std::get_if<Matrix>(&action)) return m->wide || m->packed || m->plane_step != 0 ? 2 : 1;
  const auto* v = std::get_if<Vector>(&action);
  if (v == nullptr) return 1;
  const int64_t numbers = v->statistic_row | v->table_shift | v->gain | v->gain_shift | v->output_plane_step |
                          v->input_plane_step | v->second_plane_step;
  return has_version_2_modes(*v) || v->keeps != Statistic::Offset || numbers != 0 ? 2 : 1;
}

uint32_t version_needed(std::span<const uint64_t> code) {
  uint32_t version = 1;
  for (const Instruction& instruction : decode(code))
    version = std::max(version, version_needed(instruction.action));
  return version;
}

uint32_t version_needed(const Program& program) {
  uint32_t version = 1;
  for (const Segment& segment : program.segments) {
    if (const auto* accelerated = std::get_if<AcceleratorSegment>(&segment))
      version = std::max(version, version_needed(accelerated->code));
  }
  return version;
}

}  // namespace isa

void require_compatible(const Program& program, const Identity& device) {
  require_compatible(program.architecture, device);
  if (device.isa_version >= isa::kIsaVersion) return;
  const uint32_t needed = isa::version_needed(program);
  require(device.isa_version >= needed,
          "the device is too old (program: instruction set {}, device: {}); build its bitstream again",
          needed, device.isa_version);
}

bool is_built_from(const Architecture& architecture, const Identity& device) {
  Identity expected = identity_of(architecture);
  expected.isa_version = device.isa_version;
  return device == expected;
}

}  // namespace systile
