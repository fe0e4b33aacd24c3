// Sweeps over several candidates, and under load with real models.
#include <doctest/doctest.h>

#include <set>
#include <thread>

#include "support/tiny_models.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

/// Calls `on_run` with the batch size of each run.
Model watched(const std::function<void(int64_t)>& on_run) {
  const CustomOp watch({.name = "watch",
                        .shape = [](std::span<const Shape> inputs) { return inputs[0]; },
                        .cpu =
                            [=](std::span<const OpInput> inputs, const OpOutput& output) {
                              std::ranges::fill(output.values, 0);
                              on_run(inputs[0].shape[0]);
                            }});
  return {"watched", [=](const Tensor& x) { return watch(x); }, {.threads = 1}};
}

void take_2_ms(int64_t /*batch*/) { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

TEST_CASE("each rate has a result, and waiting requests run as a batch of their own size") {
  std::set<int64_t> sizes;
  bool serving = false;
  const Model model = watched([&](int64_t batch) {
    if (serving) sizes.insert(batch);
    take_2_ms(batch);
  });
  SweepOptions options{
      .batch_sizes = {4}, .iterations = 9, .input_size = 2, .rates = {100, 1e8, 100}};
  options.on_progress = [&](const SweepProgress& now) {
    serving = now.phase == "1e+08 requests/s";
  };
  const Report report = profile(model, options);
  REQUIRE(report.results.size() == 2);
  CHECK(sizes == std::set<int64_t>{1, 4});
  const Load flood = report.results[1].load.value();
  CHECK(flood.overloaded);
  CHECK(flood.mean_batch_size == 3);
  CHECK(flood.queue_ms.max >= 4);
  const Load calm = report.results[0].load.value();
  CHECK(calm.requests == 9);
  CHECK(calm.service_ms.min >= 2);
  CHECK(calm.latency_ms.mean == doctest::Approx(calm.queue_ms.mean + calm.service_ms.mean));
  CHECK(report.recommendation.value().losses.back().reason == "overloaded");
  CHECK(to_json(report_from_json(to_json(report))) == to_json(report));
}

TEST_CASE("several callers serve one queue") {
  const SweepOptions options{
      .batch_sizes = {1}, .concurrency = {3}, .iterations = 5, .input_size = 2, .rates = {2000}};
  const Load load = profile(watched(take_2_ms), options).results.at(0).load.value();
  CHECK(load.requests == 15);
  CHECK(load.unserved == 0);
}

TEST_CASE("a sweep that is stopped under load keeps the result") {
  std::atomic<bool> stop = false;
  int served = -1;
  const Model model = watched([&](int64_t) {
    if (served >= 0) stop = ++served >= 3;
  });
  SweepOptions options{.batch_sizes = {1, 2}, .max_time_s = 0.05, .input_size = 2, .stop = &stop};
  options.rates = {2000, 1};
  options.on_progress = [&](const SweepProgress& now) {
    if (now.phase.ends_with("requests/s")) served = 0;
  };
  const Report report = profile(model, options);
  REQUIRE(report.results.size() == 1);
  CHECK(report.results[0].load.value().service_ms.samples == 3);
  CHECK(contains(to_text(report), "interrupted"));
  CHECK(report.skipped.size() == 1);
}

TEST_CASE("what is larger than something over the budget is skipped, if a verdict is sought") {
  SweepOptions options{
      .batch_sizes = {1, 2}, .iterations = 2, .budget = Budget{.memory_bytes = 150}};
  options.input_sizes = {2, 4, 8};
  const Model model = watched([](int64_t) {});
  CHECK(profile(model, options).results.size() == 6);
  options.rates = {1000};
  const Report pruned = profile(model, options);
  // An input and an output of 48 bytes each fit. At batch 2 they do not, nor at 4x4.
  CHECK(pruned.results.size() == 3);
  REQUIRE(pruned.skipped.size() == 3);
  CHECK(contains(pruned.skipped[0].error, "over the memory budget"));
  options.measure_all = true;
  CHECK(profile(model, options).results.size() == 6);
}

TEST_CASE("a size that one model cannot take is skipped for it alone") {
  const std::vector<Model> models = {load_model(fixture("models/resnet_basic").string()),
                                     load_model(fixture("models/vit_transformers").string())};
  std::vector<std::optional<double>> left;
  SweepOptions options{.batch_sizes = {1}, .iterations = 1, .input_sizes = {16, 18}};
  options.on_progress = [&](const SweepProgress& now) { left.push_back(now.seconds_left); };
  const Report report = profile(models, options);
  CHECK(report.results.size() == 3);
  REQUIRE(report.skipped.size() == 1);
  CHECK(contains(report.skipped[0].error, "no multiple"));
  CHECK(!left.front());
  CHECK(left.back() > 0);
  CHECK(report.recommendation.value().criterion == "throughput");
}

TEST_CASE("the sizes of a free dimension are swept, once for a model that lacks it") {
  const auto same = [](std::span<const Tensor> inputs) { return std::vector{relu(inputs[0])}; };
  const std::vector<Model> models = {{"text", {{"x", DType::f32, {"batch", "seq"}}}, {"y"}, same},
                                     {"fixed", {{"x", DType::f32, {"batch", 3}}}, {"y"}, same}};
  const Report report = profile(
      models,
      {.batch_sizes = {1}, .iterations = 1, .shape_sets = {{{"seq", {5}}}, {{"seq", {9}}}}});
  REQUIRE(report.results.size() == 3);
  CHECK(report.results[1].inputs.at(0).shape == std::vector<int64_t>{1, 9});
  CHECK(report.results[1].reproduction.value().sweep_options.back() ==
        R"(.shapes = {{"seq", {9}}})");
  CHECK(report.results[1].reproduction->arguments.empty());
}

TEST_CASE("a folder's checkpoint says which network it is") {
  for (const char* name : {"resnet_basic", "resnet_bottleneck", "vit_transformers"}) {
    const TinyModel tiny = tiny_model(name);
    const Model model = load_model((fixture("models") / name / "").string());
    CHECK(model.name() == name);
    CHECK(model.parameters() == tiny.parameters);
    const std::vector<float> got = model.run(TinyModel::input("16x16")).to_vector();
    const std::vector<float> expected = tiny.logits("16x16").to_vector();
    REQUIRE(got.size() == expected.size());
    for (size_t i = 0; i < got.size(); ++i)
      CHECK(got[i] == doctest::Approx(expected[i]).epsilon(1e-4));
  }
  CHECK_THROWS_WITH_AS(load_model(fixture("models/vit_timm").string()),
                       doctest::Contains("num_attention_heads"), InvalidInput);
  CHECK_THROWS_WITH_AS(load_model("timm/resnet18.a1_in1k"), doctest::Contains("downloaded first"),
                       InvalidInput);
}

TEST_CASE("fp32 runs over the data once, however many precisions are held against it") {
  const TempDir folder;
  const std::filesystem::path data = folder.path() / "data.safetensors";
  write_file(data, serialize_safetensors({{"input", Tensor::random({6, 3, 2, 2})}}));
  int runs = 0;
  bool scoring = false;
  const Model inner = watched([&](int64_t) { runs += scoring ? 1 : 0; });
  const Model model("flat", [&](const Tensor& x) { return inner.run(x).flatten(1); });
  SweepOptions options{.batch_sizes = {1, 2},
                       .threads = {1, 2},
                       .precisions = {"fp32", "int8"},
                       .iterations = 1,
                       .input_size = 2,
                       .data = data};
  options.on_progress = [&](const SweepProgress& now) { scoring = now.phase == "scoring"; };
  CHECK(profile(model, options).results.size() == 8);
  CHECK(runs == 2 * 6);
}

TEST_CASE("each step names the steps that feed it") {
  const Model model("fork", [](const Tensor& x) {
    const Tensor a = softmax(x, -1);
    return matmul(softmax(a, 2), a);
  });
  const Result result =
      profile(model, {.batch_sizes = {1}, .iterations = 1, .input_size = 4}).results.at(0);
  std::set<int64_t> reached = {result.ops.back().step.value()};
  for (auto op = result.ops.rbegin(); op != result.ops.rend(); ++op) {
    CHECK(reached.contains(op->step.value()));
    reached.insert(op->input_steps.begin(), op->input_steps.end());
  }
  CHECK(result.ops.front().input_steps.empty());
  CHECK(std::ranges::find(result.ops, "matmul", &OpStats::kind)->input_steps.size() == 2);
}

}  // namespace
}  // namespace tenscope::testing
