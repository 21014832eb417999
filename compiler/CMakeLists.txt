find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)

systile_library(compiler)
target_link_libraries(systile_compiler PUBLIC systile_isa systile_host PRIVATE onnx_proto)
