cmake_minimum_required(VERSION 3.22)
project(tenscope VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A tensor runtime with a built-in profiler")

option(TENSCOPE_BUILD_TESTS "Build the test suites" ${PROJECT_IS_TOP_LEVEL})
option(TENSCOPE_BUILD_PROGRAMS "Build profile_models and tenscope_bench" ${PROJECT_IS_TOP_LEVEL})
option(TENSCOPE_INSTALL "Add tenscope to what is installed" ${PROJECT_IS_TOP_LEVEL})
option(TENSCOPE_PROFILER_ONLY "Build tenscope::profiler alone, and look for nothing else" OFF)
option(TENSCOPE_WERROR "Treat compiler warnings as errors" OFF)
option(TENSCOPE_UNITY "Compile the sources of a folder together" ON)
option(TENSCOPE_NATIVE_SIMD_ONLY "Compile the tuned kernels for this CPU's best target alone" OFF)
set(TENSCOPE_INNER_LOOP_FLAGS "" CACHE STRING
  "Flags, such as -O1, for the few sources that an unoptimised build would spend its time in")
mark_as_advanced(TENSCOPE_INNER_LOOP_FLAGS)
if(NOT DEFINED TENSCOPE_SHARED)
  set(TENSCOPE_SHARED ${BUILD_SHARED_LIBS})
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
elseif(NOT (TENSCOPE_INSTALL OR TENSCOPE_BUILD_PROGRAMS OR TENSCOPE_BUILD_TESTS))
  # The parent builds only what it links.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

include(cmake/Targets.cmake)
find_package(Threads REQUIRED)
tenscope_require(fmt::fmt fmt 9)
tenscope_require(nlohmann_json::nlohmann_json nlohmann_json 3.10)

# Each module has its own target and include root, and links only those above it in this list,
# so an include that points the wrong way fails to compile.
add_subdirectory(profiler)
if(NOT TENSCOPE_PROFILER_ONLY)
  add_subdirectory(core)
  add_subdirectory(kernels)
  add_subdirectory(models)
  add_subdirectory(api)
  if(TENSCOPE_BUILD_PROGRAMS)
    add_subdirectory(bench)
  endif()
endif()

if(TENSCOPE_BUILD_TESTS AND NOT TENSCOPE_PROFILER_ONLY)
  enable_testing()
  add_subdirectory(tests)
endif()

if(TENSCOPE_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Packages.cmake)
  endif()
endif()
