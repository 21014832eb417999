// Writes the hardware's view of the instruction set to the file that its argument names.

#include <systile/isa/file.h>
#include <systile/isa/instructions.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  systile::write_file_atomically(argv[1], systile::isa::systemverilog_package());
}
