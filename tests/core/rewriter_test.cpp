// A back end's own rules, and what they can see of constants.
#include "tenscope/detail/rewriter.hpp"

#include <doctest/doctest.h>

#include "core/planted.hpp"
#include "support/op_cases.hpp"
#include "support/steps.hpp"
#include "tenscope/detail/executor.hpp"
#include "tenscope/detail/ops/matrix.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

struct QuantizedWeight {
  Tensor integers;
  Tensor scale;
};

// `weight` as int8 values times a scale, under any views.
std::optional<QuantizedWeight> as_quantized(const Rewriter& graph, const Tensor& weight) {
  if (const auto view = graph.producer<ViewOp>(weight)) {
    std::optional<QuantizedWeight> inner = as_quantized(graph, view.inputs[0]);
    if (inner) inner->integers = view.op->of(inner->integers);
    return inner;
  }
  const auto product = graph.producer<ArithmeticOp>(weight);
  if (!product || product.op->arithmetic != Arithmetic::multiply) return std::nullopt;
  const auto cast = graph.producer<CopyOp>(product.inputs[0]);
  if (!cast || cast.inputs[0].dtype() != DType::i8) return std::nullopt;
  return QuantizedWeight{cast.inputs[0], product.inputs[1]};
}

// Convolves with the whole numbers, and scales the result.
class ScalesAfterwards final : public ForwardingBackend {
 public:
  ScalesAfterwards() : ForwardingBackend({.threads = 1}) {}

  std::vector<RewriteRule> rules() const override {
    return {[this](Rewriter& graph, const GraphNode& node) {
      const auto conv = match<Conv2dOp>(node);
      if (conv) found = as_quantized(graph, conv.inputs[ProductOp::kWeight]);
      if (!conv || !found) return Tensor();
      const Tensor sums = conv2d(graph.mapped(conv.inputs[ProductOp::kX]),
                                 found->integers.to(DType::f32), {}, conv.op->options);
      return sums * found->scale.reshape({-1, 1, 1});
    }};
  }

  mutable std::optional<QuantizedWeight> found;
};

}  // namespace

TEST_CASE("a back end's rule finds an int8 weight and its scale in front of a convolution") {
  std::atomic<int> reads = 0;
  const Tensor stored = make_typed_constant({DType::i8, {2, 3}}, [&](std::span<std::byte> to) {
    ++reads;
    std::ranges::copy(std::as_bytes(std::span<const int8_t>({{1, -2, 3, 127, 0, -128}})),
                      to.begin());
  });
  const Tensor scale = make_constant({2, 1}, [&](std::span<float> to) {
    ++reads;
    std::ranges::copy(std::array{0.5F, 0.25F}, to.begin());
  });
  const Forward forward = [&](Inputs in) {
    return std::vector{conv2d(in[0], (stored.to(DType::f32) * scale).reshape({2, 3, 1, 1}))};
  };
  const auto backend = std::make_shared<ScalesAfterwards>();
  const Graph graph = optimize(capture({{DType::f32, {1, 3, 1, 1}}}, forward), *backend);
  REQUIRE(backend->found);
  CHECK(backend->found->integers.shares_storage_with(stored));
  CHECK(type_of(backend->found->integers) == TensorType{DType::i8, {2, 3, 1, 1}});
  CHECK(backend->found->scale.shares_storage_with(scale));
  CHECK(steps_in(graph) == "conv2d multiply");
  CHECK(reads == 0);

  const Tensor x = Tensor::from({1, 3, 1, 1}, {1, 10, 100});
  Tensor y;
  Executor(forward, backend, false).run({&x, 1}, {&y, 1});
  CHECK(y.to_vector() == std::vector<float>{(1 - 20 + 300) * 0.5F, (127 - 12800) * 0.25F});
}

TEST_CASE("constants that are computed alike are one, however often they are derived") {
  const Tensor w = weight({2, 3});
  const auto derived = [&](float factor) { return relu(w.transpose(0, 1) * factor); };
  CHECK(derived(2).shares_storage_with(derived(2)));
  CHECK_FALSE(derived(2).shares_storage_with(derived(3)));
  CHECK_FALSE(relu(w).shares_storage_with(relu(weight({2, 3}))));
}

}  // namespace tenscope::testing
