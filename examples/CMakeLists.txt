add_executable(matmul_example matmul.cpp)
target_link_libraries(matmul_example PRIVATE Systile::kernels Systile::driver)
add_test(NAME Examples.MatMulFromADescriptor COMMAND matmul_example)
