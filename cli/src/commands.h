#pragma once

// One file implements each. The runtime-only build leaves out those under compiler/ and hardware/.

#include "command.h"

namespace systile::cli {

void add_run(CLI::App& root);
void add_inspect(CLI::App& root);
void add_flash(CLI::App& root);
void add_devices(CLI::App& root);
void add_selftest(CLI::App& root);
void add_doctor(CLI::App& root);

void add_compile(CLI::App& root);
void add_estimate(CLI::App& root);
void add_generate(CLI::App& root);
void add_verify(CLI::App& root);
void add_tune(CLI::App& root);
void add_explore(CLI::App& root);
void add_kernel(CLI::App& root);
void add_export(CLI::App& root);
void add_rtl(CLI::App& root);
void add_bitstream(CLI::App& root);

}  // namespace systile::cli
