// Sweeps with data: scores, errors by layer, and the accuracy budget.
#include <nlohmann/json.hpp>

#include "small_models.hpp"

namespace tenscope::testing {
namespace {

// Classes from the likeliest down, for each row.
std::vector<std::vector<ClassProbability>> ranked(const Model& model, const Tensor& x) {
  return top_classes(model, model.run(x), 10);
}

TEST_CASE("a score counts what the model's own outputs say, at any batch size") {
  const TempDir dir;
  const Tensor x = varied_images(10, 1);
  const auto exact = ranked(small_cnn({}), x);
  // Three labels are fp32's first class, four its third, and three its last.
  std::vector<int64_t> labels;
  for (const size_t place : {0, 0, 0, 2, 2, 2, 2, 9, 9, 9})
    labels.push_back(exact[labels.size()][place].index);
  SweepOptions options = quick_sweep({"fp32", "int8"});
  options.batch_sizes = {4};
  options.data =
      dir.write("data.safetensors",
                serialize_safetensors({{"input", x}, {"labels", Tensor::wrap({10}, labels)}}));
  const Int8Scales scales = small_cnn_scales();
  const Report report = profile(small_cnn({.scales = scales}), options);
  REQUIRE(report.results.size() == 2);

  const Accuracy fp32 = report.results[0].accuracy.value_or(Accuracy{});
  CHECK(fp32.samples == 10);
  CHECK(fp32.top1_percent == 30);
  CHECK(fp32.top5_percent == 70);
  CHECK(fp32.agreement_percent == 100);
  CHECK(fp32.relative_error == 0);

  const Model model = small_cnn({.precision = "int8", .scales = scales});
  const auto rounded = ranked(model, x);
  double agreed = 0;
  for (size_t i = 0; i < 10; ++i) agreed += rounded[i][0].index == exact[i][0].index ? 10 : 0;
  const Accuracy int8 = report.results[1].accuracy.value_or(Accuracy{});
  CHECK(int8.agreement_percent == agreed);
  CHECK(int8.fp32_top1_percent == 30);
  CHECK(int8.relative_error.value_or(0) ==
        doctest::Approx(relative_error(model.run(x).to_vector(), small_cnn({}).run(x).to_vector()))
            .scale(0));

  CHECK(contains(to_text(report), "30.0%"));
  CHECK(contains(to_csv(report), ",10,30,70,100,0,1,"));
  CHECK(report_from_json(to_json(report)).results[1].accuracy.value_or(Accuracy{}).relative_error ==
        int8.relative_error);
  Report worse = report;
  worse.results[1].accuracy = Accuracy{10, 20.0};
  worse.results[1].samples_ms[0] *= 2;
  Report better = worse;
  better.results[1].accuracy = Accuracy{10, 40.0};
  CHECK(contains(to_text(compare({&better, 1}, {&worse, 1})), "40.0% to 20.0%"));
}

TEST_CASE("data lends samples for calibration, which no precision is scored on") {
  const TempDir dir;
  SweepOptions options = quick_sweep({"fp32", "int8"});
  options.data =
      dir.write("data.safetensors", serialize_safetensors({{"input", varied_images(20, 1)}}));
  int64_t calibrated = 0;
  options.on_scales = [&](const Model&, const Int8Scales& scales) {
    calibrated = scales.samples();
  };
  const Report report = profile(small_cnn({}), options);
  CHECK(calibrated == 5);
  REQUIRE(report.results.size() == 2);
  for (const Result& result : report.results) {
    CHECK(result.accuracy.value_or(Accuracy{}).samples == 15);
    CHECK_FALSE(result.accuracy.value_or(Accuracy{}).top1_percent);
  }
  CHECK(nlohmann::json::parse(to_json(report))["results"][1]["accuracy"]["top1_percent"].is_null());
}

TEST_CASE(
    "without samples int8 is timed against its own ceiling, with a warning about its scales") {
  const auto warns = [](const Result& result) {
    return std::ranges::any_of(
        result.warnings, [](const std::string& text) { return contains(text, "mean nothing"); });
  };
  const Result result = profile(small_cnn({.precision = "int8"}), quick_sweep({})).results.at(0);
  CHECK(result.precision == "int8");
  CHECK(warns(result));
  CHECK_FALSE(result.accuracy);
  CHECK(result.ceilings.value_or(Ceilings{}).other_precisions.at(0).precision == "fp32");
  SweepOptions options = quick_sweep({"int8"});
  options.input_size.reset();
  CHECK_FALSE(warns(profile(small_encoder({}), options).results.at(0)));
}

TEST_CASE("an input without a batch serves all samples") {
  const Tensor weight = seeded_weight({16, 3, 3, 3}, 1);
  const auto forward = [&](std::span<const Tensor> inputs) {
    return std::vector{conv2d(inputs[1], weight) * inputs[0]};
  };
  const Model model("two", {{"gain", DType::f32, {}}, {"image", DType::f32, {"batch", 3, 16, 16}}},
                    {"output"}, forward);
  SweepOptions options = quick_sweep({"int8"});
  options.input_size.reset();
  options.batch_sizes = {2};
  CHECK(profile(model, options).results.size() == 1);
  const TempDir dir;
  options.data = dir.write("data.safetensors",
                           serialize_safetensors({{"gain", Tensor::full({}, 2)},
                                                  {"image", Tensor::random({12, 3, 16, 16})}}));
  CHECK(profile(model, options).results.at(0).accuracy.value_or(Accuracy{}).cosine > 0.999);
}

TEST_CASE("a damaged photo costs the score, and not the timing") {
  const TempDir dir;
  SweepOptions options = quick_sweep({"int8"});
  options.data = dir.write("a.jpg", "no photo").parent_path();
  const Report report = profile(small_cnn({.scales = small_cnn_scales()}), options);
  CHECK(report.results.at(0).latency_ms);
  CHECK_FALSE(report.results[0].accuracy);
  CHECK(contains(report.failures.at(0).error, "a.jpg"));
}

// In "fragile" one huge weight of each row meets an input that is always 0, and rounds the rest
// away.
Model with_fragile_layer() {
  const Tensor first = seeded_weight({32, 32}, 1);
  const Tensor second = seeded_weight({32, 32}, 2);
  for (int64_t i = 0; i < 32; ++i) {
    first.data()[i] = 0;
    second.data()[i * 32] = 100;
  }
  const std::vector<std::pair<std::string, Tensor>> layers = {
      {"first", first}, {"fragile", second}, {"last", seeded_weight({10, 32}, 3)}};
  const auto forward = [layers](std::span<const Tensor> inputs) {
    Tensor x = inputs[0];
    for (const auto& [name, weight] : layers) {
      const LayerScope layer(name);
      x = linear(x, weight);
    }
    return std::vector{x};
  };
  return {"planted", {{"input", DType::f32, {"batch", 32}}}, {"output"}, forward};
}

TEST_CASE("the error by layer finds a planted layer, and the budget returns it alone to float") {
  const TempDir dir;
  SweepOptions options = quick_sweep({"int8"});
  options.input_size.reset();
  options.data =
      dir.write("data.safetensors", serialize_safetensors({{"input", Tensor::random({100, 32})}}));
  const Report loose = profile(with_fragile_layer(), options);
  const std::vector<LayerError>& layers = loose.results.at(0).layer_errors;
  REQUIRE(layers.size() == 3);
  CHECK(layers[1].name == "fragile");
  CHECK(layers[1].own_error > 0.5);
  CHECK(layers[2].own_error < 0.02);
  CHECK(layers[2].error ==
        doctest::Approx(loose.results[0].accuracy.value_or(Accuracy{}).relative_error.value_or(0))
            .epsilon(0.15));
  CHECK(contains(to_text(loose, {.by = Breakdown::layer}), "own error"));
  CHECK_FALSE(recommend(loose, {.max_accuracy_loss = 8}).choices.at(0).result);

  options.budget = Budget{.max_accuracy_loss = 8};
  const Report report = profile(with_fragile_layer(), options);
  CHECK(report.results.at(0).float_layers == std::vector<std::string>{"fragile"});
  CHECK(report.results[0].accuracy.value_or(Accuracy{}).agreement_percent >= 92);
  CHECK(report.recommendation.value_or(Recommendation{}).choices.at(0).result == 0);
  CHECK(contains(to_text(report), "planted: fragile"));
}

TEST_CASE("an accuracy budget needs data, and a classifier") {
  const TempDir dir;
  SweepOptions options = quick_sweep({"int8"});
  options.input_size.reset();
  options.budget = Budget{.max_accuracy_loss = 1};
  const auto refusal = [&] {
    return message_of<InvalidInput>([&] { profile(small_encoder({}), options); });
  };
  CHECK(contains(refusal(), "needs data"));
  options.data = dir.write("data.safetensors",
                           serialize_safetensors({{"input", Tensor::random({4, 20, 64})}}));
  CHECK(contains(refusal(), "needs [batch, classes]"));
  options.budget.reset();
  const Accuracy accuracy =
      profile(small_encoder({}), options).results.at(0).accuracy.value_or(Accuracy{});
  CHECK(accuracy.cosine > 0.999);
  CHECK_FALSE(accuracy.agreement_percent);
}

}  // namespace
}  // namespace tenscope::testing
