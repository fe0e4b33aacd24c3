function(tenscope_add_cuda_tests target type folder)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/*.cpp)
  if(type STREQUAL "OBJECT")
    add_library(${target} OBJECT ${sources})
  else()
    add_executable(${target} ${sources})
  endif()
  tenscope_configure_tests(${target} kernels/src tenscope tenscope_op_cases ${ARGN})
endfunction()

function(tenscope_include_nvidia target)
  target_include_directories(${target} SYSTEM PRIVATE ${TENSCOPE_CUDA_INCLUDE_DIRS})
  if(TENSCOPE_CUDNN_INCLUDE_DIR)
    target_include_directories(${target} SYSTEM PRIVATE ${TENSCOPE_CUDNN_INCLUDE_DIR})
    target_compile_definitions(${target} PRIVATE TENSCOPE_HAS_CUDNN)
  endif()
endfunction()

function(tenscope_skip_test name reason)
  tenscope_add_test(${name} COMMAND sh -c "echo 'skipped: ${reason}' && exit 77")
endfunction()

tenscope_add_cuda_tests(cuda_any_gpu OBJECT any_gpu)

# The stand-in runs our kernels' PTX, so it needs nvcc even in a build that leaves CUDA out.
set(problem "this is a cross build")
if(NOT CMAKE_CROSSCOMPILING)
  tenscope_find_cuda(problem)
endif()
if(problem)
  foreach(name cuda_host cuda_ptx cuda_spills)
    tenscope_skip_test(${name} "there is no working nvcc")
  endforeach()
else()
  add_subdirectory(ptx)
  add_library(fake_nvml MODULE fake_nvml.cpp)
  tenscope_configure(fake_nvml)
  tenscope_add_cuda_tests(cuda_host_tests PROGRAM host cuda_any_gpu ptx_interpreter tenscope_test_main)
  target_sources(cuda_host_tests PRIVATE ptx/interpreter_test.cpp ptx/kernels_test.cpp)
  tenscope_mark_inner_loops(host/host_libraries.cpp)
  target_compile_definitions(cuda_host_tests PRIVATE TENSCOPE_FAKE_NVML="$<TARGET_FILE:fake_nvml>"
    TENSCOPE_PTX_FOLDER="${CMAKE_CURRENT_BINARY_DIR}/ptx")
  add_dependencies(cuda_host_tests fake_nvml cuda_ptx_files)
  set(of_kernels "*/ptx/*,*/ops_test.cpp")
  tenscope_add_test(cuda_ptx NEEDS cuda_host_tests
    COMMAND cuda_host_tests --source-file=${of_kernels} ${TENSCOPE_SUITE_ARGUMENTS})
  tenscope_add_test(cuda_host NEEDS cuda_host_tests
    COMMAND cuda_host_tests --source-file-exclude=${of_kernels} ${TENSCOPE_SUITE_ARGUMENTS})
  # The stand-in multiplies with OpenBLAS, whose idle threads would spin against the other suites.
  set_tests_properties(cuda_ptx cuda_host PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1 COST 100)
endif()

if(TENSCOPE_HAS_CUDA AND TENSCOPE_CUDNN_INCLUDE_DIR AND TARGET cuda_host_tests)
  tenscope_include_nvidia(cuda_host_tests)
  tenscope_add_test(cuda_cudnn NEEDS cuda_host_tests
    COMMAND cuda_host_tests --no-skip --test-suite=cudnn)
else()
  tenscope_skip_test(cuda_cudnn "built without cuDNN")
endif()

if(NOT TENSCOPE_HAS_CUDA)
  tenscope_skip_test(cuda_device "built without CUDA")
else()
  tenscope_add_cuda_tests(cuda_device_tests PROGRAM device cuda_any_gpu)
  tenscope_include_nvidia(cuda_device_tests)
  tenscope_add_test(cuda_toolkit
    COMMAND cuda_device_tests --test-suite=toolkit NEEDS cuda_device_tests)
  tenscope_add_test(cuda_device
    COMMAND cuda_device_tests --test-suite-exclude=toolkit NEEDS cuda_device_tests)
  if(TARGET profile_models)
    tenscope_add_test(cuda_unloaded NEEDS profile_models
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/cpu_run_loads_no_cuda $<TARGET_FILE:profile_models>)
  endif()
endif()
