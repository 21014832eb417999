#pragma once

#include <systile/compiler/assemble.h>

#include "schedule/schedule.h"

namespace systile::schedule {

/// Runs `work`, and names the file and the layer in its errors.
template <typename Work>
void in_layer(std::string_view source, const Layer& layer, Work work) {
  try {
    work();
  } catch (const Error& error) {
    fail("{}: layer '{}' ({}): {}", source, layer.name, layer.op, error.what());
  }
}

/// Checks each operation, widens those that leave the array's columns idle, and has those with equal weights
/// share them. Throws Error, naming the layer.
void prepare_operations(Network& network, const Architecture& architecture);

/// Gives a tiling to each operation that is in no chain. Throws Error, naming the layer, if none fits.
void tile_lone_steps(const Dataflow& dataflow, const TilingChooser& choose, Schedule& schedule);

void log_schedule(const Dataflow& dataflow, const Schedule& schedule, const IrLog& log);

/// Emits the instructions, packs the constants, and estimates the result.
Program make_program(const Network& network, const Dataflow& dataflow, Schedule schedule,
                     kernels::Emitter& emitter);
inline Program make_program(const Network& network, const Dataflow& dataflow, Schedule schedule) {
  kernels::Emitter emitter(*dataflow.architecture);
  return make_program(network, dataflow, std::move(schedule), emitter);
}

/// As `assemble`. Programs from one emitter share equal constants, and the last has those of them all.
Program assemble_with(kernels::Emitter& emitter, Network network, const TilingChooser& choose,
                      const Architecture& architecture, const IrLog& log);

}  // namespace systile::schedule
