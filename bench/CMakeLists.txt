set(commit_source ${CMAKE_CURRENT_BINARY_DIR}/commit.cpp)
add_custom_target(tenscope_commit
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${commit_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/WriteCommit.cmake
  BYPRODUCTS ${commit_source} COMMENT "Reading the commit" VERBATIM)

# The sweep, and through it the whole library.
tenscope_add_room(tenscope STATIC)
target_sources(tenscope PRIVATE ${commit_source})
add_dependencies(tenscope tenscope_commit)
target_link_libraries(tenscope PUBLIC tenscope_models tenscope_kernels PRIVATE fmt::fmt)

if(TENSCOPE_SHARED)
  tenscope_join_rooms(tenscope_shared tenscope tenscope_models tenscope_kernels tenscope_core)
  set_target_properties(tenscope_shared PROPERTIES OUTPUT_NAME tenscope EXPORT_NAME tenscope)
  add_library(tenscope::tenscope ALIAS tenscope_shared)
else()
  add_library(tenscope::tenscope ALIAS tenscope)
endif()

if(NOT TENSCOPE_BUILD_PROGRAMS)
  return()
endif()

function(tenscope_add_program target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
  add_executable(${target} ${sources})
  tenscope_configure(${target})
  target_link_libraries(${target} PRIVATE tenscope::tenscope fmt::fmt ${ARGN})
endfunction()

find_package(CLI11 REQUIRED)
tenscope_add_program(profile_models profile_models CLI11::CLI11)
# Nothing in the program is timed, and its flag parser is slow to optimise.
target_compile_options(profile_models PRIVATE $<$<CONFIG:Release>:-O1>)

find_package(benchmark REQUIRED)
tenscope_add_program(tenscope_bench suites benchmark::benchmark ${CMAKE_DL_LIBS})
target_include_directories(tenscope_bench PRIVATE ${PROJECT_SOURCE_DIR}/kernels/src)
target_include_directories(tenscope_bench SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

find_package(Eigen3 3.4 REQUIRED NO_MODULE)
add_library(tenscope_bench_eigen MODULE suites/eigen/eigen_gemm.cpp)
tenscope_configure(tenscope_bench_eigen)
set_target_properties(tenscope_bench_eigen PROPERTIES CXX_VISIBILITY_PRESET hidden)
target_link_libraries(tenscope_bench_eigen PRIVATE Eigen3::Eigen)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(tenscope_bench_eigen PRIVATE -mavx2 -mfma)
endif()
add_dependencies(tenscope_bench tenscope_bench_eigen)
target_compile_definitions(tenscope_bench
  PRIVATE TENSCOPE_EIGEN_MODULE="$<TARGET_FILE:tenscope_bench_eigen>")

tenscope_add_program(planted_model gate_trials)
tenscope_add_program(peer_runner peers/runner)
