find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_program(SYSTILE_FLATC flatc REQUIRED)
find_path(SYSTILE_FLATBUFFERS_INCLUDE flatbuffers/flatbuffers.h REQUIRED)

set(tflite_schema "${CMAKE_CURRENT_SOURCE_DIR}/src/import/tflite/schema.fbs")
set(generated "${CMAKE_CURRENT_BINARY_DIR}/generated")
add_custom_command(
  OUTPUT "${generated}/schema_generated.h"
  COMMAND "${SYSTILE_FLATC}" --cpp --scoped-enums -o "${generated}" "${tflite_schema}"
  DEPENDS "${tflite_schema}"
  VERBATIM)

systile_library(compiler)
target_link_libraries(systile_compiler PUBLIC systile_isa systile_host PRIVATE onnx_proto)
target_sources(systile_compiler PRIVATE "${generated}/schema_generated.h")
target_include_directories(systile_compiler SYSTEM PRIVATE "${generated}" "${SYSTILE_FLATBUFFERS_INCLUDE}")
