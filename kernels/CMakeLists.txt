tenscope_require(TBB::tbb TBB)
tenscope_require(hwy::hwy hwy)
tenscope_require(Eigen3::Eigen Eigen3 3.4 NO_MODULE)
# OpenBLAS is loaded on first use, so only its header is needed here.
find_path(TENSCOPE_CBLAS_INCLUDE_DIR cblas.h REQUIRED
  PATH_SUFFIXES openblas-pthread openblas)

tenscope_add_room(tenscope_kernels STATIC)
target_include_directories(tenscope_kernels SYSTEM PRIVATE ${TENSCOPE_CBLAS_INCLUDE_DIR})
target_link_libraries(tenscope_kernels
  PUBLIC tenscope_core
  PRIVATE fmt::fmt TBB::tbb hwy::hwy $<BUILD_INTERFACE:Eigen3::Eigen> ${CMAKE_DL_LIBS})
include(${PROJECT_SOURCE_DIR}/cmake/Cuda.cmake)
tenscope_add_cuda(tenscope_kernels)

# core calls make_backend, which is defined here. It sees none of this room's headers.
target_link_libraries(tenscope_core INTERFACE $<LINK_ONLY:tenscope_kernels>)
