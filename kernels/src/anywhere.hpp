// Marks a function that compiles for the host and, under nvcc, for the GPU.
#pragma once

#ifdef __CUDACC__
#define TENSCOPE_ANYWHERE __host__ __device__ __forceinline__
#else
#define TENSCOPE_ANYWHERE inline
#endif
