// Models of one's own with several inputs and outputs, and models that call models.
#include <doctest/doctest.h>

#include <set>

#include "support/checks.hpp"
#include "support/tiny_models.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

using Results = std::vector<Tensor>;

Model embedding_bag(const ModelOptions& options = {}) {
  const Tensor table = Tensor::from({3, 2}, {1, 2, 10, 20, 100, 200});
  return {"bag",
          {{"ids", DType::i64, {"batch", "tokens"}, 3}, {"scale", DType::f32, {2}}},
          {"total", "longest"},
          [=](std::span<const Tensor> in) {
            const Tensor total = sum(gather(table, in[0]), {1}) * in[1];
            return Results{total, topk(in[0], 1).indices};
          },
          options};
}

}  // namespace

TEST_CASE("a model of your own has any number of inputs and outputs") {
  const std::array<int64_t, 4> ids = {0, 2, 1, 1};
  for (const bool eager : {false, true}) {
    const Model model = embedding_bag({.eager = eager});
    const NamedTensors out = model.run_named(
        {{"ids", Tensor::wrap({2, 2}, ids)}, {"scale", Tensor::from({2}, {1, -1})}});
    CHECK(out.at("total").to_vector() == std::vector<float>{101, -202, 20, -40});
    CHECK(out.at("longest").to_vector() == std::vector<float>{1, 0});
    CHECK(message_of<InvalidInput>([&] {
            model.run_named({{"ids", Tensor::zeros({2, 2})}, {"scale", Tensor::zeros({2})}});
          }) == R"(bag: the input "ids" is f32 [2, 2], but must be i64 [batch, tokens])");
  }
}

TEST_CASE("a sweep makes up such a model's inputs") {
  const Report report =
      profile(embedding_bag(),
              {.batch_sizes = {5}, .warmup = 0, .iterations = 1, .shapes = {{"tokens", {7}}}});
  CHECK(report.failures.empty());
  CHECK(report.results.at(0).inputs.at(0).shape == std::vector<int64_t>{5, 7});
  CHECK(report.results.at(0).inputs.at(1).shape == std::vector<int64_t>{2});
}

TEST_CASE("a signature that cannot hold is refused") {
  const auto refusal = [](const std::vector<ModelInput>& inputs, std::vector<std::string> outputs) {
    return message_of<InvalidInput>([&] {
      Model("m", inputs, std::move(outputs), [](std::span<const Tensor> in) {
        return Results{in[0]};
      }).run_named({{"x", Tensor::zeros({2, 3})}});
    });
  };
  const ModelInput x{"x", DType::f32, {"batch", 3}};
  CHECK(refusal({x, x}, {"y"}) == R"(two inputs are named "x")");
  CHECK(refusal({x}, {"y", "y"}) == R"(two outputs are named "y")");
  CHECK(refusal({{"x", DType::f32, {"n", "n"}}}, {"y"}) ==
        R"(the axis "n" is 3 in the input "x", but was 2 before it)");
  CHECK(refusal({{"x", DType::f32, {-5, 3}}}, {"y"}) == R"(the input "x" has an axis of size -5)");
  CHECK(refusal({x}, {}) == "a model needs at least one output");
  CHECK(refusal({x}, {"y", "z"}) == "m names 2 outputs, but gave 1");
  CHECK(refusal({{"x", DType::f32, {1, 3}}}, {"y"}) ==
        "m declares a fixed batch of 1, so it cannot run a batch of 2");
}

TEST_CASE("a model that is called from another becomes part of it") {
  const Model inner(tiny_model("resnet_basic").network(), {});
  const Tensor images = Tensor::random({2, 3, 16, 16});
  const auto forward = [&](const Tensor& x) {
    const LayerScope scope("backbone");
    return sigmoid(inner.run(x * 0.5F));
  };
  const std::vector<float> expected = sigmoid(inner.run(images * 0.5F)).to_vector();
  const SweepOptions once{.warmup = 0, .iterations = 1, .input = images};
  const int64_t flops = profile(inner, once).results.at(0).flops;
  for (const bool eager : {false, true}) {
    CAPTURE(eager);
    const Model outer("outer", forward, {.kernels = "blas", .eager = eager});
    CHECK(relative_error(outer.run(images).to_vector(), expected) < 1e-5);

    const Result result = profile(outer, once).results.at(0);
    CHECK(result.flops == flops);
    std::set<std::string> layers;
    for (const OpStats& op : result.ops) {
      layers.insert(op.layer);
      if (op.flops > 0) CHECK(contains(op.kernel, "sgemm"));
    }
    CHECK(layers.contains("backbone.layer1.0.conv1"));
    CHECK(result.ops.back().kind == (eager ? "sigmoid" : "linear"));
  }
}

TEST_CASE("a model that another calls on ordinary data runs by itself") {
  const Model inner("inner", [](const Tensor& x) { return (x * 2).transpose(0, 1); });
  const auto forward = [&](const Tensor& x) {
    return x * inner.run(Tensor::from({2, 2}, {1, 2, 3, 4})).data()[1];
  };
  for (const bool eager : {false, true}) {
    CHECK(Model("outer", forward, {.eager = eager}).run(Tensor::from({1, 2}, {1, 2})).to_vector() ==
          std::vector<float>{6, 12});
  }
}

TEST_CASE("outputs are checked for overlap anew whenever they move") {
  const Model model("pair", {{"x", DType::f32, {2}}}, {"a", "b"}, [](std::span<const Tensor> in) {
    return Results{in[0] + 1, in[0] + 2};
  });
  const NamedTensors x = {{"x", Tensor::zeros({2})}};
  const Tensor memory = Tensor::zeros({4});
  const auto run_into = [&](int64_t second) {
    model.run_named(x, {{"a", memory.slice(0, 0, 2)}, {"b", memory.slice(0, second, second + 2)}});
  };
  run_into(2);
  for (int i = 0; i < 2; ++i)
    CHECK(message_of<InvalidInput>([&] { run_into(1); }) == "two outputs overlap");
  run_into(2);
  CHECK(memory.to_vector() == std::vector<float>{1, 1, 2, 2});
}

}  // namespace tenscope::testing
