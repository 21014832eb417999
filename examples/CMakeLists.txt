add_executable(matmul_example matmul.cpp)
target_link_libraries(matmul_example PRIVATE Systile::kernels Systile::driver)
add_test(NAME Examples.MatMulFromADescriptor COMMAND matmul_example)

# For the linter's flags. tests/provider links it with the ONNX Runtime of the Python wheel, and runs it.
if(TARGET systile_provider)
  add_library(onnxruntime_example OBJECT EXCLUDE_FROM_ALL onnxruntime/classify.cpp)
  target_include_directories(onnxruntime_example SYSTEM PRIVATE "${SYSTILE_ONNXRUNTIME_INCLUDE}")
endif()
