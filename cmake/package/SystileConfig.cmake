# find_package(Systile [COMPONENTS runtime compiler]); docs/cpp.md is its manual.
#   runtime    Systile::runtime
#   compiler   Systile::compiler and Systile::report, which need protobuf and ONNX too
# With no component named, the compiler is there if it and its libraries are installed.
include(CMakeFindDependencyMacro)
find_dependency(fmt)
find_dependency(Threads)
find_dependency(ZLIB)

if(NOT TARGET Systile::runtime)
  include("${CMAKE_CURRENT_LIST_DIR}/Systile-runtime.cmake")
  get_filename_component(Systile_LIBRARY_FOLDER "${CMAKE_CURRENT_LIST_DIR}/../../systile" ABSOLUTE)
  configure_file("${CMAKE_CURRENT_LIST_DIR}/library_folder.cpp.in" systile_library_folder.cpp @ONLY)
  set_property(TARGET Systile::driver APPEND PROPERTY
    INTERFACE_SOURCES "${CMAKE_CURRENT_BINARY_DIR}/systile_library_folder.cpp")
endif()

set(Systile_PROVIDER_LIBRARY "${CMAKE_CURRENT_LIST_DIR}/../../systile/libsystile_provider.so")
get_filename_component(Systile_PROVIDER_LIBRARY "${Systile_PROVIDER_LIBRARY}" ABSOLUTE)
if(NOT EXISTS "${Systile_PROVIDER_LIBRARY}")
  set(Systile_PROVIDER_LIBRARY Systile_PROVIDER_LIBRARY-NOTFOUND)
endif()

# Systile's other libraries are linked by their paths.
foreach(_systile_target IN ITEMS Systile::base Systile::isa Systile::host)
  get_target_property(_systile_libraries ${_systile_target} INTERFACE_LINK_LIBRARIES)
  foreach(_systile_library IN LISTS _systile_libraries)
    if(IS_ABSOLUTE "${_systile_library}" AND NOT EXISTS "${_systile_library}")
      set(Systile_FOUND FALSE)
      set(Systile_NOT_FOUND_MESSAGE "Systile needs ${_systile_library}; install that library's -dev package.")
      return()
    endif()
  endforeach()
endforeach()
set(Systile_runtime_FOUND TRUE)

if(EXISTS "${CMAKE_CURRENT_LIST_DIR}/Systile-compiler.cmake"
   AND (NOT Systile_FIND_COMPONENTS OR "compiler" IN_LIST Systile_FIND_COMPONENTS))
  find_package(Protobuf QUIET)
  if(Protobuf_FOUND)
    find_package(ONNX QUIET)
  endif()
  if(Protobuf_FOUND AND ONNX_FOUND)
    include("${CMAKE_CURRENT_LIST_DIR}/Systile-compiler.cmake")
    set(Systile_compiler_FOUND TRUE)
  endif()
endif()

foreach(_systile_component IN LISTS Systile_FIND_COMPONENTS)
  if(Systile_FIND_REQUIRED_${_systile_component} AND NOT Systile_${_systile_component}_FOUND)
    set(Systile_FOUND FALSE)
    string(CONCAT Systile_NOT_FOUND_MESSAGE
      "Systile has no component '${_systile_component}' here. The components are runtime and compiler; the "
      "compiler needs a full build of Systile, libprotobuf-dev and libonnx-dev.")
  endif()
endforeach()
unset(_systile_component)
