// The fast inner product on each SIMD target, against sums in double precision. A tuning file
// forces it, since the rule takes it on few CPUs.
#include <doctest/doctest.h>

#include <cmath>

#include "constants.hpp"
#include "support/checks.hpp"
#include "support/op_cases.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/tuning_file.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

using reference::Array;
using Forward = std::function<Tensor(const Tensor&)>;

/// Runs a model of one step, and calls `check(result, step)` for each target. `kernel` is what
/// the step must report.
template <class Check>
void with_inner_product(const Forward& forward, const Tensor& x, int threads, Check check,
                        const std::string& kernel = "fast_inner_product",
                        const std::string& forced = "fast_inner_product") {
  const TempDir dir;
  ModelOptions options{.threads = threads, .tune = true, .tuning_file = dir.path() / "t.json"};
  Model("net", forward, options).run(x);
  detail::Tunings tunings = detail::read_tunings(options.tuning_file).value();
  auto& choices = tunings.begin()->second;
  REQUIRE(choices.size() == 1);
  const std::string step = choices.begin()->first.substr(std::string_view("tuned").size());
  for (const std::string& target : detail::simd_targets()) {
    CAPTURE(target);
    options.kernels = "tuned:" + target;
    choices[options.kernels + step] = forced;
    write_file(options.tuning_file, detail::tunings_as_json(tunings));
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    const Tensor result = Model("net", forward, options).run(x);
    const std::vector<OpStats> steps = profiler.report().results.at(0).ops;
    const auto product = std::ranges::max_element(steps, {}, &OpStats::flops);
    CHECK(product->kernel == kernel);
    check(result, *product);
  }
}

Forward linear_of(const Tensor& weight, const Tensor& bias) {
  return [=](const Tensor& x) { return linear(x, constant_of(weight), constant_of(bias)); };
}

/// From 10^-decades to 10^decades, in no order.
Tensor magnitudes(const Shape& shape, int decades) {
  Tensor tensor = Tensor::empty(shape);
  int index = 0;
  for (float& value : tensor.data()) {
    value = std::pow(10.0F, static_cast<float>(index++ * 7 % (2 * decades + 1) - decades));
  }
  return tensor;
}

TEST_CASE("the fast inner product takes any rows and columns, and blocks of the depth") {
  struct Sizes {
    int64_t rows, columns, depth;
    int threads;
  };
  for (const Sizes at : {Sizes{1, 277, 784, 1}, Sizes{11, 81, 1552, 2}, Sizes{97, 110, 64, 3},
                         Sizes{25, 64, 128, 1}, Sizes{13, 70, 96, 2}}) {
    CAPTURE(at.rows);
    const Tensor x = Tensor::random({at.rows, at.depth}, 1);
    const Tensor weight = Tensor::random({at.columns, at.depth}, 2);
    const Tensor bias = Tensor::random({at.columns}, 3);
    const Array expected = linear(Array::of(x), Array::of(weight), Array::of(bias));
    with_inner_product(linear_of(weight, bias), x, at.threads,
                       [&](const Tensor& result, const OpStats& step) {
                         CHECK(difference(result, expected, {2e-6, 4e-6}) == "");
                         CHECK(step.flops == 2 * at.rows * at.columns * at.depth);
                         const int64_t multiplied = step.executed_flops - at.rows * at.columns;
                         CHECK(3 * multiplied >= 2 * step.flops);
                         CHECK(4 * multiplied <= 3 * step.flops);
                         if (at.depth % 48 == 0) CHECK(3 * multiplied == 2 * step.flops);
                       });
  }
}

TEST_CASE("the fast inner product convolves with strides, padding, a residual and an activation") {
  const Tensor x = Tensor::random({2, 96, 3, 5}, 1);
  const Tensor weight = Tensor::random({70, 96, 3, 3}, 2);
  const Tensor bias = Tensor::random({70}, 3);
  const Tensor residual = Tensor::random({2, 70, 2, 3}, 4);
  const Conv2dOptions options{.stride = 2, .padding = 1};
  const auto forward = [=](const Tensor& input) {
    return gelu(conv2d(input, constant_of(weight), constant_of(bias), options) + residual);
  };
  const Array expected =
      gelu(conv2d(Array::of(x), Array::of(weight), Array::of(bias), options) + Array::of(residual));
  with_inner_product(forward, x, 2, [&](const Tensor& result, const OpStats&) {
    CHECK(difference(result, expected, {2e-6, 4e-6}) == "");
  });
}

