#include "int8_checks.hpp"
#include "support/checks.hpp"
#include "support/guarded_backend.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/runtime.hpp"

namespace tenscope::testing {
namespace {

using detail::Int8ProductOp;
using detail::Quantization;

// Gives the names of the kernels that ran.
template <class Test>
std::set<std::string> on_each_int8_target(Test test) {
  std::set<std::string> kernels;
  int threads = 1;
  for (const std::string& target : detail::int8_targets()) {
    CAPTURE(target);
    threads = 4 - threads;
    const auto backend = std::make_shared<GuardedBackend>(
        ContextOptions{.kernels = "tuned:" + target, .threads = threads});
    detail::Runtime runtime(backend);
    const detail::Runtime::Binding binding(runtime);
    test();
    kernels.insert(backend->kernels_run().begin(), backend->kernels_run().end());
  }
  return kernels;
}

Int8Case random_convolution(Dice& dice) {
  const int64_t groups = dice.pick({1, 1, 1, 2, 5, 19, 70});
  const bool depthwise = groups > 1 && dice.below(3) > 0;
  const int64_t in = depthwise    ? 1
                     : groups > 5 ? dice.between(1, 4)
                                  : dice.pick({1, 3, 4, 6, 7, 16, 33});
  const int64_t out = depthwise    ? 1
                      : groups > 5 ? dice.between(1, 4)
                                   : dice.pick({1, 5, 16, 24, 48, 70});
  const Size2d window(dice.pick({1, 1, 2, 3, 3, 5}), dice.pick({1, 1, 2, 3, 3, 5}));
  const Conv2dOptions options{{dice.pick({1, 1, 2, 3}), dice.pick({1, 1, 2, 3})},
                              {dice.pick({0, 0, 1, 4}), dice.pick({0, 0, 1, 4})},
                              {dice.pick({1, 1, 2}), dice.pick({1, 1, 2})},
                              groups};
  const bool asymmetric = dice.below(4) == 0;
  return {{dice.between(1, 3), groups * in, (window.height - 1) * 2 + dice.between(1, 8),
           (window.width - 1) * 2 + dice.between(1, 12)},
          {groups * out, in, window.height, window.width},
          options,
          dice.pick({Fill::random, Fill::extremes}),
          dice.pick({Fill::random, Fill::extremes}),
          asymmetric,
          !asymmetric && in % 2 == 0};
}

TEST_CASE("int8 sums are exact on every target and thread count, with inputs chosen to saturate") {
  std::vector<Int8Case> cases = small_saturating_cases();
  const Conv2dOptions same{.padding = 1};
  for (const Fill weights : {Fill::greatest, Fill::least}) {
    cases.push_back({{7, 4099}, {17, 4099}, {}, Fill::greatest, weights});
    cases.push_back({{7, 4098}, {17, 4098}, {}, Fill::greatest, weights, false, true});
    for (const Fill pixels : {Fill::greatest, Fill::least}) {
      // On each side of the most channels that Winograd's sums have room for.
      for (const int64_t channels : {227, 228, 513}) {
        cases.push_back({{1, channels, 4, 4}, {16, channels, 3, 3}, same, pixels, weights});
      }
    }
  }
  cases.push_back({{3, 33, 14, 15}, {70, 33, 3, 3}, same});
  cases.push_back({{2, 229, 7, 7}, {70, 229, 3, 3}, same});
  cases.push_back({{1, 24, 30, 42}, {24, 24, 3, 3}, Conv2dOptions{}});
  cases.push_back({{2, 3, 40, 70}, {8, 3, 7, 7}, Conv2dOptions{.stride = 2, .padding = 3}});
  cases.push_back(
      {{2, 96, 19, 30}, {96, 1, 3, 3}, Conv2dOptions{.stride = 2, .padding = 1, .groups = 96}});
  for (int64_t rows = 1; rows <= 26; ++rows) cases.push_back({{rows, 12}, {rows * 5, 12}});
  cases.push_back({{700, 64}, {130, 64}});
  Dice dice(15);
  for (int i = 0; i < 120; ++i) cases.push_back(random_convolution(dice));

  const std::vector<Int8Operands> all(cases.begin(), cases.end());
  const auto kernels =
      on_each_int8_target([&] { std::ranges::for_each(all, &Int8Operands::check_sums); });
  for (const char* name : {"int8_gemm", "int8_depthwise", "int8_winograd"})
    CHECK(kernels.contains(name));
}

TEST_CASE("the int8 epilogue is within one step of the reference, and the same on every target") {
  using detail::Activation;
  const std::map<Activation, double (*)(double)> activations = {
      {Activation::none, [](double x) { return x; }},
      {Activation::relu, [](double x) { return std::max(x, 0.0); }},
      {Activation::relu6, [](double x) { return std::clamp(x, 0.0, 6.0); }},
      {Activation::silu, [](double x) { return x / (1 + std::exp(-x)); }}};
  Dice dice(1);
  for (const Int8Case& it : {Int8Case{{1, 32, 9, 6}, {91, 32, 3, 3}, Conv2dOptions{.padding = 1}},
                             Int8Case{{11, 288}, {75, 288}}}) {
    Int8Operands operands(it);
    const Shape shape = operands.sums.shape();
    const int64_t channels = shape[1];
    operands.inputs[Int8ProductOp::kWeightScale] = Tensor::random({channels}, 1) * 1e-4F + 4e-4F;
    operands.inputs[Int8ProductOp::kXScale] =
        Tensor::random({it.options ? 1 : shape[0]}, 2) * 0.01F + 0.05F;
    operands.inputs[Int8ProductOp::kBias] = Tensor::random({channels}, 3);
    const std::vector<float> scales = operands.inputs[Int8ProductOp::kWeightScale].to_vector();
    const std::vector<float> x_scales = operands.inputs[Int8ProductOp::kXScale].to_vector();
    const std::vector<float> biases = operands.inputs[Int8ProductOp::kBias].to_vector();
    for (const auto& entry : activations) {
      for (const DType result : {DType::u8, DType::f32}) {
        const bool byte_residual = dice.below(2) == 0;
        Int8ProductOp& op = operands.op;
        op.activation = entry.first;
        op.result = result;
        op.output = {0.06F, 71};
        op.residual = byte_residual ? Quantization{0.02F, 99} : Quantization{};
        const Tensor residual =
            byte_residual ? eight_bit(shape, DType::u8, Fill::random, dice) : Tensor::random(shape);
        operands.inputs[Int8ProductOp::kResidual] = residual;
        std::vector<double> expected = operands.sums.values;
        const std::vector<float> terms = residual.to_vector();
        for (size_t i = 0; i < expected.size(); ++i) {
          const size_t channel = i / (shape.elements() / shape[0] / channels) % channels;
          const double y = entry.second(
              expected[i] * scales[channel] * x_scales[it.options ? 0 : i / channels] +
              biases[channel] + (double{terms[i]} - op.residual.zero_point) * op.residual.scale);
          expected[i] = result == DType::u8 ? std::clamp(y / 0.06 + 71, 0.0, 255.0) : y;
        }
        std::vector<float> first;
        on_each_int8_target([&] {
          INFO(op.attributes());
          const std::vector<float> got = operands.run().to_vector();
          CHECK(std::ranges::equal(got, expected, [&](double a, double b) {
            return std::abs(a - b) <= (result == DType::u8 ? 0.501 : 2e-5);
          }));
          if (first.empty()) first = got;
          if (entry.first != Activation::silu) CHECK(got == first);
        });
      }
    }
  }
}

TEST_CASE("quantising rounds ties to even and saturates, at any length") {
  const std::vector<float> x = {-1, 1, 3, 5, -1e30F, 1e30F, NAN, -INFINITY, INFINITY, 501, 503, -7};
  const std::vector<float> expected = {3, 3, 5, 5, 0, 255, 0, 0, 255, 253, 255, 0};
  on_each_int8_target([&] {
    for (const int64_t copies : {1, 3, 17}) {
      const Tensor many = Tensor::from({1, 12}, x).expand({copies, 12}).contiguous();
      const Tensor got = detail::quantize(many, Quantization{2, 3});
      CHECK(got.to_vector() == Tensor::from({1, 12}, expected).expand({copies, 12}).to_vector());
      CHECK(detail::dequantize(got, Quantization{2, 3}).to_vector().back() == -6);
    }
  });
}

TEST_CASE("each row is quantised to its own range, and one that is not finite spoils no other") {
  const Tensor x = Tensor::random({5, 131}) * Tensor::from({5, 1}, {1, 1e-6F, 1e6F, 0, 1});
  x.data()[4 * 131 + 130] = INFINITY;
  on_each_int8_target([&] {
    const auto parts =
        detail::apply_all(std::make_shared<detail::DynamicQuantizeOp>(true), {x}, {});
    const Tensor back =
        detail::dequantize(parts[0], parts[1].reshape({5, 1}), parts[2].reshape({5, 1}));
    for (int64_t row = 0; row < 4; ++row) {
      CHECK(relative_error(back.select(0, row).to_vector(), x.select(0, row).to_vector()) < 0.005);
    }
    CHECK(std::isnan(parts[1].to_vector()[4]));
  });
}

TEST_CASE("bytes are pooled and added as the floats that they stand for") {
  Dice dice(2);
  for (const int64_t channels : {3, 24, 100}) {
    const Tensor a = eight_bit({2, channels, 7, 9}, DType::u8, Fill::random, dice);
    const Tensor b = eight_bit(a.shape(), DType::u8, Fill::random, dice);
    const Pool2dOptions pool{3, 2, 1};
    const auto add = std::make_shared<detail::Int8AddOp>();
    add->terms = {{{0.5F, 7}, {0.25F, 200}}};
    add->output = {0.5F, 31};
    std::vector<double> sums = reference::Array::of(a.to(DType::f32)).values;
    const std::vector<float> second = b.to_vector();
    for (size_t i = 0; i < sums.size(); ++i) {
      sums[i] = std::clamp(std::nearbyint(sums[i] - 7 + (second[i] - 200) / 2) + 31, 0.0, 255.0);
    }
    on_each_int8_target([&] {
      CHECK(std::ranges::equal(
          max_pool2d(a, pool).to_vector(),
          reference::max_pool2d(reference::Array::of(a.to(DType::f32)), pool).values));
      CHECK(std::ranges::equal(detail::apply(add, {a, b}).to_vector(), sums));
    });
  }
}

TEST_CASE("int8 attention is near the reference, and a masked token changes nothing") {
  const auto op = std::make_shared<detail::AttentionOp>();
  op->in_int8 = true;
  for (const auto& sizes :
       {std::array<int64_t, 4>{29, 70, 64, 64}, {17, 9, 10, 67}, {5, 131, 72, 8}}) {
    const int64_t keys = sizes[1];
    const Tensor q = Tensor::random({2, 2, sizes[0], sizes[2]}, 1);
    const Tensor k = Tensor::random({2, 2, keys, sizes[2]}, 2);
    const Tensor v = Tensor::random({2, 2, keys, sizes[3]}, 3);
    const auto seen = [&](const Tensor& x) {
      return reference::Array::of(x.slice(2, 0, keys - 2));
    };
    const auto expected = reference::attention(reference::Array::of(q), seen(k), seen(v));
    const Tensor mask = Tensor::zeros({keys});
    const Tensor louder = Tensor::full({keys, 1}, 1);
    for (const int64_t i : {keys - 2, keys - 1}) {
      mask.data()[i] = -INFINITY;
      louder.data()[i] = 1000;
    }
    on_each_int8_target([&] {
      const std::vector<float> got = detail::apply(op, {q, k, v, mask}).to_vector();
      CHECK(relative_error(got, expected.values) < 0.015);
      CHECK(detail::apply(op, {q, k * louder, v * louder, mask}).to_vector() == got);
    });
  }
}

TEST_CASE("weights are rounded by channel, and the mean error is what rounding took away") {
  const Tensor weight = Tensor::from({2, 2, 1, 2}, {127, 0.4F, -2.5F, 1, 0, 0, 0, 0});
  const auto parts = detail::apply_all(std::make_shared<detail::QuantizeWeightOp>(false),
                                       {weight, Tensor::from({2}, {10, 100})}, {});
  CHECK(parts[0].to_vector() == std::vector<float>{127, 0, -2, 1, 0, 0, 0, 0});
  CHECK(parts[1].to_vector() == std::vector<float>{1, 1});
  CHECK(parts[2].to_vector()[0] == doctest::Approx(10 * 0.4 - 100 * 0.5));
}

TEST_CASE("the rounding errors of a window sum to half a step at most") {
  const Tensor weight =
      Tensor::from({1, 2, 2, 2}, {127, 1.3F, 2.4F, 3.2F, -0.4F, -0.45F, -0.3F, -0.42F});
  CHECK(detail::apply_all(std::make_shared<detail::QuantizeWeightOp>(false), {weight, {}}, {})[0]
            .to_vector() == std::vector<float>{127, 1, 3, 3, 0, -1, 0, -1});
}

TEST_CASE("a scale grows until no pair of channels can saturate a 16-bit sum") {
  const auto op = std::make_shared<detail::QuantizeWeightOp>(true);
  // The channels of the first tap sum to 254, and taps are not paired with each other.
  const auto parts = detail::apply_all(
      op, {Tensor::from({2, 2, 1, 2}, {127, 10, 127, -10, 127, 127, -127, 0}), {}}, {});
  CHECK(parts[1].to_vector() == std::vector<float>{2, 1});
  CHECK(parts[0].to_vector() == std::vector<float>{64, 5, 64, -5, 127, 127, -127, 0});

  const Tensor random = detail::apply_all(op, {Tensor::random({50, 64}, 1), {}}, {})[0];
  const Tensor pairs = sum(random.to(DType::f32).reshape({-1, 2}), {1});
  CHECK(amax(pairs * pairs).to_vector()[0] <= 128 * 128);
}

}  // namespace
}  // namespace tenscope::testing
