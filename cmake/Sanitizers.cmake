# Instruments every static library and program defined so far; docs/robustness.md has the commands.
# Loadable modules stay plain, because they cannot carry a sanitizer's runtime.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "SYSTILE_SANITIZE needs Clang; use the presets 'address' and 'thread'")
endif()

set(lists "${CMAKE_CURRENT_LIST_DIR}/sanitizers")
if(SYSTILE_SANITIZE STREQUAL "address")
  set(link_flags -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=function,object-size,vptr)
  # The lists and the outlined checks shorten the build.
  set(compile_flags ${link_flags} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
      "-fsanitize-ignorelist=${lists}/unchecked.txt"
      "-fsanitize-coverage-allowlist=${lists}/parsers.txt"
      "-fsanitize-coverage-ignorelist=${lists}/uncovered.txt"
      -fsanitize-address-outline-instrumentation)
elseif(SYSTILE_SANITIZE STREQUAL "thread")
  set(link_flags -fsanitize=thread)
  set(compile_flags ${link_flags})
else()
  message(FATAL_ERROR "SYSTILE_SANITIZE is '${SYSTILE_SANITIZE}'; it must be 'address' or 'thread'")
endif()

set(hot_targets systile_base systile_isa systile_host systile_driver systile_kernels systile_compiler)

function(systile_instrument folder)
  get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "MODULE_LIBRARY")
      # What it takes from an instrumented library finds the runtime in the program that loads it.
      target_link_options(${target} PRIVATE LINKER:-z,undefs)
    endif()
    if(NOT type MATCHES "^(STATIC_LIBRARY|OBJECT_LIBRARY|EXECUTABLE)$")
      continue()
    endif()
    target_compile_options(${target} PRIVATE ${compile_flags} -gline-tables-only -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE ${link_flags})
    if(target IN_LIST hot_targets)
      target_compile_options(${target} PRIVATE "SHELL:-O1 -mllvm -fast-isel")
    else()
      target_compile_options(${target} PRIVATE -O0)
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY "${folder}" SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    systile_instrument("${inner}")
  endforeach()
endfunction()
systile_instrument("${PROJECT_SOURCE_DIR}")
