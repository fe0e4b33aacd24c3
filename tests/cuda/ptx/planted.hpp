// The arguments of the kernels in planted.cu.
#pragma once

#include <cstdint>

namespace tenscope::testing {

/// One block reverses a row through shared memory.
struct Reverse {
  static constexpr int kLength = 64;
  enum Fault : uint8_t {
    none,
    no_barrier,
    overrun,
    shared_overrun,
    unwritten,
    unawaited_copy,
    misaligned
  };
  const float* in;
  float* out;
  Fault fault;
};

/// One warp computes out [16, 8] = a [16, 16] times the left half of b [16, 16], from f16.
struct TileProduct {
  const uint16_t* a;
  const uint16_t* b;
  float* out;
};

}  // namespace tenscope::testing
