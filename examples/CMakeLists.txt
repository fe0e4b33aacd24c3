# cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=<where tenscope is installed>
cmake_minimum_required(VERSION 3.22)
project(tenscope_examples LANGUAGES CXX)

if(NOT TARGET tenscope::tenscope)
  find_package(tenscope REQUIRED COMPONENTS runtime)
endif()

foreach(example classify own_network serve)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tenscope::tenscope)
endforeach()

add_executable(profiler_alone profiler_alone.cpp)
target_link_libraries(profiler_alone PRIVATE tenscope::profiler)

find_package(benchmark)
if(benchmark_FOUND)
  add_executable(own_benchmark own_benchmark.cpp)
  target_link_libraries(own_benchmark PRIVATE tenscope::tenscope benchmark::benchmark)
endif()
