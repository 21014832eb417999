cmake_minimum_required(VERSION 3.22)
project(Systile VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "An open neural-network accelerator for FPGAs")

option(SYSTILE_BUILD_TESTS "Build the tests" ON)
option(SYSTILE_RUNTIME_ONLY "Build only what runs programs on a board: no compiler, simulator or tests" OFF)
option(SYSTILE_PYTHON "Build the Python module, which needs nanobind" OFF)

set(SYSTILE_SANITIZE "" CACHE STRING "Build with Clang's sanitizers: address or thread")

include(cmake/Settings.cmake)
include(cmake/Embed.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(isa)
add_subdirectory(host)
add_subdirectory(driver)
if(NOT SYSTILE_RUNTIME_ONLY)
  add_subdirectory(kernels)
  add_subdirectory(compiler)
  add_subdirectory(report)
  add_subdirectory(bitstreams)
endif()
add_subdirectory(cli)
if(SYSTILE_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)

if(SYSTILE_BUILD_TESTS AND NOT SYSTILE_RUNTIME_ONLY)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()

if(SYSTILE_SANITIZE)
  include(cmake/Sanitizers.cmake)
endif()
