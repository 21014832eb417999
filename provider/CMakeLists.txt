# Only the headers are needed: ONNX Runtime hands the provider its functions when it loads it.
find_path(SYSTILE_ONNXRUNTIME_INCLUDE onnxruntime_ep_c_api.h
  HINTS ENV ONNXRUNTIME_ROOT
  PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session onnxruntime onnxruntime/core/session)
set(api_version 0)
if(EXISTS "${SYSTILE_ONNXRUNTIME_INCLUDE}/onnxruntime_c_api.h")
  file(STRINGS "${SYSTILE_ONNXRUNTIME_INCLUDE}/onnxruntime_c_api.h" api_version REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api_version "${api_version}")
endif()
if(api_version LESS 24)
  unset(SYSTILE_ONNXRUNTIME_INCLUDE CACHE)
  message(STATUS "The execution provider is left out: set ONNXRUNTIME_ROOT to the headers of ONNX Runtime 1.24 or later")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
add_library(systile_provider MODULE ${sources})
target_include_directories(systile_provider PRIVATE src)
target_include_directories(systile_provider SYSTEM PRIVATE "${SYSTILE_ONNXRUNTIME_INCLUDE}")
target_compile_definitions(systile_provider PRIVATE ORT_API_MANUAL_INIT SYSTILE_VERSION="${PROJECT_VERSION}")
target_link_libraries(systile_provider PRIVATE Systile::session nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# Only src/model/ needs the compiler. Without it, the provider runs EPContext models.
if(SYSTILE_RUNTIME_ONLY)
  target_sources(systile_provider PRIVATE runtime/no_compiler.cpp)
else()
  systile_find_onnx()
  file(GLOB sources CONFIGURE_DEPENDS src/model/*.cpp)
  target_sources(systile_provider PRIVATE ${sources})
  target_link_libraries(systile_provider PRIVATE onnx_proto)
endif()
# It stays loaded when it is unregistered: oneTBB's threads live on, and protobuf cannot register ONNX twice.
target_link_options(systile_provider PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
set_target_properties(systile_provider PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/systile"
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
install(TARGETS systile_provider LIBRARY DESTINATION lib/systile)
# The headers' inline functions are compiled in.
install(FILES onnxruntime-licence.txt DESTINATION $<IF:$<BOOL:${SKBUILD}>,licences,share/doc/systile>)
