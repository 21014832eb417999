# Compiler settings, and the helpers that give every folder the same shape.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(SYSTILE_CCACHE ccache)
if(SYSTILE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}")
  # Or it keeps nothing that uses a precompiled header. Clang's are not valid in another folder.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    list(APPEND CMAKE_CXX_COMPILER_LAUNCHER CCACHE_SLOPPINESS=pch_defines,time_macros)
  endif()
  list(APPEND CMAKE_CXX_COMPILER_LAUNCHER "${SYSTILE_CCACHE}")
endif()

# No fused multiply-add: a program's bytes must not depend on the processor that compiled it.
add_compile_options(-Wall -Wextra -ffp-contract=off)
if(SYSTILE_WERROR)
  add_compile_options(-Werror)
endif()
# GCC 13 and later warn of any reference from a function that was given a temporary, such as a key to look up.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options(-Wno-dangling-reference)
endif()

# Defines onnx_proto, which later versions of ONNX put in a namespace.
function(systile_find_onnx)
  find_package(Protobuf REQUIRED)
  find_package(ONNX REQUIRED)
  if(NOT TARGET onnx_proto)
    add_library(onnx_proto ALIAS ONNX::onnx_proto)
  endif()
endfunction()

# Parses the common headers, and any given ones, once for a target that has enough sources to gain by it.
function(systile_precompile target)
  get_target_property(sources ${target} SOURCES)
  list(LENGTH sources count)
  if(count GREATER_EQUAL 5)
    target_precompile_headers(${target} PRIVATE <fmt/format.h> <algorithm> <chrono> <cmath> <filesystem> <functional>
      <map> <memory> <numeric> <optional> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector> ${ARGN})
  endif()
endfunction()

# Defines systile_<name> from the folder's src/, with its public headers under include/.
function(systile_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(systile_${name} STATIC ${sources})
  add_library(Systile::${name} ALIAS systile_${name})
  target_compile_features(systile_${name} PUBLIC cxx_std_20)
  target_include_directories(systile_${name}
    PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
    PRIVATE src)
  systile_precompile(systile_${name})
endfunction()
