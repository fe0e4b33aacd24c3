#include <doctest/doctest.h>

#include "support/checks.hpp"
#include "tenscope/detail/network.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

using Dimensions = std::vector<detail::DeclaredInput::Dimension>;

// "scaled" is ids times mask, and "total" its sum over each row.
Model two_by_two(const Dimensions& dimensions, const ModelOptions& options = {.threads = 1}) {
  const auto forward = [](std::span<const Tensor> in) {
    const Tensor scaled = in[0].to(DType::f32) * in[1].to(DType::f32);
    return std::vector{sum(scaled, {1}), scaled};
  };
  return {{.name = "pair",
           .inputs = {{"ids", DType::i64, dimensions, 50}, {"mask", DType::i32, dimensions}},
           .outputs = {"total", "scaled"},
           .forward = forward,
           .files = {"pair.onnx"},
           .may_end_in_softmax = true},
          options};
}

Dimensions free_sizes() { return {{.name = "batch"}, {.name = "length"}}; }

SweepOptions one_run() { return {.warmup = 0, .iterations = 1}; }

std::string refusal(const Model& model, const SweepOptions& options) {
  return message_of<InvalidInput>([&] { profile(model, options); });
}

TEST_CASE("named inputs and outputs wrap the caller's memory, planned and eager") {
  const std::vector<int64_t> ids = {1, 2, 3, 4};
  const std::array<int32_t, 4> mask = {1, 0, 1, 1};
  const NamedTensors inputs = {{"ids", Tensor::wrap({2, 2}, ids)},
                               {"mask", Tensor::wrap({2, 2}, mask)}};
  for (const bool eager : {false, true}) {
    const Model model = two_by_two(free_sizes(), {.threads = 1, .eager = eager});
    CHECK(model.run_named(inputs).at("total").to_vector() == std::vector<float>{1, 7});
    std::vector<float> total(2);
    std::vector<float> scaled(4);
    model.run_named(
        inputs, {{"total", Tensor::wrap({2}, total)}, {"scaled", Tensor::wrap({2, 2}, scaled)}});
    CHECK(total == std::vector<float>{1, 7});
    CHECK(scaled == std::vector<float>{1, 0, 3, 4});
    CHECK(model.output_shapes({{"ids", {5, 3}}, {"mask", {5, 3}}}).at("total") == Shape{5});
  }
}

TEST_CASE("a result names its free sizes, but not the batch") {
  SweepOptions options = one_run();
  options.batch_sizes = {1};
  options.shapes = {{"length", {1}}};
  const Report report = profile(two_by_two(free_sizes()), options);
  REQUIRE(report.results.at(0).sizes.size() == 1);
  CHECK(contains(to_text(report), "cpu, length=1, 1 thread"));
  CHECK_FALSE(report.results[0].fixed_batch);
  CHECK(profile(two_by_two({{.size = 1}, {.name = "length"}}), options).results.at(0).fixed_batch);
}

TEST_CASE("a size whose name is a placeholder goes by its place") {
  const Model model("m", {{"x", DType::f32, {"batch", "?"}}}, {"y"},
                    [](std::span<const Tensor> in) { return std::vector{relu(in[0])}; });
  SweepOptions options = one_run();
  options.shapes = {{"x", {1, 5}}};
  CHECK(contains(to_text(profile(model, options)), "cpu, x[1]=5,"));
}

