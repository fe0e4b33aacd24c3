#include <doctest/doctest.h>

#include <atomic>

#include "host_app/heap.hpp"
#include "host_app/service.hpp"
#include "support/checks.hpp"

namespace tenscope::testing {
namespace {

using Floats = std::vector<float>;
using Shapes = std::span<const Shape>;
using OpInputs = std::span<const OpInput>;

OpDefinition elementwise(std::string name, std::function<float(float)> function) {
  return {.name = std::move(name),
          .shape = [](Shapes inputs) { return inputs[0]; },
          .cpu =
              [function = std::move(function)](OpInputs inputs, const OpOutput& output) {
                std::ranges::transform(inputs[0].values, output.values.begin(), function);
              }};
}

CustomOp times(float factor) {
  return CustomOp(elementwise("scale", [=](float x) { return factor * x; }));
}

/// [m] and [n] to [m, n].
CustomOp outer_product() {
  return CustomOp({.name = "outer",
                   .shape =
                       [](Shapes in) {
                         if (in.size() != 2) throw InvalidInput("outer takes two vectors");
                         return Shape{in[0][0], in[1][0]};
                       },
                   .cost =
                       [](Shapes, const Shape& out) {
                         return OpCost{out.elements(), 5};
                       },
                   .cpu =
                       [](OpInputs in, const OpOutput& out) {
                         auto next = out.values.begin();
                         for (const float a : in[0].values) {
                           for (const float b : in[1].values) *next++ = a * b;
                         }
                       }});
}

}  // namespace

TEST_CASE("a custom op runs eagerly, and sees views as row-major values") {
  const Tensor x = Tensor::from({2, 3}, {1, 2, 3, 4, 5, 6});
  CHECK(times(2)(x.transpose(0, 1)).to_vector() == Floats{2, 8, 4, 10, 6, 12});
  const Tensor y = outer_product()({x.select(1, 0), x.select(0, 1)});
  CHECK(y.shape() == Shape{2, 3});
  CHECK(y.to_vector() == Floats{4, 5, 6, 16, 20, 24});
  CHECK(times(2)(Tensor::empty({0, 3})).shape() == Shape{0, 3});
  CHECK(times(2)(Tensor::full({}, 4)).to_vector() == Floats{8});
}

TEST_CASE("a custom op in a model sees row-major values, and passes leave it alone") {
  const Tensor swap_channels = Tensor::from({2, 2, 1, 1}, {0, 1, 1, 0});
  OpDefinition definition = elementwise("relu", {});
  definition.cpu = [](OpInputs in, const OpOutput& out) {
    std::ranges::reverse_copy(in[0].values, out.values.begin());
  };
  const CustomOp reverse(definition);
  const auto forward = [&](const Tensor& x) { return reverse(conv2d(x, swap_channels)) + x; };
  for (const bool eager : {false, true}) {
    const Model model("reverse", forward, {.eager = eager});
    CHECK(model.run(Tensor::from({1, 2, 1, 2}, {-1, -2, 30, 40})).to_vector() ==
          Floats{-3, -3, 70, 70});
  }
}

TEST_CASE("an element-wise custom op broadcasts its inputs, whatever their layouts") {
  const CustomOp difference({.name = "difference",
                             .cpu =
                                 [](OpInputs in, const OpOutput& out) {
                                   std::ranges::transform(in[0].values, in[1].values,
                                                          out.values.begin(), std::minus{});
                                 },
                             .elementwise = true});
  const Tensor x = Tensor::from({2, 3}, {1, 2, 3, 4, 5, 6}).transpose(0, 1);
  CHECK(difference({x, Tensor::from({2}, {1, 10})}).to_vector() == Floats{0, -6, 1, -5, 2, -4});
  CHECK(difference({x, x.contiguous()}).to_vector() == Floats(6));
  CHECK_THROWS_AS(difference({x, Tensor::zeros({3})}), InvalidInput);
}

TEST_CASE("a plan with a custom op allocates nothing in a run") {
  const CustomOp twice = times(2);
  const Model model("m", [&](const Tensor& x) { return relu(twice(relu(x))); }, {.threads = 1});
  const Tensor x = Tensor::from({2}, {-1, 3});
  const Tensor y = model.run(x);
  const int64_t before = heap_calls();
  model.run(x, y);
  CHECK(heap_calls() - before == 0);
  CHECK(y.to_vector() == Floats{0, 6});
}

TEST_CASE("custom ops of one name on one weight keep their own results") {
  const Tensor weight =
      Weights::from_tensors({{"w", Tensor::from({2}, {1, 2})}}).parameter("w", {2}, {});
  std::atomic<int> calls = 0;
  const CustomOp tenfold(elementwise("scale", [&](float x) { return ++calls, 10 * x; }));
  const CustomOp twice = times(2);
  const auto forward = [&](const Tensor& x) { return x * tenfold(weight) + twice(weight); };
  const Tensor x = Tensor::from({2}, {1, 10});
  for (const bool eager : {false, true}) {
    const Model model("m", forward, {.eager = eager});
    calls = 0;
    for (int run = 0; run < 3; ++run) CHECK(model.run(x).to_vector() == Floats{12, 204});
    CHECK(calls == 2);  // once for each element
  }
  CHECK(forward(x).to_vector() == Floats{12, 204});

  // An op that is defined anew each time leaves nothing behind on the weight.
  const auto define_and_run = [&] { return (x + times(3)(weight)).to_vector()[1]; };
  for (int run = 0; run < 1000; ++run) define_and_run();
  const int64_t before = heap_live_bytes();
  for (int run = 0; run < 100; ++run) define_and_run();
  CHECK(heap_live_bytes() - before <= 2);  // the number in its key may gain a digit
  CHECK(define_and_run() == 16);
}

TEST_CASE("a custom op is reported with its kind, layer, line and cost") {
  const CustomOp outer = outer_product();
  const int line = __LINE__ + 3;
  const auto forward = [&](const Tensor& x) {
    const LayerScope layer("head.mix");
    return outer({x, x});
  };
  for (const bool eager : {false, true}) {
    const Model model("m", forward, {.eager = eager});
    const Tensor x = Tensor::random({7});
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    model.run(x);
    const std::vector<OpStats> ops = profiler.report().results.at(0).ops;
    REQUIRE(ops.size() == 1);
    CHECK(ops[0].kind == "outer");
    CHECK(ops[0].layer == "head.mix");
    CHECK(ops[0].kernel == "custom");
    CHECK(ops[0].file.ends_with("custom_op_test.cpp"));
    CHECK(ops[0].line == line);
    CHECK(ops[0].flops == 98);
    CHECK(ops[0].executed_flops == 103);
    CHECK(ops[0].bytes == 252);  // 7 + 7 + 49 floats
  }
}

TEST_CASE("ops that a custom op calls give plain tensors, and count as its own time") {
  OpDefinition definition = elementwise("blur", {});
  definition.cpu = [](OpInputs in, const OpOutput& out) {
    const Tensor y = conv2d(Tensor::wrap(in[0].shape, in[0].values), Tensor::full({2, 2, 1, 1}, 1));
    std::ranges::copy(y.data(), out.values.begin());
  };
  const CustomOp blur(definition);
  for (const bool eager : {false, true}) {
    const Model model("m", [&](const Tensor& x) { return blur(x); }, {.eager = eager});
    Request request;
    CHECK(model.run(Tensor::from({1, 2, 1, 2}, {1, 2, 3, 4})).to_vector() == Floats{4, 6, 4, 6});
    CHECK(request.close().ops().size() == 1);
  }
}

TEST_CASE("an exception from a custom op reaches the caller, and the model goes on working") {
  const CustomOp root(elementwise("root", [](float x) {
    if (x < 0) throw std::domain_error("negative");
    return std::sqrt(x);
  }));
  const auto forward = [&](const Tensor& x) { return root(x + x) + x; };
  const Tensor bad = Tensor::from({2}, {2, -1});
  const Tensor good = Tensor::from({2}, {2, 8});
  for (const bool eager : {false, true}) {
    const Model model("m", forward, {.eager = eager});
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    CHECK(message_of<std::domain_error>([&] { model.run(bad); }) == "negative");
    CHECK(model.run(good).to_vector() == Floats{4, 12});
    CHECK(profiler.report().results.at(0).memory->current_bytes == 0);
  }
}

TEST_CASE("threads share a custom op") {
  const CustomOp twice = times(2);
  const auto forward = [&](const Tensor& x) { return twice(twice(x)); };
  const Model model("m", forward);
  on_threads(8, [&](int index) {
    const auto value = static_cast<float>(index);
    const Tensor x = Tensor::full({index + 1}, value);
    for (int run = 0; run < 50; ++run) {
      CHECK(model.run(x).to_vector() == Floats(index + 1, 4 * value));
      CHECK(forward(x).to_vector() == Floats(index + 1, 4 * value));
    }
  });
}

TEST_CASE("a custom op that is defined or called wrongly says how") {
  const Tensor x = Tensor::zeros({2});
  const auto refusal = [&](const std::function<void(OpDefinition&)>& spoil) {
    OpDefinition definition = elementwise("op", [](float value) { return value; });
    spoil(definition);
    return message_of<InvalidInput>([&] { CustomOp{definition}(x); });
  };
  CHECK(refusal([](auto& op) { op.name = ""; }) == "an op of your own needs a name");
  CHECK(refusal([](auto& op) { op.shape = {}; }) == "op: the op has no shape rule");
  CHECK(refusal([](auto& op) { op.cpu = {}; }) == "op: the op has no CPU function");
  CHECK(refusal([](auto& op) {
          op.shape = [](Shapes) { return Shape{-2}; };
        }).starts_with("op: its shape rule gave no valid shape"));
  CHECK(refusal([](auto& op) {
          op.cost = [](Shapes, const Shape&) { return OpCost{-1}; };
        }).starts_with("op: its cost gave -1 operations"));

  const CustomOp op = times(1);
  CHECK(message_of<InvalidInput>([&] { outer_product()(x); }) == "outer takes two vectors");
  CHECK(message_of<InvalidInput>([&] {
          op({x, Tensor()});
        }) == "scale: input 1 is an undefined tensor");
  CHECK(op(std::vector<Tensor>(16, x)).to_vector() == Floats{0, 0});
  CHECK(message_of<InvalidInput>([&] { op(std::vector<Tensor>(17, x)); }) ==
        "scale: it was given 17 inputs, but takes from 1 to 16");
  CHECK(message_of<Unavailable>([&] { op(x.to(DType::i32)); }) ==
        "scale: an op of your own takes f32, but input 0 holds i32");
}

}  // namespace tenscope::testing
