# A project that wants the profiler alone: from the sources if given TENSCOPE_SOURCE, or else from
# the package, naming the components in TENSCOPE_COMPONENTS.
cmake_minimum_required(VERSION 3.22)
project(profiler_app LANGUAGES CXX)

if(TENSCOPE_SOURCE)
  add_subdirectory(${TENSCOPE_SOURCE} tenscope)
else()
  find_package(tenscope REQUIRED ${TENSCOPE_COMPONENTS})
endif()

add_executable(profiler_alone ../examples/profiler_alone.cpp)
target_link_libraries(profiler_alone PRIVATE tenscope::profiler)
