function(tenscope_add_cuda_tests target type folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
  if(type STREQUAL "OBJECT")
    add_library(${target} OBJECT ${sources})
  else()
    add_executable(${target} ${sources})
  endif()
  tenscope_configure_tests(${target} kernels/src tenscope tenscope_op_cases ${ARGN})
endfunction()

tenscope_add_cuda_tests(cuda_any_gpu OBJECT any_gpu)

# The back end over the host stand-in. It needs no toolkit.
add_library(fake_nvml MODULE fake_nvml.cpp)
tenscope_configure(fake_nvml)
tenscope_mark_inner_loops(host/host_kernels.cpp)
tenscope_add_cuda_tests(cuda_host_tests PROGRAM host cuda_any_gpu tenscope_test_main)
target_compile_definitions(cuda_host_tests PRIVATE TENSCOPE_FAKE_NVML="$<TARGET_FILE:fake_nvml>")
add_dependencies(cuda_host_tests fake_nvml)
tenscope_add_test(cuda_host COMMAND cuda_host_tests ${TENSCOPE_SUITE_ARGUMENTS} NEEDS cuda_host_tests)
# The stand-in multiplies with OpenBLAS, whose idle threads would spin against the other suites.
set_tests_properties(cuda_host PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)

if(NOT TENSCOPE_HAS_CUDA)
  tenscope_add_test(cuda_device COMMAND sh -c "echo 'skipped: built without CUDA' && exit 77")
else()
  tenscope_add_cuda_tests(cuda_device_tests PROGRAM device cuda_any_gpu)
  target_include_directories(cuda_device_tests SYSTEM PRIVATE ${TENSCOPE_CUDA_INCLUDE_DIRS})
  tenscope_add_test(cuda_toolkit
    COMMAND cuda_device_tests --test-suite=toolkit NEEDS cuda_device_tests)
  tenscope_add_test(cuda_device
    COMMAND cuda_device_tests --test-suite-exclude=toolkit NEEDS cuda_device_tests)
  if(TARGET profile_models)
    tenscope_add_test(cuda_unloaded NEEDS profile_models
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cpu_run_loads_no_cuda $<TARGET_FILE:profile_models>)
  endif()
endif()
