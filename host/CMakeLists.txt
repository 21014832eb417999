find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)

systile_library(host)
target_include_directories(systile_host SYSTEM PRIVATE "${STB_INCLUDE_DIR}")
target_link_libraries(systile_host PUBLIC Systile::isa PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> "${STB_LIBRARY}")
# Unless asked, GCC vectorises no loop whose length is unknown.
target_compile_options(systile_host PRIVATE -ftree-vectorize)
