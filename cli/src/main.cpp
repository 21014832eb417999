#include "commands.h"

int main(int argc, char** argv) {
  using namespace systile::cli;
  return run_command_line(argc, argv, [](CLI::App& root) {
    for (const auto add :
         {add_compile, add_estimate, add_run, add_generate, add_verify, add_inspect, add_tune, add_explore,
          add_kernel, add_export, add_rtl, add_bitstream, add_flash, add_devices, add_selftest, add_doctor}) {
      add(root);
    }
  });
}
