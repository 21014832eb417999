// run NET.stp DEVICE INPUT.npy OUTPUT.npy

#include <systile/driver/runner.h>
#include <systile/host/tensor_io.h>

#include <iostream>

int main(int argc, char** argv) try {
  systile::require(argc == 5, "usage: run NET.stp rtl|ref|xrt INPUT.npy OUTPUT.npy");
  const systile::Program program = systile::load_program(argv[1]);
  const auto device = systile::open_device(argv[2], program.architecture);
  systile::Runner runner(program, *device);
  const systile::RunResult result = runner.run(std::vector{systile::host::read_npy(argv[3])});
  systile::host::write_npy(argv[4], result.outputs[0]);
  if (result.report.cycles) std::cout << *result.report.cycles << " cycles\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
