// Running a model: its weights, its memory, its callers and what the profiler is told.
#include "tenscope/detail/executor.hpp"

#include <doctest/doctest.h>

#include <thread>

#include "core/heap_count.hpp"
#include "core/planted.hpp"
#include "support/checks.hpp"
#include "support/op_cases.hpp"
#include "support/unary_executor.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/error.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

// One of each kind of kernel, on [batch, 3, 24, 24].
Unary small_model(std::atomic<int>* reads = nullptr) {
  return [stem = weight({16, 3, 3, 3}, 1, reads), filter = weight({16, 16, 3, 3}, 2, reads),
          factors = weight({16}), head = weight({10, 16}, 3, reads)](const Tensor& input) {
    Tensor x = max_pool2d(conv2d(input, stem, {}, {1, 1}), {});
    x = relu(batch_norm(conv2d(x, filter, {}, {1, 1}), {factors, factors, factors, factors}) + x);
    x = layer_norm(x.flatten(2).transpose(1, 2), factors, factors);
    const Tensor heads = x.reshape({x.size(0), 144, 2, 8}).transpose(1, 2);
    x = concat({x, attention(heads, heads, heads).transpose(1, 2).reshape(x.shape())}, 1);
    return softmax(linear(mean(gelu(x) * 2.0F, {1}), head));
  };
}

Tensor images(int64_t batch, uint64_t seed = 0) { return Tensor::random({batch, 3, 24, 24}, seed); }

std::shared_ptr<const Backend> cpu() { return make_backend({.threads = 1}); }

const OpStats& op_of_kind(const Result& result, std::string_view kind) {
  const auto op = std::ranges::find(result.ops, kind, &OpStats::kind);
  if (op == result.ops.end()) throw std::runtime_error("no op is a " + std::string(kind));
  return *op;
}

}  // namespace

TEST_CASE("a constant is computed when it is needed, and an eager op packs it once") {
  std::atomic<int> reads = 0;
  const Tensor w = weight({3, 5}, 0, &reads);
  const Tensor derived = relu(w.transpose(0, 1) * 2.0F).select(0, 1);
  CHECK(is_constant(derived));
  CHECK(reads == 0);
  const auto expected = reference::Array::of(weight({3, 5})).slice(1, 1, 2).reshape({3}) * 2.0;
  CHECK(difference(derived, expected, {0, 0}) == "");
  reads = 0;
  for (int64_t rows = 1; rows < 4; ++rows) linear(Tensor::zeros({rows, 5}), w);
  CHECK(reads == 1);
}

TEST_CASE("different views and multiples of one constant are not mistaken for each other") {
  const Tensor w = weight({4, 4});
  const auto values = reference::Array::of(w);
  const auto formula = [](const auto& x, const auto& m) {
    return concat(
        std::vector{linear(x, m), linear(x, m.transpose(0, 1)), linear(x, m.slice(0, 0, 2)),
                    linear(x, m.slice(0, 2, 4)), linear(x, m * 2.0F), linear(x, m * 3.0F),
                    linear(x, softmax(m, 0)), linear(x, softmax(m, 1))},
        1);
  };
  const Tensor x = Tensor::random({3, 4});
  UnaryExecutor executor([&](const Tensor& input) { return formula(input, w); }, cpu(), false);
  CHECK(difference(executor.run(x, {}), formula(reference::Array::of(x), values), {}) == "");
  CHECK(difference(formula(x, w), formula(reference::Array::of(x), values), {}) == "");
}

TEST_CASE("weights are read once for all batch sizes, and go with the model") {
  for (const bool eager : {false, true}) {
    CAPTURE(eager);
    MemoryBooks books;
    std::atomic<int> reads = 0;
    {
      UnaryExecutor executor(small_model(&reads), std::make_shared<LimitedBackend>(books), eager);
      CHECK(executor.output_type({DType::f32, {5, 3, 24, 24}}).shape == Shape{5, 10});
      CHECK(reads == 0);
      for (const int64_t batch : {1, 3, 0, 2, 1}) {
        CHECK(executor.run(images(batch), {}).shape() == Shape{batch, 10});
      }
      CHECK(reads == 3);
      CHECK(books.held_bytes > 0);
    }
    CHECK(books.held_bytes == 0);
  }
}