TEST_CASE("the fast inner product is as accurate for rows, columns and terms of any magnitude") {
  const Tensor of_rows = magnitudes({9, 1}, 20);
  const Tensor of_columns = magnitudes({64}, 8);
  const Tensor of_terms = magnitudes({768}, 6);
  // All positive, so that the products of neighbouring inputs would not cancel by themselves.
  const Tensor x = (relu(Tensor::random({9, 768}, 1)) + 3.0F) * of_rows * of_terms;
  const Tensor weight = Tensor::random({64, 768}, 2) * of_columns.reshape({64, 1}) / of_terms;
  const Tensor sizes = of_rows * of_columns;
  const Array expected = linear(Array::of(x), Array::of(weight)) / Array::of(sizes);
  with_inner_product(linear_of(weight, Tensor::zeros({64})), x, 1,
                     [&](const Tensor& result, const OpStats&) {
                       CHECK(difference(result / sizes, expected, {2e-6, 4e-6}) == "");
                     });
}

TEST_CASE("in the fast inner product zeros give the bias, and a NaN keeps to its row or column") {
  const Tensor x = Tensor::random({5, 64}, 1);
  const Tensor weight = Tensor::random({64, 64}, 2);
  const Tensor bias = Tensor::random({64}, 3);
  std::ranges::fill(x.select(0, 1).data(), 0.0F);
  std::ranges::fill(weight.select(0, 7).data(), 0.0F);
  x.data()[3 * 64 + 4] = NAN;
  weight.data()[9 * 64 + 5] = NAN;
  const Array expected = linear(Array::of(x), Array::of(weight), Array::of(bias));
  with_inner_product(linear_of(weight, bias), x, 1, [&](const Tensor& result, const OpStats&) {
    CHECK(difference(result, expected, {2e-6, 4e-6}) == "");
    CHECK(result.select(0, 1).slice(0, 0, 9).to_vector() == bias.slice(0, 0, 9).to_vector());
    CHECK(result.data()[7] == bias.data()[7]);
  });
}

TEST_CASE(
    "an inverted residual block takes the fast inner product, unless either stage is sparse") {
  const Tensor x = Tensor::random({2, 64, 17, 15}, 1);
  const Tensor filters = Tensor::random({144, 1, 3, 3}, 2);
  const Tensor bias = Tensor::random({144}, 3);
  for (const int sparse : {-1, 0, 1}) {
    CAPTURE(sparse);
    const std::array weights = {Tensor::random({144, 64, 1, 1}, 4) / 8.0F,
                                Tensor::random({64, 144, 1, 1}, 5) / 8.0F};
    if (sparse >= 0) std::ranges::fill(weights[sparse].select(0, 9).data().subspan(1), 0.0F);
    const Conv2dOptions options{sparse == 0 ? 2 : 1, 1, 1, 144};
    const auto block = [&](const auto& input, auto of) {
      const auto wide = relu(conv2d(input, of(weights[0]), of(bias)));
      const auto y = conv2d(relu(conv2d(wide, of(filters), of(bias), options)), of(weights[1]));
      return sparse == 0 ? y : y + input;
    };
    const Array expected = block(Array::of(x), [](const Tensor& it) { return Array::of(it); });
    const auto check = [&](const Tensor& result, const OpStats& step) {
      CHECK(difference(result, expected, {2e-6, 4e-6}) == "");
      CHECK((step.executed_flops < step.flops) == (sparse < 0));
    };
    const auto forward = [&](const Tensor& input) {
      return block(input, [](const Tensor& it) { return constant_of(it); });
    };
    const std::string fast = "fast_inner_product_bands";
    with_inner_product(forward, x, 3, check, sparse < 0 ? fast : "band_by_band", fast);
  }
}

TEST_CASE("a filter bank gets the plain product, and keeps a faint band beside a loud one") {
  constexpr int64_t kBands = 264;  // the last panel is narrow
  constexpr int64_t kBins = 4 * kBands;
  const Tensor bank = Tensor::zeros({kBands, kBins});
  for (int64_t bin = 0; bin < kBins; ++bin) bank.data()[bin / 4 * kBins + bin] = 1;
  const Tensor spectrum = magnitudes({3, kBands, 1}, 6).expand({3, kBands, 4}).reshape({3, kBins});
  const Tensor floor = Tensor::full({kBands}, 1e-6F);
  const Array expected = linear(Array::of(spectrum), Array::of(bank), Array::of(floor));
  const auto check = [&](const Tensor& result, const OpStats& step) {
    const Array ratios = Array::of(result) / expected;
    CHECK(difference(Tensor::full(result.shape(), 1), ratios, {3e-7, 3e-7}) == "");
    CHECK(step.executed_flops == step.flops + 3 * kBands);
  };
  with_inner_product(linear_of(bank, floor), spectrum, 2, check, "packed_gemm");

  // Eagerly, with whichever kernel the rule takes here.
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  const Tensor result = linear_of(bank, floor)(spectrum);
  check(result, std::ranges::max(profiler.report().results.at(0).ops, {}, &OpStats::flops));
}

}  // namespace
}  // namespace tenscope::testing
