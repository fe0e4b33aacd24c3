# Makes the cross build quick. It has no optimisation, apart from the SIMD kernels, which are
# compiled as they ship, and the reference, which has to be emulated in good time.
function(tenscope_make_quick)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/kernels/src/cpu/simd/simd_kernels.cpp
    TARGET_DIRECTORY tenscope_kernels APPEND PROPERTY COMPILE_OPTIONS -O3 -DNDEBUG)
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/tests/support/reference.cpp
    TARGET_DIRECTORY tenscope_op_cases APPEND PROPERTY COMPILE_OPTIONS -O2)

  # The kernels only record, and never analyse or report.
  get_target_property(sources tenscope_profiler SOURCES)
  list(FILTER sources EXCLUDE REGEX "/profiler/src/(analysis|compare|report)/")
  set_target_properties(tenscope_profiler PROPERTIES SOURCES "${sources}")

  set_target_properties(kernels_tests PROPERTIES
    SOURCES ${PROJECT_SOURCE_DIR}/tests/kernels/op_cases_test.cpp)
endfunction()

cmake_language(DEFER CALL tenscope_make_quick)
