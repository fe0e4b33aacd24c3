#include <doctest/doctest.h>

#include "callers.hpp"
#include "support/tiny_models.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

// 3 * 8 * 8 inputs to 40 outputs.
Model one_layer(const ModelOptions& options = {.threads = 1}) {
  const Linear layer(Weights::random() / "fc", 192, 40);
  return {"one_layer", [=](const Tensor& x) { return relu(layer(x.flatten(1))); }, options};
}

SweepOptions quick() { return {.batch_sizes = {1}, .warmup = 1, .iterations = 3, .input_size = 8}; }

TEST_CASE("each combination is measured once, and says what it is") {
  SweepOptions options = quick();
  options.batch_sizes = {2, 5, 2};
  options.threads = {1, 2};
  options.kernels = {"blas", "tuned"};
  const Report report = profile(one_layer(), options);
  REQUIRE(report.results.size() == 8);
  const Result& last = report.results.back();
  CHECK(last.kernels == "tuned");
  CHECK(last.threads == 2);
  CHECK(last.inputs.at(0).shape == std::vector<int64_t>{5, 3, 8, 8});
  CHECK(last.flops == 2 * 5 * 192 * 40);
  CHECK(last.samples_ms.size() == 3);
  CHECK(last.ops.at(0).layer == "fc");
  CHECK(last.ops.at(0).absorbed == std::vector<std::string>{"relu"});
  CHECK(last.ceilings.value().gflops > 0);
  CHECK(last.ceilings.value().read_bytes_per_second > 0);
  CHECK(last.ops.at(0).time_ms.p50 > 0);
#ifdef __x86_64__
  CHECK(last.issue_rate > 0);
#endif
  CHECK(last.contention_percent.has_value() != contains(to_text(report), "contention is unknown"));
  CHECK(contains(report.machine.blas, "OpenBLAS 0."));
}

TEST_CASE("memory is counted to the byte, whatever ran before and whatever the caller has loaded") {
  const Model model = one_layer({.kernels = "blas", .threads = 1});
  model.run(Tensor::zeros({1, 3, 8, 8}));
  SweepOptions options = quick();
  const MemoryBytes alone = profile(model, options).results.at(0).memory_bytes.value();
  CHECK(alone.weights == (192 * 40 + 40) * 4);
  CHECK(alone.activations == (192 + 40) * 4);
  CHECK(profile(model, options).results.at(0).ops.at(0).live_bytes == alone.peak);
  options.batch_sizes = {4096, 1};
  const MemoryBytes later = profile(model, options).results.at(1).memory_bytes.value();
  CHECK(later.peak == alone.peak);
  CHECK(later.reserved == alone.reserved);
}

TEST_CASE("each step's operands say what ran since their last use, planned or eager") {
  constexpr int64_t kWeightBytes = int64_t{64} * 64 * 4;
  std::vector<Linear> layers;
  layers.reserve(8);
  for (int64_t i = 0; i < 8; ++i) layers.emplace_back(Weights::random() / i, 64, 64);
  const auto forward = [&](Tensor x) {
    for (const Linear& layer : layers) x = layer(x);
    return x;
  };
  for (const bool eager : {false, true}) {
    const Model chain("chain", forward, {.threads = 1, .eager = eager});
    const Result result =
        profile(chain, {.iterations = 2, .input = Tensor::zeros({1, 64})}).results.at(0);
    const std::vector<OperandStats>& operands = result.ops.at(3).operands;
    REQUIRE(operands.size() == 4);  // input, weight, bias and output
    CHECK(operands[0].reuse_bytes / kWeightBytes == 1);
    CHECK(operands[1].bytes == kWeightBytes);
    CHECK(operands[1].reuse_bytes / kWeightBytes == 8);
  }
}

TEST_CASE("the input callback runs before every run, and the model sees what it wrote") {
  const Model model = one_layer();
  SweepOptions options = quick();
  int64_t calls = 0;
  Tensor last_input;
  options.fill_input = [&](int64_t run, const Tensor& input) {
    CHECK(run == calls++);
    last_input = Tensor::random(input.shape(), run);
    std::ranges::copy(last_input.data(), input.data().begin());
  };
  std::vector<float> output;
  options.on_result = [&](const Result&, const Tensor& tensor) { output = tensor.to_vector(); };
  const Result result = profile(model, options).results.at(0);
  CHECK(calls == 1 + 3 + result.traced.value().runs);
  CHECK(output == model.run(last_input).to_vector());
}

