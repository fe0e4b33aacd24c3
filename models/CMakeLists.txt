find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

tenscope_add_room(tenscope_models STATIC)
target_link_libraries(tenscope_models
  PUBLIC tenscope_core
  PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> JPEG::JPEG PNG::PNG)
