#pragma once

// One file implements each. Those under compiler/ need the compiler; the others only the driver.

#include "command.h"

namespace systile::cli {

void add_run(const Command& root);
void add_inspect(const Command& root);

void add_compile(const Command& root);
void add_estimate(const Command& root);
void add_verify(const Command& root);
void add_tune(const Command& root);
void add_explore(const Command& root);
void add_kernel(const Command& root);

}  // namespace systile::cli
