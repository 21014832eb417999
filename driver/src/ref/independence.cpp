#include "independence.h"

#include <systile/isa/footprint.h>

namespace systile::ref {
namespace {

bool has_a_place_for_each(const isa::Stream& stream, const isa::Window& w) {
  const int64_t row = (w.columns - 1) * stream.column_step + w.channels;
  return (w.columns == 1 || stream.column_step >= w.channels) && (w.rows == 1 || stream.row_step >= row);
}

bool have_same_steps(const isa::Stream& a, const isa::Stream& b) {
  return a.column_step == b.column_step && a.row_step == b.row_step;
}

}  // namespace

bool has_independent_positions(const Chip& chip, const isa::Vector& v) {
  if (v.result == isa::ResultMode::None) return true;
  if (v.result != isa::ResultMode::Level && v.result != isa::ResultMode::Table) return false;
  const isa::Window& w = v.window;
  const isa::Planes outputs = isa::output_planes(v);
  // Footprints say nothing of addresses that wrap.
  const auto is_inside = [&](Interval plane) {
    return plane.begin >= 0 && plane.end <= std::ssize(chip.activations);
  };
  const auto is_left_alone = [&](const isa::Planes& planes, bool moves_as_output) {
    return std::ranges::all_of(planes, [&](Interval read) {
      return is_inside(read) && std::ranges::all_of(outputs, [&](Interval written) {
               return !read.overlaps(written) || (moves_as_output && read == written);
             });
    });
  };
  return has_a_place_for_each(v.output, w) && std::ranges::all_of(outputs, is_inside) &&
         !outputs[0].overlaps(outputs[1]) &&
         is_left_alone(isa::second_planes(v), have_same_steps(v.second, v.output)) &&
         is_left_alone(
             isa::input_planes(v),
             w.taps() == 1 && !w.padded && have_same_steps({w.address, w.column_step, w.row_step}, v.output));
}

}  // namespace systile::ref
