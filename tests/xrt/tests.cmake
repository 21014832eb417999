# The simulated board is built on the internals of Debian 12's XRT. Without that, the conformance suite runs on ref
# and rtl alone.
systile_tests(conformance Systile::driver)
if(TARGET systile_xrt)
  find_library(SYSTILE_XRT_GLUE libxrt_swemu.a)
  file(STRINGS "${SYSTILE_XRT_INCLUDE}/version.h" xrt_2_13 REGEX "xrt_build_version.*\"2\\.13\\.")
endif()
if(NOT SYSTILE_XRT_GLUE OR NOT xrt_2_13)
  message(WARNING "The device xrt will not be tested: that needs Debian 12's libxrt-dev (XRT 2.13)")
  return()
endif()

set(xrt_home "${CMAKE_CURRENT_BINARY_DIR}/xrt_home")
add_library(simulated_board MODULE xrt/shim/simulated_board.cpp xrt/shim/unused.cpp)
target_link_libraries(simulated_board PRIVATE Systile::driver "${SYSTILE_XRT_GLUE}" systile_xrt_dependencies)
target_link_options(simulated_board PRIVATE LINKER:-z,defs)
target_compile_options(simulated_board PRIVATE -O1)
set_target_properties(simulated_board PROPERTIES
  OUTPUT_NAME xrt_core SUFFIX .so.2 LIBRARY_OUTPUT_DIRECTORY "${xrt_home}/lib")

systile_tests(xrt Systile::driver Systile::host systile_xrt_dependencies nlohmann_json::nlohmann_json)
target_compile_definitions(xrt_tests PRIVATE SYSTILE_PROGRAM="$<TARGET_FILE:systile>")
add_dependencies(xrt_tests systile)
foreach(tests conformance_tests xrt_tests)
  target_compile_definitions(${tests} PRIVATE SYSTILE_XRT_HOME="${xrt_home}")
  add_dependencies(${tests} simulated_board)
endforeach()
