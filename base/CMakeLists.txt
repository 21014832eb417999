# Errors, files, threads and tensors: what every other library needs. Users include four of its headers as
# <systile/isa/...>, so those keep that path.
find_library(TBB_LIBRARY tbb REQUIRED)

systile_library(base)
target_link_libraries(systile_base PUBLIC fmt::fmt PRIVATE Threads::Threads "${TBB_LIBRARY}")
set_source_files_properties(src/parallel.cpp PROPERTIES
  COMPILE_DEFINITIONS "SYSTILE_THREAD_SANITIZER=$<STREQUAL:${SYSTILE_SANITIZE},thread>")
set_source_files_properties(src/storage.cpp PROPERTIES
  COMPILE_DEFINITIONS "SYSTILE_ADDRESS_SANITIZER=$<STREQUAL:${SYSTILE_SANITIZE},address>")
set_source_files_properties(src/tensor.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
