find_package(GTest REQUIRED)
include(GoogleTest)

# Defines <folder>_tests from tests/<folder>/*.cpp, linked to the given libraries.
function(systile_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_tests ${sources})
  target_include_directories(${folder}_tests PRIVATE .)
  target_compile_definitions(${folder}_tests PRIVATE SYSTILE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${folder}_tests PRIVATE -O1)
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
endfunction()
systile_tests(host Systile::host)
