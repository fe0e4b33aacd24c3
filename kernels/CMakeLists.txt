tenscope_require(TBB::tbb TBB)
tenscope_require(hwy::hwy hwy)
tenscope_require(Eigen3::Eigen Eigen3 3.4 NO_MODULE)
# OpenBLAS is loaded on first use, so only its header is needed here.
find_path(TENSCOPE_CBLAS_INCLUDE_DIR cblas.h REQUIRED
  PATH_SUFFIXES openblas-pthread openblas)

tenscope_add_module(tenscope_kernels STATIC TIMED "cpu/|host/|cuda/(cuda_queue|staging|nvidia/|ops/)")
tenscope_mark_inner_loops(src/cpu/simd/simd_kernels.cpp src/cpu/simd/pack.cpp src/cpu/simd/balance.cpp
  src/cpu/int8/int8_kernels.cpp src/cpu/int8/packed_weights.cpp src/cpu/int8/weight_rounding.cpp
  src/cpu/blas/eigen_rows.cpp)
# Highway includes the first several times, and Eigen's headers are too slow to share a unit with.
set_source_files_properties(src/cpu/simd/simd_kernels.cpp src/cpu/blas/eigen_rows.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# A fused multiply-add rounds once, so int8 results would depend on the CPU.
tenscope_compile_apart(SOURCES src/cpu/int8/int8_kernels.cpp OPTIONS -ffp-contract=off)
if(TENSCOPE_NATIVE_SIMD_ONLY)
  tenscope_compile_apart(SOURCES src/cpu/simd/simd_kernels.cpp src/cpu/int8/int8_kernels.cpp
    OPTIONS -DHWY_COMPILE_ONLY_STATIC -march=native -mtune=generic)
endif()
target_include_directories(tenscope_kernels SYSTEM PRIVATE ${TENSCOPE_CBLAS_INCLUDE_DIR})
target_link_libraries(tenscope_kernels
  PUBLIC tenscope_core
  PRIVATE TBB::tbb hwy::hwy $<BUILD_INTERFACE:Eigen3::Eigen> ${CMAKE_DL_LIBS})
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
tenscope_add_cuda(tenscope_kernels)

# A program that calls only core's ops refers to nothing here, and a static link would leave out
# the function that gives core its back ends.
target_link_libraries(tenscope_kernels INTERFACE -Wl,--undefined=tenscope_register_backends)
