tenscope_require(hwy::hwy hwy)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

tenscope_add_module(tenscope_models STATIC TIMED "image/|safetensors/reader|onnx/stored_tensor")
tenscope_mark_inner_loops(src/image/resample_rows.cpp src/image/preprocessor.cpp src/json.cpp)
# Highway includes it several times.
set_source_files_properties(src/image/resample_rows.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(tenscope_models
  PUBLIC tenscope_core
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> hwy::hwy JPEG::JPEG PNG::PNG)
target_include_directories(tenscope_models SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
