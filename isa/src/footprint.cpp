#include <systile/isa/arithmetic.h>
#include <systile/isa/footprint.h>

#include <algorithm>
#include <numeric>

namespace systile::isa {
namespace {

/// What `interval` covers as it moves by `step` to `count` places.
Interval swept(Interval interval, int64_t count, int64_t step) {
  (step < 0 ? interval.begin : interval.end) += (count - 1) * step;
  return interval;
}

Interval clipped(Interval interval, int64_t begin, int64_t end) {
  return {std::max(interval.begin, begin), std::min(interval.end, end)};
}

/// The offsets of the window's rows. Padding can be left out only if they are a whole multiple of y.
Interval row_offsets(const Window& w) {
  const Interval all = swept(swept(Interval::sized(0, 1), w.rows, w.row_step), w.taps_y, w.tap_y_step);
  if (!w.padded) return all;
  const Interval ys = clipped(swept(swept(Interval::sized(0, 1), w.rows, w.stride_y), w.taps_y, w.dilation_y),
                              -w.y, w.height - w.y);
  if (ys.empty()) return {};
  const int64_t pitch = w.stride_y != 0     ? w.row_step / w.stride_y
                        : w.dilation_y != 0 ? w.tap_y_step / w.dilation_y
                                            : 0;
  const bool linear = pitch > 0 && w.row_step == pitch * w.stride_y &&
                      (w.taps_y == 1 || w.tap_y_step == pitch * w.dilation_y);
  return linear ? Interval{ys.begin * pitch, (ys.end - 1) * pitch + 1} : all;
}

Planes planes_of(Interval high, bool wide, int64_t plane_step) {
  return {high, wide && !high.empty() ? Interval::sized(high.begin + plane_step, high.size()) : Interval{}};
}

}  // namespace

Interval dram_footprint(const Transfer& t) {
  return swept(swept(Interval::sized(t.dram_offset, t.length), t.rows, t.dram_row_step), t.planes,
               t.dram_plane_step);
}

Interval chip_footprint(const Transfer& t) {
  return swept(swept(Interval::sized(t.chip_address, t.length), t.rows, t.chip_row_step), t.planes,
               t.chip_plane_step);
}

Interval footprint(const Window& w) {
  Interval xs =
      swept(swept(Interval::sized(0, w.channels), w.columns, w.column_step), w.taps_x, w.tap_x_step);
  if (w.padded) xs = clipped(xs, -w.x, w.width - w.x);
  const Interval rows = row_offsets(w);
  if (xs.empty() || rows.empty()) return {};
  return {w.address + rows.begin + xs.begin, w.address + rows.end - 1 + xs.end};
}

Interval footprint(const Stream& s, const Window& w) {
  return swept(swept(Interval::sized(s.address, w.channels), w.columns, s.column_step), w.rows, s.row_step);
}

Interval output_footprint(const Vector& v) {
  if (v.result == ResultMode::None || v.result == ResultMode::Weights) return {};
  if (v.result != ResultMode::Transpose) return footprint(v.output, v.window);
  Window runs = v.window;
  runs.channels = v.window.taps_x;
  return swept(footprint(v.output, runs), v.window.channels, v.transpose_step);
}

Interval weight_footprint(const Vector& v, int64_t columns) {
  if (v.result != ResultMode::Weights) return {};
  Window whole_rows = v.window;
  whole_rows.channels = round_up(v.window.channels, columns);
  return footprint(v.output, whole_rows);
}

Interval weight_rows_read(const Matrix& m, int64_t array_rows) {
  const int64_t rows = m.groups * m.window.taps() * m.window.channels;
  return Interval::sized(m.weight_row, m.packed ? packed_rows(rows, array_rows) : rows);
}

Interval parameter_rows_read(const Vector& v, const Architecture& a) {
  const int64_t groups = v.shares_parameters ? 1 : ceil_div(v.window.channels, a.columns);
  return Interval::sized(v.parameter_row, groups * group_rows(a.format, v.taps, v.window.taps()));
}

Planes input_planes(const Matrix& m) { return planes_of(footprint(m.window), m.wide, m.plane_step); }

Planes input_planes(const Vector& v) {
  if (v.taps == TapMode::None) return {};
  return planes_of(footprint(v.window), v.wide_input, v.input_plane_step);
}

Planes second_planes(const Vector& v) {
  if (!v.use_second) return {};
  return planes_of(footprint(v.second, v.window), v.wide_second, v.second_plane_step);
}

Planes output_planes(const Vector& v) {
  return planes_of(output_footprint(v), v.wide_output, v.output_plane_step);
}

ChannelSet channel_set(int64_t address, int64_t count, std::initializer_list<int64_t> steps) {
  return {std::accumulate(steps.begin(), steps.end(), int64_t{0}, std::gcd<int64_t, int64_t>), address,
          count};
}

ChannelSet channel_set(const Window& w) {
  return channel_set(w.address, w.channels, {w.column_step, w.row_step, w.tap_x_step, w.tap_y_step});
}

ChannelSet output_channel_set(const Vector& v) {
  if (v.result == ResultMode::Transpose) return {};
  return channel_set(v.output.address, v.window.channels, {v.output.column_step, v.output.row_step});
}

bool may_share_channels(const ChannelSet& a, const ChannelSet& b) {
  if (a.pitch == 0 || b.pitch == 0) return true;
  const int64_t pitch = std::gcd(a.pitch, b.pitch);
  const int64_t first = ((b.first - a.first) % pitch + pitch) % pitch;
  return first < a.count || first + b.count > pitch;
}

double bank_clash(Interval a, Interval b, int64_t bank_elements) {
  if (a.empty() || b.empty()) return 0;
  int64_t pairs = 0;
  const int64_t first = std::max<int64_t>({a.begin, b.begin, 0}) / bank_elements * bank_elements;
  for (int64_t bank = first; bank < std::min(a.end, b.end); bank += bank_elements) {
    pairs += clipped(a, bank, bank + bank_elements).size() * clipped(b, bank, bank + bank_elements).size();
  }
  return static_cast<double>(pairs) / static_cast<double>(a.size() * b.size());
}

double planes_clash(const Planes& a, const Planes& b, int64_t bank_elements) {
  double sum = 0;
  for (const Interval one : a) {
    for (const Interval other : b) sum += bank_clash(one, other, bank_elements);
  }
  return sum / ((a[1].empty() ? 1 : 2) * (b[1].empty() ? 1 : 2));
}

}  // namespace systile::isa
