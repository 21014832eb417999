cmake_minimum_required(VERSION 3.22)
project(Systile VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "An open neural-network accelerator for FPGAs")

option(SYSTILE_BUILD_TESTS "Build the tests" ON)

include(cmake/Settings.cmake)
include(cmake/Embed.cmake)

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

add_subdirectory(isa)
add_subdirectory(host)
add_subdirectory(kernels)
add_subdirectory(driver)
add_subdirectory(compiler)
add_subdirectory(cli)

if(SYSTILE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