TEST_CASE("inputs and outputs that don't fit are refused by name") {
  const Model model = two_by_two({{.name = "batch"}, {.size = 2}});
  const Tensor ids = Tensor::zeros({2, 2}).to(DType::i64);
  const Tensor mask = ids.to(DType::i32);
  const auto error = [&](const NamedTensors& inputs, const NamedTensors& outputs = {}) {
    return message_of<InvalidInput>([&] {
      if (outputs.empty()) model.run_named(inputs);
      model.run_named(inputs, outputs);
    });
  };
  CHECK(error({{"ids", ids}}) == R"(the input "mask" is missing)");
  CHECK(contains(error({{"ids", ids}, {"Mask", mask}}), R"(no input named "Mask")"));
  CHECK(error({{"ids", mask}, {"mask", mask}}) ==
        R"(pair: the input "ids" is i32 [2, 2], but must be i64 [batch, 2])");
  CHECK(contains(error({{"ids", ids.flatten()}, {"mask", mask}}), "is i64 [4]"));
  CHECK(contains(message_of<InvalidInput>([&] { model.run(ids); }), "use run_named"));

  const NamedTensors inputs = {{"ids", ids}, {"mask", mask}};
  const Tensor scaled = Tensor::empty({2, 2});
  CHECK(error(inputs, {{"scaled", scaled}, {"total", scaled.select(0, 1)}}) ==
        "two outputs overlap");
  const std::vector<float> fixed(2);
  CHECK(error(inputs, {{"scaled", scaled}, {"total", Tensor::wrap({2}, fixed)}}) ==
        "the output wraps const memory");
  CHECK_THROWS_AS(Tensor::wrap({2}, fixed).data(), InvalidInput);
}

TEST_CASE("one shape sets the dimensions of that name in every input, and the sweep the batch") {
  SweepOptions options = one_run();
  NamedTensors outputs;
  options.on_outputs = [&](const Result&, const NamedTensors& all) { outputs = all; };
  options.shapes = {{"ids", {3, 200}}};
  const Report own = profile(two_by_two(free_sizes()), options);
  REQUIRE(own.results.size() == 1);
  CHECK(own.results[0].batch_size == 3);
  CHECK(own.results[0].inputs.at(1).name == "mask");
  CHECK(own.results[0].inputs.at(1).dtype == "i32");
  CHECK(own.results[0].inputs.at(1).shape == std::vector<int64_t>{3, 200});
  const std::vector<float> ids = outputs.at("scaled").to_vector();
  CHECK(std::ranges::min(ids) == 0);
  CHECK(std::ranges::max(ids) == 49);

  options.shapes = {{"length", {7}}};
  options.batch_sizes = {2, 5};
  const Report swept = profile(two_by_two(free_sizes()), options);
  CHECK(swept.results.at(1).inputs.at(0).shape == std::vector<int64_t>{5, 7});
}

TEST_CASE("a dimension that is called the batch is swept wherever it lies") {
  SweepOptions options = one_run();
  options.batch_sizes = {3};
  const Result result =
      profile(two_by_two({{.size = 6}, {.name = "batch_size"}}), options).results.at(0);
  CHECK(result.batch_size == 3);
  CHECK(result.inputs.at(0).shape == std::vector<int64_t>{6, 3});
}

// The shapes that a sweep gives a model of two f32 inputs, "a" and "b", and then its batch size.
std::string swept_shapes(const Dimensions& a, const Dimensions& b, const SweepOptions& options) {
  const auto forward = [](std::span<const Tensor> in) { return std::vector{relu(in[0])}; };
  const Model model({.name = "two",
                     .inputs = {{"a", DType::f32, a}, {"b", DType::f32, b}},
                     .outputs = {"y"},
                     .forward = forward},
                    {.threads = 1});
  std::string text;
  for (const Result& result : profile(model, options).results) {
    for (const TensorInfo& input : result.inputs) text += to_string(Shape(input.shape)) + " ";
    text += std::to_string(result.batch_size) + ";";
  }
  return text;
}

