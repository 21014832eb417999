find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(systile_python NB_SUPPRESS_WARNINGS src/runtime.cpp src/session.cpp)
target_compile_definitions(systile_python PRIVATE SYSTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(systile_python PRIVATE Systile::session)
# Systile's own symbols stay inside, where they cannot clash with another module's.
target_link_options(systile_python PRIVATE LINKER:--exclude-libs,ALL)
if(NOT SYSTILE_RUNTIME_ONLY)
  target_sources(systile_python PRIVATE src/compiler.cpp src/generator.cpp src/kernels.cpp src/studies.cpp)
  target_compile_definitions(systile_python PRIVATE SYSTILE_HAS_COMPILER)
  target_link_libraries(systile_python PRIVATE Systile::report)
endif()

# The build folder's python/ can go on PYTHONPATH: it holds the package as a wheel lays it out.
set(package "${CMAKE_CURRENT_BINARY_DIR}/systile")
set_target_properties(systile_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY "${package}")
file(MAKE_DIRECTORY "${package}")
file(GLOB modules CONFIGURE_DEPENDS systile/*.py systile/*.pyi systile/py.typed)
foreach(path IN LISTS modules ITEMS "${PROJECT_BINARY_DIR}/bin" "${PROJECT_BINARY_DIR}/lib")
  get_filename_component(name "${path}" NAME)
  file(CREATE_LINK "${path}" "${package}/${name}" SYMBOLIC)
endforeach()

if(SKBUILD)
  include(../cmake/InstallWheel.cmake)
endif()
