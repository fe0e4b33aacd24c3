cmake_minimum_required(VERSION 3.22)
project(tenscope VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A tensor runtime with a built-in profiler")

option(TENSCOPE_BUILD_TESTS "Build the test suites" ${PROJECT_IS_TOP_LEVEL})
option(TENSCOPE_BUILD_PROGRAMS "Build profile_models and tenscope_bench" ${PROJECT_IS_TOP_LEVEL})
option(TENSCOPE_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(cmake/Targets.cmake)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

# Each room has its own target and include root, and links only the rooms above it in this list,
# so an include that points the wrong way fails to compile.
add_subdirectory(profiler)
add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(models)
add_subdirectory(bench)

if(TENSCOPE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