TEST_CASE("a plan that cannot fit is refused before any memory is taken or weight is read") {
  for (const bool eager : {false, true}) {
    MemoryBooks books{.limit_bytes = 16 * kMiB};
    std::atomic<int> reads = 0;
    UnaryExecutor executor(small_model(&reads), std::make_shared<LimitedBackend>(books), eager);
    CHECK(contains(message_of<OutOfMemory>([&] {
                     executor.prepare({DType::f32, {1000, 3, 24, 24}});
                   }),
                   "the plan for input [1000, 3, 24, 24] needs"));
    CHECK_THROWS_AS(executor.prepare({DType::f32, {INT64_MAX, 3, 24, 24}}), OutOfMemory);
    const TensorType one{DType::f32, {1, 3, 24, 24}};
    CHECK_NOTHROW(executor.require_room({one}, 1, 0));
    CHECK_THROWS_AS(executor.require_room({one}, 1000, 0), OutOfMemory);
    CHECK_THROWS_AS(executor.require_room({one}, 1, 16 * kMiB), OutOfMemory);
    CHECK(books.acquisitions == 0);
    CHECK(reads == 0);
    CHECK(executor.run(images(1), {}).shape() == Shape{1, 10});
  }
}

TEST_CASE("a weight that fails to load can be tried again") {
  bool broken = true;
  const Tensor w = make_constant({1, 1}, [&](std::span<float> values) {
    if (broken) throw InvalidInput("unreadable");
    values[0] = 3;
  });
  UnaryExecutor executor([&](const Tensor& x) { return linear(x, w); }, cpu(), false);
  CHECK_THROWS_WITH(executor.run(Tensor::full({1}, 2), {}), "unreadable");
  broken = false;
  CHECK(executor.run(Tensor::full({1}, 2), {}).to_vector() == std::vector{6.0F});
}

TEST_CASE("an input may be any view, and an output must be fit to write into") {
  for (const bool eager : {false, true}) {
    UnaryExecutor executor([](const Tensor& x) { return x; }, cpu(), eager);
    const Tensor x = Tensor::random({2, 2});
    const auto refusal = [&](const Tensor& output) {
      return message_of<InvalidInput>([&] { executor.run(x, output); });
    };
    CHECK(executor.run(x.transpose(0, 1), {}).to_vector() == x.transpose(0, 1).to_vector());
    CHECK_FALSE(executor.run(x, {}).shares_storage_with(x));
    CHECK(executor.run(Tensor::wrap({0}, {}), Tensor::wrap({0}, {})).elements() == 0);
    CHECK(refusal(Tensor::empty({4})) == "the output is f32 [4], but the model gives f32 [2, 2]");
    CHECK(contains(refusal(Tensor::empty({2, 2}).transpose(0, 1)), "must be a contiguous tensor"));
    CHECK(refusal(x) == "the output overlaps the input");
    CHECK_THROWS_AS(executor.run({}, {}), InvalidInput);
  }
}

TEST_CASE("threads that share an executor get their own results") {
  for (const bool eager : {false, true}) {
    std::atomic<int> reads = 0;
    UnaryExecutor executor(small_model(&reads), make_backend({.threads = 2}), eager);
    std::array<std::string, 4> misses;
    std::vector<std::jthread> threads;
    threads.reserve(misses.size());
    for (int id = 0; id < std::ssize(misses); ++id) {
      threads.emplace_back([&, id] {
        for (int run = 0; run < 10; ++run) {
          const Tensor x = images(1 + run % 3, 10 * id + run);
          misses[id] += difference(executor.run(x, {}), reference::Array::of(small_model()(x)), {});
        }
      });
    }
    threads.clear();
    for (const std::string& miss : misses) CHECK(miss == "");
    CHECK(reads == 3);
  }
}

TEST_CASE("a steady planned run allocates nothing") {
  const Tensor x = images(3);
  const Tensor y = Tensor::empty({3, 10});
  for (const std::string kernels : {"tuned", "blas"}) {
    for (const int threads : {1, 2}) {
      CAPTURE(kernels);
      CAPTURE(threads);
      UnaryExecutor executor(small_model(), make_backend({.kernels = kernels, .threads = threads}),
                             false);
      const int64_t cold = heap_allocations();
      executor.run(x, y);
      const int64_t blocks = executor.allocator_stats().allocations;
      const int64_t warm = heap_allocations();
      for (int run = 0; run < 10; ++run) executor.run(x, y);
      const int64_t steady = heap_allocations();
      CHECK(warm > cold);
      CHECK(steady == warm);
      CHECK(executor.allocator_stats().allocations == blocks);
    }
  }
}

