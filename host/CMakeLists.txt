find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

systile_library(host)
target_include_directories(systile_host SYSTEM PRIVATE "${STB_INCLUDE_DIR}" "${PROTOZERO_INCLUDE_DIR}")
target_link_libraries(systile_host PUBLIC Systile::isa PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)
# Linked by path, so that a program that uses the installed library need not find them itself.
foreach(name IN ITEMS stb exif webpdemux webp zip)
  string(TOUPPER ${name}_LIBRARY variable)
  find_library(${variable} ${name} REQUIRED)
  target_link_libraries(systile_host PRIVATE "${${variable}}")
endforeach()
# Unless asked, GCC vectorises no loop whose length is unknown, nor one that might trap or set errno.
target_compile_options(systile_host PRIVATE -ftree-vectorize -fno-trapping-math -fno-math-errno
  $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
