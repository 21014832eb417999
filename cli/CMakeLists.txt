find_package(CLI11 REQUIRED)

# src/compiler/ and src/hardware/ hold the commands that need more than the driver.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
if(SYSTILE_RUNTIME_ONLY)
  list(FILTER sources EXCLUDE REGEX "/src/(compiler|hardware)/[^/]*$|/src/main.cpp$")
  list(APPEND sources runtime/main.cpp)
  set(libraries "")
else()
  set(libraries systile_compiler systile_kernels systile_bitstreams systile_report)
endif()
add_executable(systile ${sources})
target_include_directories(systile PRIVATE src)
target_compile_definitions(systile PRIVATE SYSTILE_VERSION="${PROJECT_VERSION}")
# Nothing here is hot, and the parser alone takes twice as long to compile at -O2.
target_compile_options(systile PRIVATE -O1)
systile_precompile(systile <nlohmann/json.hpp>)
target_link_libraries(systile PRIVATE ${libraries} systile_session CLI11::CLI11 nlohmann_json::nlohmann_json)
install(TARGETS systile)
