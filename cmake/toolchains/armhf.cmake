# Debian's cross compiler for 32-bit Arm: a Zynq-7000.
set(CMAKE_SYSTEM_PROCESSOR arm)
set(triple arm-linux-gnueabihf)
# The first silences notes about GCC 7. The second keeps stat() working on large files and inode numbers.
set(CMAKE_CXX_FLAGS_INIT "-Wno-psabi -D_FILE_OFFSET_BITS=64")
include("${CMAKE_CURRENT_LIST_DIR}/debian.cmake")
