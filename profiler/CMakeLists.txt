set(timed "record/|analysis/rolling|report/trace")
if(TENSCOPE_SHARED)
  tenscope_add_module(tenscope_profiler SHARED TIMED ${timed})
  tenscope_configure_shared(tenscope_profiler)
  # Saves a call at each use of a thread-local. Their few bytes fit in what glibc reserves for
  # libraries that are loaded later.
  target_compile_options(tenscope_profiler PRIVATE -ftls-model=initial-exec)
else()
  tenscope_add_module(tenscope_profiler STATIC TIMED ${timed})
endif()
add_library(tenscope::profiler ALIAS tenscope_profiler)
target_link_libraries(tenscope_profiler
  PUBLIC Threads::Threads
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
tenscope_mark_inner_loops(src/report/json.cpp src/report/json_reader.cpp src/report/unicode.cpp
  src/json_limits.cpp)
set_source_files_properties(src/version.cpp PROPERTIES
  COMPILE_DEFINITIONS TENSCOPE_VERSION="${PROJECT_VERSION}")
set_source_files_properties(src/report/new_report.cpp PROPERTIES
  COMPILE_DEFINITIONS TENSCOPE_BUILD_TYPE="$<CONFIG>")

# GCC's vectoriser pairs the fields of an event through the stack, which stalls each record.
target_compile_options(tenscope_profiler PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

option(TENSCOPE_NO_PROFILING "Compile TENSCOPE_SCOPE and TENSCOPE_EVENT out of what links us" OFF)
if(TENSCOPE_NO_PROFILING)
  target_compile_definitions(tenscope_profiler INTERFACE TENSCOPE_NO_PROFILING)
endif()

include(html/embed.cmake)
tenscope_embed_page(tenscope_profiler)