TEST_CASE("a first dimension that is not the batch keeps its size") {
  const Dimensions n_rows = {{.name = "n"}, {.size = 4}};
  const Dimensions m_rows = {{.name = "m"}, {.size = 4}};
  const Dimensions batch_rows = {{.name = "batch"}, {.size = 4}};
  const Dimensions list = {{.name = "k"}};
  SweepOptions options = one_run();
  options.shapes = {{"a", {3, 4}}, {"b", {5, 4}}};
  CHECK(swept_shapes(n_rows, m_rows, options) == "[3, 4] [5, 4] 3;");
  options.shapes = {{"k", {5}}};
  CHECK(swept_shapes({{.size = 1}, {.size = 4}}, list, options) == "[1, 4] [5] 1;");
  options.shapes = {{"k", {0}}, {"batch", {1}}};
  CHECK(swept_shapes(list, batch_rows, options) == "[0] [1, 4] 1;");
  options.shapes = {{"k", {1}}};
  CHECK(swept_shapes(batch_rows, list, options) == "[1, 4] [1] 1;[4, 4] [1] 4;");
  options.shapes = {};
  CHECK(swept_shapes(n_rows, m_rows, options) == "[1, 4] [1, 4] 1;[4, 4] [4, 4] 4;");
  const Dimensions channels_last = {{.name = "batch"}, {.name = "h"}, {.name = "w"}, {.size = 3}};
  CHECK(swept_shapes(channels_last, batch_rows, options).starts_with("[1, 224, 224, 3] [1, 4] 1;"));
  options.inputs = {{"a", Tensor::zeros({3, 4})}, {"b", Tensor::zeros({50, 4})}};
  CHECK(swept_shapes(n_rows, m_rows, options) == "[3, 4] [50, 4] 3;");
  options.inputs["a"] = Tensor::zeros({});
  CHECK(swept_shapes({}, m_rows, options) == "[] [50, 4] 50;");
}

TEST_CASE("an imported model's own probabilities are not put through a second softmax") {
  const Model model = two_by_two(free_sizes());
  CHECK(top_classes(model, Tensor::from({1, 2}, {0.25F, 0.75F})).at(0).at(0).probability == 0.75F);
  CHECK(top_classes(model, Tensor::from({1, 2}, {3, 3})).at(0).at(0).probability == 0.5F);
}

TEST_CASE("a size that is left open, or that the model cannot take, says what to give") {
  SweepOptions options = one_run();
  CHECK(
      refusal(two_by_two(free_sizes()), options) ==
      R"(pair: the input "ids" is i64 [batch, length]; give its sizes, as in --shape "ids=1x128")");
  options.shapes = {{"tokens", {1, 8}}};
  CHECK(contains(refusal(two_by_two(free_sizes()), options),
                 R"(pair takes "ids" i64 [batch, length])"));
  options.shapes = {{"length", {1, 8}}};
  CHECK(contains(refusal(two_by_two(free_sizes()), options), "takes one size"));
  options.shapes = {{"ids", {1, 8}}};
  CHECK(contains(refusal(two_by_two({{.name = "batch"}, {.size = 4}}), options),
                 "must be i64 [batch, 4]"));
}

TEST_CASE("a fixed batch runs at its size, and another is told how to export") {
  const Model model = two_by_two({{.size = 2}, {.size = 4}});
  SweepOptions options = one_run();
  const Report report = profile(model, options);
  REQUIRE(report.results.size() == 1);
  CHECK(report.results[0].batch_size == 2);
  options.batch_sizes = {8};
  CHECK(contains(refusal(model, options), "fixed batch of 2, so it cannot run a batch of 8"));
  options.batch_sizes = {8, 2};
  const Report mixed = profile(model, options);
  CHECK(mixed.results.size() == 1);
  CHECK(contains(mixed.failures.at(0).error, R"(dynamic_axes={"ids": {0: "batch"}})"));
}

TEST_CASE("given inputs are used as they are, with i32 widened to i64") {
  SweepOptions options = one_run();
  const Tensor values = Tensor::from({1, 2}, {3, 4}).to(DType::i32);
  options.inputs = {{"ids", values}, {"mask", values}};
  std::vector<float> total;
  options.on_result = [&](const Result&, const Tensor& first) { total = first.to_vector(); };
  profile(two_by_two(free_sizes()), options);
  CHECK(total == std::vector<float>{25});
  options.inputs["mask"] = values.to(DType::f32);
  CHECK(contains(refusal(two_by_two(free_sizes()), options), "must be i32"));
}

}  // namespace
}  // namespace tenscope::testing
