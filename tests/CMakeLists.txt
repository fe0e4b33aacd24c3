find_package(doctest REQUIRED)

add_library(tenscope_test_main OBJECT main.cpp)
tenscope_configure(tenscope_test_main)
target_link_libraries(tenscope_test_main PUBLIC doctest::doctest)

# The reference ops and the op cases that every back end is checked with.
add_library(tenscope_op_cases STATIC EXCLUDE_FROM_ALL
  support/guarded_backend.cpp support/op_cases.cpp support/op_check.cpp support/reference.cpp
  support/imported_cases.cpp support/imported_ops.cpp)
tenscope_configure(tenscope_op_cases)
target_compile_options(tenscope_op_cases PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(tenscope_op_cases PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenscope_op_cases PUBLIC tenscope_kernels PRIVATE fmt::fmt)

# `room` is the folder whose private headers the tests may include. Libraries follow it.
function(tenscope_configure_tests target room)
  tenscope_configure(${target})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  # The suites take longer to optimise than to run.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  target_include_directories(${target}
    PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR} ${PROJECT_SOURCE_DIR}/${room})
  target_compile_definitions(${target} PRIVATE
    DOCTEST_CONFIG_SUPER_FAST_ASSERTS TENSCOPE_FIXTURES="${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fixtures")
  target_link_libraries(${target}
    PRIVATE doctest::doctest fmt::fmt nlohmann_json::nlohmann_json ${ARGN})
endfunction()

# One program and one CTest entry for the sources of a folder.
function(tenscope_add_suite folder room)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  set(target ${folder}_tests)
  add_executable(${target} ${sources})
  tenscope_configure_tests(${target} ${room} tenscope_test_main ${ARGN})
  add_test(NAME ${folder} COMMAND ${target} ${TENSCOPE_SUITE_ARGUMENTS})
endfunction()

tenscope_add_suite(profiler profiler/src tenscope_profiler)
tenscope_add_suite(reports profiler/src tenscope_profiler)
tenscope_add_suite(core core/src tenscope_op_cases)
tenscope_add_suite(kernels kernels/src tenscope_op_cases)
tenscope_add_suite(images models/src tenscope_models)
tenscope_add_suite(models models/src tenscope_models)
tenscope_add_suite(sweep bench/src tenscope)
tenscope_add_suite(onnx models/src tenscope)
target_include_directories(onnx_tests PRIVATE ${PROJECT_SOURCE_DIR}/bench/suites)
target_include_directories(onnx_tests SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
find_package(TBB REQUIRED)
tenscope_add_suite(guest core/src tenscope TBB::tbb)
tenscope_add_suite(properties core/src tenscope_op_cases)
add_subdirectory(cuda)
add_subdirectory(embedding EXCLUDE_FROM_ALL)
if(TENSCOPE_FUZZ_COVERAGE)
  add_subdirectory(fuzz)
else()
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)  # for clang-tidy and editors
endif()

if(TARGET profile_models)
  tenscope_add_suite(program bench/profile_models tenscope)
  target_compile_definitions(program_tests PRIVATE TENSCOPE_PROGRAM="$<TARGET_FILE:profile_models>")
  add_dependencies(program_tests profile_models)
  tenscope_add_suite(limits models/src tenscope tenscope_op_cases)
  target_compile_definitions(limits_tests PRIVATE TENSCOPE_PROGRAM="$<TARGET_FILE:profile_models>")
  add_dependencies(limits_tests profile_models)
endif()

if(TARGET tenscope_bench)
  find_package(benchmark REQUIRED)
  tenscope_add_suite(benchmark bench/suites tenscope benchmark::benchmark)
endif()

add_test(NAME launchers COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/launchers/run)
