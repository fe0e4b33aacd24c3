#include "tenscope/layers.hpp"

#include <algorithm>
#include <vector>

#include "models/files.hpp"
#include "tenscope/detail/ops/indexing.hpp"
#include "tenscope/model.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::testing {
namespace {

using Floats = std::vector<float>;

TEST_CASE("weights are scoped by path") {
  const Weights root = Weights::random();
  CHECK(root.path().empty());
  CHECK((root / "blocks" / 0 / "attn").path() == "blocks.0.attn");
}

TEST_CASE("random weights depend on the seed and the full name alone") {
  const auto values = [](const Weights& weights, std::string_view name) {
    return weights.parameter(name, {100}, {2, 3}).to_vector();
  };
  const Floats first = values(Weights::random(1) / "a", "w");
  CHECK(first == values(Weights::random(1), "a.w"));
  CHECK(first != values(Weights::random(2), "a.w"));
  CHECK(first != values(Weights::random(1), "b.w"));
  CHECK(std::ranges::min(first) >= 2);
  CHECK(std::ranges::max(first) <= 3);
}

TEST_CASE("parameters are counted once, without running statistics") {
  const Weights weights = Weights::random();
  const Linear linear(weights / "linear", 5, 3);
  const Linear tied(weights / "linear", 5, 3);
  CHECK(weights.parameter_count() == 18);
  const Conv2d conv(weights / "conv",
                    {.in_channels = 2, .out_channels = 4, .kernel = {3, 1}, .bias = false});
  CHECK(weights.parameter_count() == 18 + 24);
  const BatchNorm2d norm(weights / "norm", 4);
  CHECK(weights.parameter_count() == 18 + 24 + 8);
}

TEST_CASE("layers compute what their PyTorch namesakes do") {
  const Weights weights = Weights::from_tensors({
      {"linear.weight", Tensor::from({2, 2}, {1, 3, 2, 4}).transpose(0, 1)},
      {"conv.weight", Tensor::from({1, 1, 1, 2}, {1, 10})},
      {"conv.bias", Tensor::from({1}, {0.5F})},
      {"norm.weight", Tensor::from({2}, {2, 6})},
      {"norm.bias", Tensor::from({2}, {10, 20})},
      {"norm.running_mean", Tensor::from({2}, {1, 2})},
      {"norm.running_var", Tensor::from({2}, {1, 6})},
  });
  const Tensor x = Tensor::from({1, 2}, {3, 5});
  const auto error = [](const Tensor& actual, const Floats& expected) {
    return relative_error(actual.to_vector(), expected);
  };
  CHECK(error(Linear(weights / "linear", 2, 2, false)(x), {13, 29}) < 1e-6);
  CHECK(error(LayerNorm(weights / "norm", 2, 3)(x), {9, 23}) < 1e-6);
  CHECK(error(BatchNorm2d(weights / "norm", 2, 3)(x.reshape({1, 2, 1, 1})), {12, 26}) < 1e-6);
  const Conv2d conv(weights / "conv", {1, 1, {1, 2}, /*stride=*/2, /*padding=*/{0, 1}});
  CHECK(error(conv(x.reshape({1, 1, 1, 2})), {30.5F, 5.5F}) < 1e-6);
  CHECK_NOTHROW(weights.check_all_used());
}

TEST_CASE("a convolution's groups divide its weight") {
  const Weights weights = Weights::random();
  const Conv2d conv(weights / "conv",
                    {.in_channels = 6, .out_channels = 9, .kernel = 2, .bias = false, .groups = 3});
  CHECK(weights.parameter_count() == 9 * 2 * 2 * 2);
  CHECK(conv(Tensor::zeros({1, 6, 3, 3})).shape() == Shape{1, 9, 2, 2});
  for (const int64_t groups : {0, 4}) {
    CHECK_THROWS_AS(
        Conv2d(weights / "odd", {.in_channels = 6, .out_channels = 8, .groups = groups}),
        InvalidInput);
  }
}

TEST_CASE("a model still runs after an index outside its table") {
  const Tensor table = Tensor::from({3}, {5, 6, 7});
  const auto look_up = [&](const Tensor& x) {
    return detail::apply(std::make_shared<detail::GatherOp>(0), {table, x.to(DType::i64)},
                         Where::current()) *
           2.0F;
  };
  const Model model("table", look_up, {.threads = 2});
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  CHECK_THROWS_WITH_AS(model.run(Tensor::from({2}, {0, 9})),
                       "gather: index 9 is outside a table of 3 entries", InvalidInput);
  CHECK(model.run(Tensor::from({2}, {2, 0})).to_vector() == Floats{14, 10});
}

TEST_CASE("a layer reports under its full path and its caller's line") {
  const Weights block = Weights::random() / "block";
  const Conv2d conv(block / "conv", {.in_channels = 2, .out_channels = 2});
  const BatchNorm2d bn(block / "bn", 2);
  const LayerNorm norm(block / "norm", 3);
  const Linear fc(block / "fc", 3, 3);
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  const int line = __LINE__ + 1;
  fc(norm(bn(conv(Tensor::random({1, 2, 3, 3})))));

  const Report report = profiler.report();
  std::map<std::string, std::string> layers;
  for (const OpStats& op : report.results.at(0).ops) {
    layers[op.kind] = op.layer;
    CHECK(op.file.ends_with("layers_test.cpp"));
    CHECK(op.line == line);
  }
  CHECK(layers["conv2d"] == "block.conv");
  CHECK(layers["batch_norm"] == "block.bn");
  CHECK(layers["layer_norm"] == "block.norm");
  CHECK(layers["linear"] == "block.fc");
}

TEST_CASE("tensors that do not fit are refused by name") {
  const Weights weights = Weights::from_tensors({{"fc.weight", Tensor::zeros({3, 2})}});
  CHECK(message_of<InvalidInput>([&] { weights.check_all_used(); }) ==
        R"(the network has no place for "fc.weight")");
  CHECK(message_of<InvalidInput>([&] { const Linear fc(weights / "fc", 3, 2); }) ==
        R"(the weight "fc.weight" is [3, 2], but the network needs [2, 3])");
  CHECK(message_of<InvalidInput>([&] { const Linear fc(weights / "fc", 2, 3); }) ==
        R"(the weight "fc.bias" is missing, but the network needs [3])");
  CHECK(message_of<InvalidInput>([&] { const Linear fc(Weights::random(), 0, 3); }) ==
        R"(the weight "weight" would be [3, 0], but every size must be at least 1)");
}

TEST_CASE("a layer reads its file when it runs, and outlives the handle and the file's name") {
  const TempDir dir;
  const auto save = [&](float value) {
    return dir.write("w",
                     serialize_safetensors({{"module.fc.weight", Tensor::full({1, 1}, value)}}));
  };
  const Linear fc(Weights::from_file(save(2)) / "fc", 1, 1, false);
  std::filesystem::remove(dir.path() / "w");
  const Linear overwritten(Weights::from_file(save(7)) / "fc", 1, 1, false);
  std::filesystem::resize_file(dir.path() / "w", 8);
  CHECK(fc(Tensor::full({1, 1}, 3)).to_vector() == Floats{6});
  CHECK_THROWS_AS(overwritten(Tensor::full({1, 1}, 3)), InvalidInput);
}

}  // namespace
}  // namespace tenscope::testing
