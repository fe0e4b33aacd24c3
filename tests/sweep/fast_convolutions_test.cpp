// The tuned set's fusions and fast convolutions that need more than the op cases' small shapes,
// against the `blas` set, which has none of them.
#include <doctest/doctest.h>

#include "constants.hpp"
#include "support/checks.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

Tensor random_filters(const Shape& shape) {
  return constant_of(Tensor::random(shape, shape.elements()));
}

void check_kernel(const std::string& kernel, const Shape& input,
                  const std::function<Tensor(const Tensor&)>& forward, int most_threads) {
  CAPTURE(kernel);
  const Tensor x = Tensor::random(input, 1);
  const std::vector<float> expected = Model("net", forward, {.kernels = "blas"}).run(x).to_vector();
  // Only this target's balance is the same on every machine.
  const std::string kernels = "tuned:" + detail::simd_targets().back();
  for (const int threads : {2, most_threads}) {
    CHECK(relative_error(Model("net", forward, {.threads = threads}).run(x).to_vector(), expected) <
          1e-5);
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    const Model model("net", forward, {.kernels = kernels, .threads = threads});
    CHECK(relative_error(model.run(x).to_vector(), expected) < 1e-5);
    if (kernels == "tuned:avx512") continue;  // a build for that target alone
    CHECK(std::ranges::count(profiler.report().results.at(0).ops, kernel, &OpStats::kernel) == 1);
  }
}

TEST_CASE("two 1x1 convolutions run together, and the first one's result stays for later steps") {
  const Tensor wide = random_filters({72, 3, 1, 1});
  const Tensor narrow = random_filters({3, 72, 1, 1});
  const auto forward = [=](const Tensor& x) {
    const Tensor y = relu(conv2d(x, wide, random_filters({72})));
    return sigmoid(conv2d(y, narrow, random_filters({3}))) * amax(y, {1}, true);
  };
  check_kernel("paired_gemm", {2, 3, 127, 117}, forward, 3);
}

TEST_CASE("an inverted residual block runs in bands, at either stride and any width") {
  // 80 channels are a panel and a vector on AVX-512.
  const Tensor wide = random_filters({80, 5, 1, 1});
  const Tensor filters = random_filters({80, 1, 3, 3});
  const Tensor narrow = random_filters({5, 80, 1, 1});
  for (const int64_t stride : {1, 2}) {
    const auto forward = [=](const Tensor& x) {
      const Tensor y = conv2d(relu6(conv2d(x, wide, random_filters({80}))), filters,
                              random_filters({80}), {stride, 1, 1, 80});
      return stride == 1 ? conv2d(relu6(y), narrow) + x : conv2d(y, narrow, random_filters({5}));
    };
    for (const Shape& input : {Shape{1, 5, 41, 15}, Shape{3, 5, 18, 30}, Shape{2, 5, 24, 127}}) {
      check_kernel("band_by_band", input, forward, 3);
    }
  }
}

TEST_CASE("a block with few outputs takes any number of them, a residual and any activation") {
  // On AVX-512 these interleave two terms, in one to four vectors.
  for (const int64_t outputs : {7, 16, 24, 31, 32}) {
    CAPTURE(outputs);
    const auto forward = [=](const Tensor& x) {
      const Tensor y = conv2d(x, random_filters({40, 1, 3, 3}), {}, {1, 1, 1, 40});
      const Tensor z = conv2d(y, random_filters({outputs, 40, 1, 1}), random_filters({outputs}));
      return outputs == 31 ? gelu(z) : relu(z + Tensor::random(z.shape(), 2));
    };
    check_kernel("line_by_line", {1, 40, 13, 17}, forward, 3);
  }
}

TEST_CASE("a stem runs in bands with the separable convolution after it") {
  for (const int64_t channels : {32, 80}) {
    const int64_t stride = channels == 32 ? 1 : 2;
    const auto forward = [=](const Tensor& x) {
      const Tensor stem = silu(conv2d(x, random_filters({channels, 3, 3, 5}),
                                      random_filters({channels}), {3 - stride, {1, 2}}));
      const Tensor y = conv2d(stem, random_filters({channels, 1, 3, 3}), random_filters({channels}),
                              {stride, 1, 1, channels});
      return conv2d(relu6(y), random_filters({16, channels, 1, 1}));
    };
    for (const Shape& input : {Shape{1, 3, 61, 33}, Shape{3, 3, 18, 224}}) {
      check_kernel("band_by_band", input, forward, 3);
    }
  }
}

TEST_CASE(
    "Strassen's product takes strides, padding, an odd width, a residual and any activation") {
  const Tensor weight = random_filters({544, 512, 1, 1});
  const auto forward = [=](const Tensor& x) {
    const Tensor y = conv2d(x, weight, random_filters({544}), {.stride = 2, .padding = {0, 1}});
    return gelu(y + Tensor::random(y.shape(), 2));
  };
  check_kernel("strassen", {1, 512, 11, 67}, forward, 12);
}

}  // namespace
}  // namespace tenscope::testing
