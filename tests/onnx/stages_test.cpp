// Models whose sizes or branches depend on data.
#include <malloc.h>

#include <thread>

#include "imported.hpp"
#include "loops.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::testing {
namespace {

// Ten times those of its `size` inputs that are above zero.
OnnxWriter positives(int64_t size) {
  OnnxWriter g;
  const Value places = g("NonZero", {g("Greater", {g.input("x", {size}), g.number(0)})});
  g.output(g("Mul", {g("Gather", {"x", g("Squeeze", {places, g.integers({0})})}), g.number(10)}));
  return g;
}

Tensor with_positives(int64_t size, int64_t count) {
  const Tensor x = Tensor::full({size}, -1);
  std::fill_n(x.data().begin(), count, 1);
  return x;
}

OnnxWriter one_node(const std::string& op, const std::string& prefix) {
  OnnxWriter body(20, prefix);
  body.output(body(op, {"x"}));
  return body;
}

OnnxWriter nested_branches(int depth) {
  OnnxWriter g = one_node("Neg", "innermost_");
  for (int level = 1; level <= depth; ++level) {
    OnnxWriter outer(20, fmt::format("level_{}_", level));
    if (level == depth) outer.add({"Less", {outer.input("x", {1}), outer.number(5)}, {"small"}});
    const OnnxWriter other = one_node("Abs", fmt::format("else_{}_", level));
    outer.output(
        outer("If", {"small"}, {{"then_branch", g.graph()}, {"else_branch", other.graph()}}));
    g = outer;
  }
  return g;
}

TEST_CASE("a result is as long as the data makes it, and may be empty") {
  const Imported imported(positives(4));
  imported.check({{"x", Tensor::from({4}, {1, -2, 3, 4})}}, Tensor::from({3}, {10, 30, 40}));
  const Model model = imported.model();
  for (const int64_t count : {2, 0, 4, 2})
    CHECK(model.run(with_positives(4, count)).to_vector() == std::vector<float>(count, 10));
  CHECK(
      contains(message_of<InvalidInput>([&] { model.output_shape({4}); }), "only a run can tell"));
}

TEST_CASE("callers that meet different sizes share a model") {
  const Imported imported(positives(16));
  const Model model = imported.model();
  std::atomic<int> wrong = 0;
  {
    std::vector<std::jthread> callers;
    callers.reserve(3);
    for (int caller = 0; caller < 3; ++caller) {
      callers.emplace_back([&, caller] {
        for (int i = 0; i < 60; ++i) {
          const int count = (7 * i + 5 * caller) % 17;
          wrong +=
              model.run(with_positives(16, count)).to_vector() != std::vector<float>(count, 10);
        }
      });
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("10,000 runs of as many sizes leave memory bounded" * doctest::test_suite("slow")) {
  constexpr int64_t kSize = 10'000;
  const Imported imported(positives(kSize));
  const Model model = imported.model();
  const auto held_after = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t count = i * 7919 % kSize;
      REQUIRE(model.run(with_positives(kSize, count)).elements() == count);
    }
    const auto pool = detail::ModelAccess::executor(model).allocator_stats();
    return static_cast<double>(mallinfo2().uordblks) + static_cast<double>(pool.reserved_bytes);
  };
  const double at_first = held_after(0, 1);
  const double at_half = held_after(1, kSize / 2) - at_first;
  // Keeping every plan would double it.
  CHECK(held_after(kSize / 2, kSize) - at_first < 1.5 * at_half);
}

TEST_CASE("each run takes its own branch, and its own number of turns") {
  const Imported branches(nested_branches(2));
  const Imported loop(doubling_below(100));
  for (const bool eager : {false, true}) {
    const Model choosing = branches.model(eager);
    const Model doubling = loop.model(eager);
    for (const auto [x, chosen, doubled] :
         {std::array<float, 3>{3, -3, 192}, {60, 60, 120}, {200, 200, 200}, {1, -1, 128}}) {
      CHECK(choosing.run(Tensor::full({1}, x)).to_vector() == std::vector{chosen});
      CHECK(doubling.run(Tensor::full({1}, x)).to_vector() == std::vector{doubled});
    }
  }
}

TEST_CASE("graphs nest 32 deep") {
  Imported(nested_branches(32)).check({{"x", Tensor::full({1}, 2)}}, Tensor::full({1}, -2));
  CHECK(contains(refusal_of(nested_branches(33)), "32"));
}

TEST_CASE("what a subgraph lacks is in the one message") {
  OnnxWriter g;
  g.output(g("If", {g("Less", {g("Bernoulli2", {g.input("x", {2})}), g.number(0)})},
             {{"then_branch", one_node("Shuffle", "a_").graph()},
              {"else_branch", one_node("Shuffle", "b_").graph()}}));
  const std::string message = refusal_of(g);
  CHECK(contains(message, "Bernoulli2 (1 node"));
  CHECK(contains(message, "Shuffle (2 nodes"));
}

TEST_CASE("a later stage's weights count, and its outputs are no leak") {
  OnnxWriter g;
  const Value rows = g("Compress", {g.input("x", {4, 64}), g.input("keep", {4}, OnnxWriter::kBool)},
                       {{"axis", 0}});
  g.output(g("MatMul", {rows, g.weight(Tensor::random({64, 256}))}));
  const Imported imported(g);
  const Result result = profile({imported.model()}, {.warmup = 1, .iterations = 2}).results.at(0);
  CHECK(result.memory_bytes.value_or(MemoryBytes()).weights >= 64 * 256 * 4);
  CHECK(result.memory.value_or(MemoryProfile()).leaks.empty());
}

TEST_CASE("tables that are as long as the data says do not pile up" * doctest::test_suite("slow")) {
  constexpr int64_t kLength = 1 << 18;
  OnnxWriter g;
  const Value places = g("Range", {g.number(0), g("Squeeze", {g.input("x", {1})}), g.number(1)});
  g.output(g("Mul", {places, "x"}));
  const Imported imported(g);
  const Model model = imported.model();
  for (int64_t i = 0; i < 400; ++i)
    REQUIRE(model.run(Tensor::full({1}, static_cast<float>(kLength + i))).elements() ==
            kLength + i);
  CHECK(detail::ModelAccess::executor(model).allocator_stats().live_bytes < 270 << 20);
}

TEST_CASE("a sweep says that the plan depends on data, and does not score it") {
  const Imported imported(positives(4));
  SweepOptions options{.warmup = 0, .iterations = 2};
  const Result result = profile({imported.model()}, options).results.at(0);
  CHECK(contains(fmt::to_string(fmt::join(result.warnings, " ")), "The plan depends on data"));
  CHECK(std::ranges::count(result.ops, std::string("NonZero"), &OpStats::node_op) > 0);
  options.data = "samples.safetensors";
  CHECK(contains(message_of<InvalidInput>([&] { profile({imported.model()}, options); }),
                 "can't be scored"));
}

}  // namespace
}  // namespace tenscope::testing
