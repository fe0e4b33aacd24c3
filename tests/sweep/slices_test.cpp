// A slice at the end of a model spares the rows that it drops.
#include <doctest/doctest.h>

#include "support/checks.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

constexpr int64_t kSliceBatch = 2;
constexpr int64_t kSliceTokens = 9;
constexpr int64_t kSliceWidth = 8;
constexpr int64_t kRowFlops = 2 * kSliceWidth * kSliceWidth;

struct SlicedCounts {
  int64_t flops = 0;
  /// Of the steps with products.
  int64_t executed_flops = 0;
};

// Eager ops, which skip nothing, give the expected values and the model's FLOPs.
SlicedCounts check_against_eager(const std::function<Tensor(const Tensor&)>& forward) {
  const Tensor x = Tensor::random({kSliceBatch, kSliceTokens, kSliceWidth}, 1);
  const Model planned("sliced", forward, {.threads = 1});
  const Model eager("sliced", forward, {.threads = 1, .eager = true});
  CHECK(relative_error(planned.run(x).to_vector(), eager.run(x).to_vector()) < 1e-6);
  const auto count = [&](const Model& model) {
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    model.run(x);
    SlicedCounts counts;
    for (const Report report = profiler.report(); const OpStats& op : report.results.at(0).ops) {
      counts.flops += op.flops;
      counts.executed_flops += op.flops > 0 ? op.executed_flops : 0;
    }
    return counts;
  };
  const SlicedCounts counts = count(planned);
  CHECK(counts.flops == count(eager).flops);
  return counts;
}

const Tensor kSliceWeight = Tensor::random({kSliceWidth, kSliceWidth}, 2);

TEST_CASE("products before a slice compute only its rows, and keep the model's FLOPs") {
  const SlicedCounts last_rows = check_against_eager(
      [](const Tensor& x) { return linear(linear(x, kSliceWeight), kSliceWeight).slice(1, 6, 9); });
  CHECK(last_rows.flops == 2 * kSliceBatch * kSliceTokens * kRowFlops);
  CHECK(last_rows.executed_flops == 2 * kSliceBatch * 3 * kRowFlops);

  // The tokens are merged with the batch on either side.
  for (const bool tokens_first : {false, true}) {
    const SlicedCounts merged = check_against_eager([=](const Tensor& x) {
      const Tensor ordered = tokens_first ? x.transpose(0, 1) : x;
      const Tensor y = linear(ordered.reshape({-1, kSliceWidth}), kSliceWeight);
      return y.reshape(ordered.shape()).select(tokens_first ? 0 : 1, 4);
    });
    CHECK(merged.executed_flops == kSliceBatch * kRowFlops);
  }
}

TEST_CASE("a slice passes a transformer's block as far as its queries and their mask") {
  const Tensor mask = Tensor::random({kSliceTokens, kSliceTokens}, 3);
  const Tensor positions = Tensor::random({kSliceTokens, 1}, 4);
  const Tensor gain = Tensor::random({kSliceWidth}, 5);
  const SlicedCounts counts = check_against_eager([&](const Tensor& x) {
    const auto heads = [](const Tensor& of) {
      return of.reshape({kSliceBatch, kSliceTokens, 2, -1}).transpose(1, 2);
    };
    const Tensor mixed = masked_attention(heads(linear(x, kSliceWeight)), heads(x), heads(x), mask);
    const Tensor y = x * positions + mixed.transpose(1, 2).reshape(x.shape());
    return (y * tanh(linear(layer_norm(y, gain, gain), kSliceWeight))).select(1, 2);
  });
  CHECK(counts.executed_flops < counts.flops / 4);
}

TEST_CASE("a value that is needed whole, or in two parts, is computed whole") {
  const auto uses = std::to_array<Tensor (*)(const Tensor&)>({
      [](const Tensor& y) { return y.slice(1, 0, 1) * mean(y); },
      [](const Tensor& y) { return y.select(1, 0) * y.select(1, 1); },
      [](const Tensor& y) { return softmax(y, 1).select(1, 0); },
      [](const Tensor& y) { return y.select(2, 0); },
      [](const Tensor& y) {
        return y.reshape({kSliceBatch, 6, 12}).select(1, 1);
      },
  });
  for (const auto use : uses) {
    const SlicedCounts counts =
        check_against_eager([=](const Tensor& x) { return use(linear(x, kSliceWeight)); });
    CHECK(counts.executed_flops == counts.flops);
  }
}

}  // namespace
}  // namespace tenscope::testing
