systile_library(report)
target_link_libraries(systile_report PUBLIC Systile::driver
  PRIVATE Systile::compiler $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
target_compile_options(systile_report PRIVATE -O1)

file(GLOB page CONFIGURE_DEPENDS page/*)
systile_embed(systile_report page ${page})
