find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tenscope_add_module(tenscope_models STATIC TIMED "image/|safetensors/reader|onnx/stored_tensor")
tenscope_mark_inner_loops(src/image/resize.cpp src/json.cpp)
target_link_libraries(tenscope_models
  PUBLIC tenscope_core
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> JPEG::JPEG PNG::PNG)
target_include_directories(tenscope_models SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
