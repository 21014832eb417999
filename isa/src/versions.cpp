#include <systile/isa/versions.h>

#include <algorithm>

namespace systile::isa {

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

}  // namespace systile::isa
