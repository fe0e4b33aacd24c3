// The instructions that fused attention is made of. Turing has shorter products, none for bf16, and
// no copy that passes the registers by.
//
// A warp holds a matrix as tiles of 8 by 8. Lane i has row i / 4 of each, and in it the columns
// 2 * (i % 4) and the next: in one register if they have 16 bits, and in two if they are floats.
#pragma once

#include "cuda/elements/access.cuh"

namespace tenscope::detail::cuda {

TENSCOPE_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts to copy 16 bytes to shared memory, or to write zeros there if it does not `read`.
TENSCOPE_DEVICE void start_copy(void* to, const void* from, bool read) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)),
               "l"(__cvta_generic_to_global(from)), "r"(read ? 16 : 0)
               : "memory");
#else
  *static_cast<uint4*>(to) = read ? *static_cast<const uint4*>(from) : uint4{};
#endif
}

/// Returns when the copies of the whole block have landed.
TENSCOPE_DEVICE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

/// Four tiles from shared memory. Lanes 8 t to 8 t + 7 give the rows of tile t.
TENSCOPE_DEVICE uint4 load_tiles(const void* row) {
  uint4 tiles;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(tiles.x), "=r"(tiles.y), "=r"(tiles.z), "=r"(tiles.w)
               : "r"(shared_address(row))
               : "memory");
  return tiles;
}

TENSCOPE_DEVICE uint4 load_transposed_tiles(const void* row) {
  uint4 tiles;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(tiles.x), "=r"(tiles.y), "=r"(tiles.z), "=r"(tiles.w)
               : "r"(shared_address(row))
               : "memory");
  return tiles;
}

/// sums [16, 8] += a [16, 16] times the transpose of b [8, 16]. The tiles of `a` go down its
/// columns first.
template <class T>
TENSCOPE_DEVICE void multiply_add(float (&sums)[4], uint4 a, uint32_t b_left, uint32_t b_right) {
#define TENSCOPE_SUMS "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
#if __CUDA_ARCH__ >= 800
#define TENSCOPE_MMA(types)                                                           \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." types                         \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : TENSCOPE_SUMS                                                        \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_left), "r"(b_right))
  if constexpr (std::is_same_v<T, Half>) {
    TENSCOPE_MMA("f16.f16");
  } else {
    TENSCOPE_MMA("bf16.bf16");
  }
#else
#define TENSCOPE_MMA(top, bottom, b)                         \
  asm volatile(                                              \
      "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"     \
      " {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};" \
      : TENSCOPE_SUMS                                        \
      : "r"(top), "r"(bottom), "r"(b))
  if constexpr (!std::is_same_v<T, Half>) __trap();
  TENSCOPE_MMA(a.x, a.y, b_left);
  TENSCOPE_MMA(a.z, a.w, b_right);
#endif
#undef TENSCOPE_MMA
#undef TENSCOPE_SUMS
}

}  // namespace tenscope::detail::cuda
