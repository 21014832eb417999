#pragma once

// The smallest intervals that hold all that an instruction touches, for addresses that do not wrap.

#include <systile/isa/instructions.h>
#include <systile/isa/integers.h>

namespace systile::isa {

Interval dram_footprint(const Transfer& transfer);
Interval chip_footprint(const Transfer& transfer);
/// Padding is left out.
Interval footprint(const Window& window);
/// `window` gives the counts.
Interval footprint(const Stream& stream, const Window& window);
Interval output_footprint(const Vector& vector);

/// The chance that two reads, each spread evenly over its interval of activations, want the same bank.
double bank_clash(Interval a, Interval b, int64_t bank_elements);

}  // namespace systile::isa
