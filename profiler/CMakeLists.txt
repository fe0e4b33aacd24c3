tenscope_add_room(tenscope_profiler STATIC)
add_library(tenscope::profiler ALIAS tenscope_profiler)
target_link_libraries(tenscope_profiler
  PUBLIC Threads::Threads
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
set_source_files_properties(src/version.cpp PROPERTIES
  COMPILE_DEFINITIONS TENSCOPE_VERSION="${PROJECT_VERSION}")
set_source_files_properties(src/report/new_report.cpp PROPERTIES
  COMPILE_DEFINITIONS TENSCOPE_BUILD_TYPE="$<CONFIG>")
