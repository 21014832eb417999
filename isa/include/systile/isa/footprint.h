#pragma once

// The smallest intervals that hold all that an instruction touches, for addresses that do not wrap.

#include <systile/isa/architecture.h>
#include <systile/isa/instructions.h>
#include <systile/isa/integers.h>

namespace systile::isa {

Interval dram_footprint(const Transfer& transfer);
Interval chip_footprint(const Transfer& transfer);
/// Padding is left out.
Interval footprint(const Window& window);
/// `window` gives the counts.
Interval footprint(const Stream& stream, const Window& window);
/// The activations that it writes; of a wide output, the high bytes.
Interval output_footprint(const Vector& vector);
/// The elements of the weight memory that it writes.
Interval weight_footprint(const Vector& vector, int64_t columns);

Interval weight_rows_read(const Matrix& matrix, int64_t array_rows);
Interval parameter_rows_read(const Vector& vector, const Architecture& architecture);

/// An operand's high bytes and its low bytes, which lie far apart. A narrow one's second is empty.
using Planes = std::array<Interval, 2>;

Planes input_planes(const Matrix& matrix);
/// Both are empty for an operand that the instruction does not have.
Planes input_planes(const Vector& vector);
Planes second_planes(const Vector& vector);
Planes output_planes(const Vector& vector);

/// The channels of each pixel that an operand touches: addresses from `first` for `count`, modulo `pitch`.
/// With a pitch of 0 it may touch any address.
struct ChannelSet {
  int64_t pitch = 0;
  int64_t first = 0;
  int64_t count = 0;
};

/// For a run of `count` elements at `address`, and at multiples of each of `steps` from it.
ChannelSet channel_set(int64_t address, int64_t count, std::initializer_list<int64_t> steps);
ChannelSet channel_set(const Window& window);
ChannelSet output_channel_set(const Vector& vector);
bool may_share_channels(const ChannelSet& a, const ChannelSet& b);

/// The chance that two reads, each spread evenly over its interval of activations, want the same bank.
double bank_clash(Interval a, Interval b, int64_t bank_elements);
/// The same for reads that are shared evenly between their planes.
double planes_clash(const Planes& a, const Planes& b, int64_t bank_elements);

}  // namespace systile::isa
