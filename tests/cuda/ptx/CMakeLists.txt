file(GLOB sources CONFIGURE_DEPENDS interpreter/*.cpp)
add_library(ptx_interpreter STATIC EXCLUDE_FROM_ALL ${sources})
tenscope_configure(ptx_interpreter)
set_target_properties(ptx_interpreter PROPERTIES UNITY_BUILD ${TENSCOPE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(ptx_interpreter PRIVATE ${PROJECT_SOURCE_DIR}/core/include)
target_compile_options(ptx_interpreter PRIVATE -O2 -ftree-vectorize -frounding-math)

# An H100's code, and that of the oldest GPUs, which a build without a GPU makes.
set(architectures 90 75)
if(TENSCOPE_SANITIZERS)
  set(architectures 90)
endif()
set(files ${CMAKE_CURRENT_BINARY_DIR}/planted.ptx)
tenscope_run_nvcc(${CMAKE_CURRENT_SOURCE_DIR}/planted.cu ${files} -ptx -arch=compute_90)
foreach(number IN LISTS architectures)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/kernels_${number}.ptx)
  tenscope_run_nvcc(${PROJECT_SOURCE_DIR}/kernels/src/cuda/nvidia/kernels.cu ${file}
    -ptx -arch=compute_${number})
  list(APPEND files ${file})
endforeach()
add_custom_target(cuda_ptx_files DEPENDS ${files})

if(NOT TENSCOPE_SANITIZERS)
  tenscope_add_test(cuda_spills NEEDS cuda_ptx_files
    COMMAND ${CUDAToolkit_BIN_DIR}/ptxas -arch=sm_90 --warn-on-spills --warn-on-local-memory-usage
            --warning-as-error kernels_90.ptx -o kernels_90.cubin)
endif()
