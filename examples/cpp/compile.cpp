// compile MODEL ARCHITECTURE SAMPLE.npy...

#include <systile/compiler/compile.h>
#include <systile/host/tensor_io.h>
#include <systile/isa/file.h>
#include <systile/report/report.h>

#include <iostream>

int main(int argc, char** argv) try {
  systile::require(argc >= 3, "usage: compile MODEL ARCHITECTURE SAMPLE.npy...");
  systile::CompileOptions options{.architecture = systile::load_architecture(argv[2])};
  for (int i = 3; i < argc; ++i) options.calibration.push_back({systile::host::read_npy(argv[i])});
  const systile::Program program = systile::compile(argv[1], options).program;
  systile::save_program(program, "net.stp");
  systile::write_file_atomically("report.html", systile::report_html(program));
  std::cout << "about " << program.stats.cycles << " cycles\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