TEST_CASE("concurrent callers each take their samples, and share the weights") {
  SweepOptions options = quick();
  options.concurrency = {1, 3};
  const Report report = profile(one_layer(), options);
  const Result& three = report.results.at(1);
  CHECK(three.concurrency == 3);
  CHECK(three.samples_ms.size() == 9);
  CHECK(three.flops == report.results[0].flops);
  CHECK(three.memory_bytes.value().weights == report.results[0].memory_bytes.value().weights);
  CHECK(three.memory_bytes.value().activations == 3 * (192 + 40) * 4);
}

TEST_CASE("callers that take turns add to the elapsed time, and those that overlap don't") {
  CHECK(detail::covered_ms({{10, 2}, {0, 2}, {2, 2}}) == 6);
  CHECK(detail::covered_ms({{0, 8}, {1, 2}, {6, 4}}) == 10);
}

TEST_CASE("a precision that the device lacks is skipped, and a missing device fails") {
  SweepOptions options = quick();
  options.precisions = {"fp16", "fp32"};
  options.devices = {"cuda:99", "cpu"};
  int failures = 0;
  options.on_failure = [&](const Error&) { ++failures; };
  const Report report = profile(one_layer(), options);
  REQUIRE(report.results.size() == 1);
  CHECK(report.results[0].precision == "fp32");
  CHECK(report.results[0].device == "cpu");
  CHECK(contains(report.skipped.at(0).error, "fp16"));
  CHECK(report.failures.at(0).device == "cuda:99");
  CHECK(failures == 1);
}

TEST_CASE("stopping keeps the results so far") {
  std::atomic<bool> stop = false;
  SweepOptions options = quick();
  options.batch_sizes = {1, 2, 3};
  options.stop = &stop;
  options.on_progress = [&](const SweepProgress& at) {
    stop = stop || (at.index == 1 && at.phase == "measuring");
  };
  const Report report = profile(one_layer(), options);
  CHECK(report.results.size() == 1);
  REQUIRE(report.skipped.size() == 2);
  CHECK(report.skipped[0].batch_size == 2);
}

TEST_CASE("without a count, five samples are taken however short the time") {
  SweepOptions options = quick();
  options.iterations.reset();
  options.max_time_s = 0;
  CHECK(profile(one_layer(), options).results.at(0).samples_ms.size() == 5);
}

TEST_CASE("a budget that anything meets is proven, and one that nothing meets has no choice") {
  SweepOptions options = quick();
  options.iterations = 300;
  options.budget = Budget{.latency_ms = 1e9};
  CHECK(profile(one_layer(), options).recommendation.value().choices.at(0).proven);
  options.budget = Budget{.memory_bytes = 100};
  CHECK(!profile(one_layer(), options).recommendation.value().choices.at(0).result);
}

TEST_CASE("every photo gets its classes, whatever the batch size") {
  const Model model(tiny_model("resnet_basic").network(), {.threads = 1});
  SweepOptions options = quick();
  options.input_size = 32;
  options.batch_sizes = {2, 4};
  for (const auto& entry : std::filesystem::directory_iterator(fixture("images/decode"))) {
    if (entry.path().extension() == ".png" && options.images.size() < 3)
      options.images.push_back(entry.path());
  }
  Preprocessing preprocessing = model.preprocessing();
  preprocessing.size = 32;
  const auto expected = top_classes(model, model.run(load_images(options.images, preprocessing)));
  for (const Result& result : profile(model, options).results) {
    REQUIRE(result.predictions.size() == 3);
    for (size_t image = 0; image < 3; ++image) {
      CHECK(result.predictions[image].size() == 5);
      CHECK(result.predictions[image][0].probability ==
            doctest::Approx(expected[image][0].probability));
    }
  }
}

TEST_CASE("many photos run in batches of eight, and the output is still that of all") {
  const Model model(tiny_model("resnet_basic").network(), {.threads = 1});
  SweepOptions options = quick();
  options.input_size = 16;
  options.batch_sizes = {};
  for (int i = 0; i < 35; ++i) {
    options.images.push_back(
        fixture(i % 3 == 0 ? "images/decode/rgb_8.png" : "images/decode/grey.jpg"));
  }
  std::vector<float> logits;
  options.on_result = [&](const Result&, const Tensor& output) { logits = output.to_vector(); };
  const Result result = profile(model, options).results.at(0);
  CHECK(result.batch_size == 8);
  CHECK(result.predictions.size() == 35);
  CHECK(std::ranges::any_of(result.warnings, [](const std::string& text) {
    return contains(text, "set the batch size to 35");
  }));
  Preprocessing preprocessing = model.preprocessing();
  preprocessing.size = 16;
  CHECK(relative_error(logits, model.run(load_images(options.images, preprocessing)).to_vector()) <
        1e-5);

  options.images.push_back(fixture("images/refused/gif"));
  CHECK_THROWS_AS(profile(model, options), InvalidInput);
}

}  // namespace
}  // namespace tenscope::testing
