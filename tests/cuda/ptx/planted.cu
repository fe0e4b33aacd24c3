// Small kernels for testing the interpreter, some with a fault planted in them.
#include "cuda/elements/access.cuh"
#include "cuda/elements/tensor_cores.cuh"
#include "planted.hpp"

namespace tenscope::testing {

using namespace detail::cuda;

__global__ void reverse(Reverse r) {
  __shared__ __align__(16) float staged[Reverse::kLength];
  const int i = static_cast<int>(threadIdx.x);
  if (r.fault == Reverse::unawaited_copy) {
    if (i % 4 == 0) start_copy(staged + i, r.in + i, true);
  } else if (r.fault == Reverse::misaligned) {
    staged[i] = Pack<float>::at(r.in, i % 2)[i % 4 == 0 ? 0 : 3] + Pack<float>::at(r.in, i % 2)[1];
  } else if (r.fault != Reverse::unwritten || i > 0) {
    staged[r.fault == Reverse::shared_overrun ? i + 1 : i] = r.in[i];
  }
  if (r.fault != Reverse::no_barrier) __syncthreads();
  r.out[r.fault == Reverse::overrun ? i + 1 : i] = staged[Reverse::kLength - 1 - i];
}

__global__ void multiply(TileProduct p) {
  __shared__ __align__(16) uint16_t a[16][16], b[16][16];
  const int lane = static_cast<int>(threadIdx.x);
  start_copy(&a[0][0] + 8 * lane, p.a + 8 * lane, true);
  start_copy(&b[0][0] + 8 * lane, p.b + 8 * lane, true);
  finish_copies();
  const uint4 left = load_tiles(&a[lane % 16][lane / 16 * 8]);
  const uint4 right = load_transposed_tiles(&b[lane % 16][lane / 16 * 8]);
  float sums[4] = {};
  multiply_add<detail::Half>(sums, left, right.x, right.y);
  for (int i = 0; i < 4; ++i) p.out[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = sums[i];
}

}  // namespace tenscope::testing
