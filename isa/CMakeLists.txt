systile_library(isa)
target_link_libraries(systile_isa PUBLIC fmt::fmt PRIVATE nlohmann_json::nlohmann_json Threads::Threads)
