// The build runs this, so that the first run on the default preset does not wait for Verilator.

#include <systile/driver/simulator.h>

int main(int argc, char** argv) {
  try {
    systile::require(argc == 2, "usage: install_simulator FOLDER");
    systile::driver::install_simulator(systile::load_architecture(std::string(systile::kDefaultPreset)),
                                       argv[1]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
