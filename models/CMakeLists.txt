find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tenscope_add_room(tenscope_models STATIC)
target_link_libraries(tenscope_models
  PUBLIC tenscope_core
  PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> JPEG::JPEG PNG::PNG)
target_include_directories(tenscope_models SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