TEST_CASE("only so many plans are kept, but prepared ones stay and so do the weights") {
  std::atomic<int> reads = 0;
  std::map<int64_t, int> captures;
  const Tensor w = weight({4, 4}, 0, &reads);
  const auto forward = [&](const Tensor& x) {
    ++captures[x.size(0)];
    return linear(x, w);
  };
  UnaryExecutor executor(forward, cpu(), false);
  executor.run(Tensor::zeros({1, 4}), {});
  for (int64_t rows = 2; rows < 600; ++rows) executor.output_type({DType::f32, {rows, 4}});
  executor.prepare({DType::f32, {2, 4}});
  CHECK(captures[2] == 2);
  for (int64_t rows = 3; rows < 600; ++rows) executor.run(Tensor::zeros({rows, 4}), {});
  for (const int64_t rows : {599, 2, 1}) executor.run(Tensor::zeros({rows, 4}), {});
  CHECK(captures[599] == 2);
  CHECK(captures[2] == 2);
  CHECK(captures[1] == 2);
  CHECK(reads == 1);
}

TEST_CASE("each op reports its layer, line, FLOPs and the ops that it absorbed") {
  constexpr int kConvLine = __LINE__ + 3;
  const auto forward = [filter = weight({8, 8, 1, 1}), head = weight({5, 8})](const Tensor& x) {
    const LayerScope outer("block");
    const Tensor y = conv2d(x, filter);
    const LayerScope inner("block.act");
    return linear(mean(relu(y), {2, 3}), head) - 2.0F;
  };
  for (const bool eager : {false, true}) {
    CAPTURE(eager);
    UnaryExecutor executor(forward, cpu(), eager);
    const Tensor x = Tensor::random({2, 8, 3, 3});
    executor.run(x, {});
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    for (int i = 0; i < 3; ++i) {
      const Profiler::Run run(profiler);
      executor.run(x, {});
    }
    const Result result = profiler.report().results.at(0);
    const OpStats& conv = op_of_kind(result, "conv2d");
    CHECK(conv.calls == 3);
    CHECK(conv.layer == "block");
    CHECK(conv.file.ends_with("executor_test.cpp"));
    CHECK(conv.line == kConvLine);
    CHECK(conv.flops == 2 * 18 * 8 * 8);
    CHECK(conv.executed_flops == conv.flops + (eager ? 0 : 18 * 8));
    CHECK(conv.output_shape == std::vector<int64_t>{2, 8, 3, 3});
    using Names = std::vector<std::string>;
    CHECK(conv.absorbed == (eager ? Names{} : Names{"relu"}));
    CHECK(conv.absorbed_layers == (eager ? Names{} : Names{"block.act"}));
    // The change of layout that the convolution asked for is charged to it.
    CHECK(op_of_kind(result, "copy").layer == "block");
    CHECK(op_of_kind(result, "copy").line == kConvLine);
    CHECK(op_of_kind(result, "mean").bytes == (18 + 2) * 8 * 4);
    CHECK(op_of_kind(result, "subtract").line == kConvLine + 2);
    CHECK(op_of_kind(result, "linear").flops == 2 * 2 * 8 * 5);
    CHECK(result.ops.size() == (eager ? 6 : 5));
    CHECK(result.memory->current_bytes == 0);
  }
}

TEST_CASE("contexts nest, and may end in any order") {
  const auto kernels = [] { return Runtime::current({}).backend().options().kernels; };
  auto outer = std::make_unique<Context>(ContextOptions{.kernels = "tuned"});
  auto inner = std::make_unique<Context>(ContextOptions{.kernels = "blas"});
  CHECK(kernels() == "blas");
  std::thread([&] { CHECK(kernels() == "tuned"); }).join();
  outer.reset();
  CHECK(kernels() == "blas");
  inner.reset();
  CHECK(kernels() == "tuned");
}

TEST_CASE("ops run in the destructor of an object that is older than the thread's first op") {
  static const auto total = [] {
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    return sum(Tensor::zeros({4}) + 2.0F).to_vector().at(0);
  };
  struct Last {
    float& result;
    ~Last() { result = total(); }
  };
  float result = 0;
  std::thread([&] {
    thread_local const Last last{result};
    total();
  }).join();
  CHECK(result == 8);
}

}  // namespace tenscope::testing
