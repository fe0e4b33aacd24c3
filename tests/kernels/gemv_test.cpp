// Products of one row, and the narrow last panel that they share with all others.
#include <doctest/doctest.h>

#include "cpu/simd/tuning.hpp"
#include "kernel_sets.hpp"
#include "support/op_cases.hpp"

namespace tenscope::testing {
namespace {

using reference::Array;

// The weight is no constant, so every CPU takes the plain product.
void check_one_row(int64_t columns, int64_t depth) {
  CAPTURE(columns);
  CAPTURE(depth);
  const Tensor batch = Tensor::random({2, depth}, 1);
  const Tensor weight = Tensor::random({columns, depth}, 2);
  const Tensor bias = Tensor::random({columns}, 3);
  const Array expected =
      linear(Array::of(batch.slice(0, 0, 1)), Array::of(weight), Array::of(bias));
  for (const std::string& kernels : kernel_sets()) {
    for (const int threads : {1, 3}) {
      CAPTURE(kernels);
      CAPTURE(threads);
      const Context context({.kernels = kernels, .threads = threads});
      const Tensor alone = linear(batch.slice(0, 0, 1), weight, bias);
      CHECK(difference(alone, expected, {2e-6, 4e-6}) == "");
      if (kernels == "blas") continue;
      CHECK(alone.to_vector() == linear(batch, weight, bias).slice(0, 0, 1).to_vector());
    }
  }
}

}  // namespace

TEST_CASE("one row gets the result that it gets in a batch, whatever the width of the last panel") {
  for (const int64_t columns : {193, 210, 227, 256}) {
    for (const int64_t depth : {1, 7, 67}) check_one_row(columns, depth);
  }
}

TEST_CASE("one row takes weights that exceed L2, in several groups of panels and depth blocks") {
  check_one_row(1100, 811);
  check_one_row(201, 4201);
}

TEST_CASE("one row prefetches further, the further from the core a model's weights are") {
  detail::cpu::Tuning tuning = detail::cpu::kAvx512Tuning;
  tuning.l2_bytes = 1 << 20;
  tuning.last_cache_bytes = 16 << 20;
  const auto ahead = [&](int64_t mib, int threads) {
    return tuning.row_streams(mib << 20, threads).rows_ahead;
  };
  CHECK(ahead(1, 1) == 0);
  CHECK(ahead(2, 2) == 0);
  CHECK(ahead(2, 1) > 0);
  CHECK(ahead(17, 1) > ahead(16, 1));
}

}  // namespace tenscope::testing
