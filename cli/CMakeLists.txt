find_package(CLI11 REQUIRED)

# src/ needs only the driver. src/compiler/ holds the commands that need the compiler too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_executable(systile ${sources})
target_include_directories(systile PRIVATE src)
target_compile_definitions(systile PRIVATE SYSTILE_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and the parser alone takes twice as long to compile at -O2.
target_compile_options(systile PRIVATE -O1)
target_link_libraries(systile PRIVATE
  systile_compiler systile_kernels systile_driver CLI11::CLI11 nlohmann_json::nlohmann_json)
