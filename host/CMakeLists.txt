find_package(Eigen3 3.4 REQUIRED NO_MODULE)

systile_library(host)
target_link_libraries(systile_host PUBLIC Systile::isa PRIVATE Eigen3::Eigen)
# At -O2, GCC vectorises no loop whose length is unknown.
target_compile_options(systile_host PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
