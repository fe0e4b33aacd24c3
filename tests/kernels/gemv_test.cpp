// Products of one row, and the narrow last panel that they share with all others.
#include <doctest/doctest.h>

#include <numeric>

#include "cpu/simd/pack.hpp"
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

// Which CPUs and models stream is a matter of tuning, so this asks the kernel itself. Small
// integers make each sum exact.
TEST_CASE("streams of any number and length give each column its sum, from any row of the panels") {
  using namespace detail::cpu;
  constexpr int64_t kDepth = 45;
  const auto numbers = [](int64_t count, int period) {
    std::vector<float> values(count);
    for (int i = 0; float& value : values) value = static_cast<float>(i++ * 5 % period) - 4;
    return values;
  };
  const std::vector<float> x = numbers(kDepth, 7);
  for (const SimdKernels* simd : supported_simd_kernels()) {
    for (const int64_t columns : {3, 66, 147, 290, 1087}) {
      const Packing packing(*simd);
      const std::vector<float> weight = numbers(columns * kDepth, 13);
      const std::vector<float> bias = numbers(columns, 11);
      std::vector<float> packed(packing.padded(columns) * kDepth);
      for (int64_t i = 0; i < columns * kDepth; ++i) {
        packed[packing.offset(i / kDepth, i % kDepth, columns, kDepth)] = weight[i];
      }
      for (const int64_t first : {0, 10, 44}) {
        INFO(simd->name, ", ", columns, " columns, from row ", first);
        std::vector<float> out = numbers(columns, 17);
        std::vector<float> expected(columns);
        for (int64_t c = 0; c < columns; ++c) {
          const float sum = std::inner_product(x.begin() + first, x.end(),
                                               &weight[c * kDepth + first], bias[c] + out[c]);
          expected[c] = std::max(sum, 0.0F);
        }
        simd->gemm({.rows = 1,
                    .columns = columns,
                    .length = kDepth - first,
                    .a = &x[first],
                    .panels = packed.data(),
                    .panel_stride = kDepth * packing.width,
                    .panel_row = first,
                    .row_streams = {kMostRowStreams, 32},
                    .out = out.data(),
                    .bias = bias.data(),
                    .addend = out.data(),
                    .activation = detail::Activation::relu});
        CHECK(out == expected);
      }
    }
  }
}

TEST_CASE("one row streams its weights by how far from the core all the model's are") {
  const detail::cpu::Tuning tuning{.l2_bytes = 1 << 20,
                                   .last_cache_bytes = 16 << 20,
                                   .cache_streams = {8},
                                   .memory_streams = {16}};
  const auto panels = [&](int64_t mib, int threads) {
    return tuning.row_streams(mib << 20, threads).panels;
  };
  CHECK(panels(1, 1) == 0);
  CHECK(panels(2, 2) == 0);
  CHECK(panels(2, 1) == 8);
  CHECK(panels(16, 1) == 8);
  CHECK(panels(17, 1) == 16);
}

}  // namespace tenscope::testing
