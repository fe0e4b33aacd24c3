// A user's ops in place of a file's nodes.
#include "imported.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::testing {
namespace {

CustomOp scaled_by(float factor) {
  return CustomOp({.name = "scale",
                   .cpu =
                       [=](std::span<const OpInput> inputs, const OpOutput& output) {
                         std::ranges::transform(inputs[0].values, output.values.begin(),
                                                [=](float x) { return factor * x; });
                       },
                   .elementwise = true});
}

const auto kByAttribute = [](const NodeAttributes& node) {
  return scaled_by(node.floats.at("factor").at(0));
};

Model with_custom(const TempDir& dir, const OnnxWriter& g, CustomNodes custom) {
  return load_model(dir.write("model.onnx", g.bytes()).string(),
                    {.threads = 1, .custom_ops = std::move(custom)});
}

}  // namespace

TEST_CASE("a custom op stands for a type of op, one node or a function, and sees the attributes") {
  OnnxWriter body(20, "inner_");
  body.add({"Neg", {"a"}, {"b"}});
  OnnxWriter g;
  g.function("Flip", {"a"}, {"b"}, body);
  Value y = g.add({"Scale", {g.input("x", {2})}, {}, {{"factor", 2.0F}}, "first", "com.example"});
  y = g.add({"Scale", {y}, {}, {{"factor", 3.0F}}, "second", "com.example"});
  y = g.add({"Flip", {y}, {}, {}, "call", "local"});
  g.output(g.add({"Relu", {y}, {}, {}, "last"}));
  const TempDir dir;
  const Tensor x = Tensor::from({2}, {1, -1});
  const auto result = [&](CustomNodes custom) {
    return with_custom(dir, g, std::move(custom)).run(x).to_vector();
  };
  CHECK(result({{"com.example.Scale", kByAttribute}}) == std::vector<float>{0, 6});
  CHECK(result({{"com.example.Scale", kByAttribute},
                {"local.Flip", scaled_by(10)},
                {"last", scaled_by(1)}}) == std::vector<float>{60, -60});

  CHECK(contains(message_of<InvalidInput>([&] { result({}); }),
                 "unsupported ops: com.example.Scale"));
  CHECK(contains(message_of<InvalidInput>([&] {
                   result({{"com.example.Scale", scaled_by(1)}});
                 }),
                 "attribute \"factor\", which its custom op would not see"));
  const Model spare =
      with_custom(dir, g, {{"com.example.Scale", kByAttribute}, {"Rleu", scaled_by(1)}});
  CHECK(contains(spare.warnings().at(0), "\"Rleu\""));
}

TEST_CASE("an element-wise custom op between convolutions adds no copy") {
  const auto steps_with = [](const char* op, CustomNodes custom) {
    OnnxWriter g;
    const auto conv = [&](const Value& x) {
      return g("Conv", {x, g.weight(Tensor::random({16, 16, 3, 3}))});
    };
    g.output(conv(g.add({op, {conv(g.input("x", {1, 16, 8, 8}))}, {}, {}, "/middle/op"})));
    const TempDir dir;
    const Result result =
        profile(with_custom(dir, g, std::move(custom)), {.iterations = 1, .input_size = 8})
            .results.at(0);
    std::string kinds;
    for (const OpStats& step : result.ops)
      kinds += step.layer == "middle" ? "middle " : step.kind + " ";
    return kinds;
  };
  const std::string built_in = steps_with("Sin", {});
  CHECK(contains(built_in, "conv2d middle conv2d"));
  CHECK(steps_with("Mine", {{"Mine", scaled_by(2)}}) == built_in);
}

}  // namespace tenscope::testing
