find_package(doctest REQUIRED)

add_library(tenscope_test_main OBJECT main.cpp)
tenscope_configure(tenscope_test_main)
tenscope_compile_quickly(tenscope_test_main)
tenscope_optimize_least(tenscope_test_main)
target_link_libraries(tenscope_test_main PUBLIC doctest::doctest)

# The reference ops and the op cases that every back end is checked with.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(tenscope_op_cases STATIC EXCLUDE_FROM_ALL ${support_sources})
tenscope_configure(tenscope_op_cases)
tenscope_compile_quickly(tenscope_op_cases)
tenscope_mark_inner_loops(support/reference.cpp)
target_compile_options(tenscope_op_cases PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(tenscope_op_cases PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenscope_op_cases PUBLIC tenscope_kernels)

# `folder` holds the private headers that the tests may include. Libraries follow it.
function(tenscope_configure_tests target folder)
  tenscope_configure(${target})
  tenscope_compile_quickly(${target})
  tenscope_optimize_least(${target})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_include_directories(${target}
    PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR} ${PROJECT_SOURCE_DIR}/${folder})
  target_compile_definitions(${target} PRIVATE
    DOCTEST_CONFIG_SUPER_FAST_ASSERTS TENSCOPE_FIXTURES="${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fixtures")
  target_link_libraries(${target} PRIVATE doctest::doctest nlohmann_json::nlohmann_json ${ARGN})
endfunction()

# A CTest entry, and the target `for_NAME`, by which ./run_tests builds no more than it NEEDS.
function(tenscope_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;NEEDS")
  add_test(NAME ${name} COMMAND ${arg_COMMAND})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
  add_custom_target(for_${name} DEPENDS ${arg_NEEDS})
endfunction()

# One program and one CTest entry for the sources of the folder `name`.
function(tenscope_add_suite name private_folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${name}/*.cpp)
  set(target ${name}_tests)
  add_executable(${target} ${sources})
  tenscope_configure_tests(${target} ${private_folder} tenscope_test_main ${ARGN})
  tenscope_add_test(${name} COMMAND ${target} ${TENSCOPE_SUITE_ARGUMENTS} NEEDS ${target})
endfunction()

# These change a macro, or `operator new`, for whatever is compiled with them.
set_source_files_properties(profiler/no_profiling_test.cpp core/heap_count.cpp host_app/heap.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

tenscope_add_suite(profiler profiler/src tenscope_profiler)
tenscope_add_suite(reports profiler/src tenscope_profiler)
tenscope_add_suite(core core/src tenscope_op_cases)
tenscope_add_suite(kernels kernels/src tenscope_op_cases)
tenscope_add_suite(images models/src tenscope_models tenscope_kernels)
tenscope_add_suite(models models/src tenscope)
tenscope_add_suite(sweep api/src tenscope tenscope_op_cases)
tenscope_add_suite(int8 api/src tenscope)
tenscope_add_suite(onnx models/src tenscope)
target_include_directories(onnx_tests PRIVATE ${PROJECT_SOURCE_DIR}/bench/suites)
target_include_directories(onnx_tests SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
find_package(TBB REQUIRED)
tenscope_add_suite(host_app core/src tenscope TBB::tbb)
tenscope_add_suite(properties core/src tenscope_op_cases)
add_subdirectory(cuda)
if(NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(embedding EXCLUDE_FROM_ALL)
endif()
if(TENSCOPE_FUZZ_COVERAGE)
  add_subdirectory(fuzz)
else()
  add_subdirectory(fuzz EXCLUDE_FROM_ALL)  # for clang-tidy and editors
endif()

if(TARGET profile_models)
  tenscope_add_suite(program bench/profile_models tenscope)
  target_compile_definitions(program_tests PRIVATE TENSCOPE_PROGRAM="$<TARGET_FILE:profile_models>")
  target_include_directories(program_tests PRIVATE ${PROJECT_SOURCE_DIR}/bench/suites)
  target_include_directories(program_tests SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
  add_dependencies(program_tests profile_models)
  tenscope_add_suite(limits models/src tenscope tenscope_op_cases)
  target_compile_definitions(limits_tests PRIVATE TENSCOPE_PROGRAM="$<TARGET_FILE:profile_models>")
  add_dependencies(limits_tests profile_models)
endif()

if(TARGET tenscope_bench)
  find_package(benchmark REQUIRED)
  tenscope_add_suite(benchmark bench/suites tenscope benchmark::benchmark)
endif()

if(NOT TENSCOPE_SANITIZERS)
  get_target_property(options tenscope_kernels COMPILE_OPTIONS)
  string(REGEX MATCHALL "-Werror=[a-z-]+" errors "${options}")
  tenscope_add_test(structure NEEDS tenscope
    COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/structure/run ${PROJECT_BINARY_DIR}
            "$<TARGET_PROPERTY:tenscope_kernels,INCLUDE_DIRECTORIES>" ${CMAKE_CXX_COMPILER} ${errors})
endif()
tenscope_add_test(launchers COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/launchers/run)
tenscope_add_test(gpu_kit COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/launchers/gpu_kit)
