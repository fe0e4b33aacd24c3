// Files as other exporters, older opsets and ONNX Runtime write them.
#include "imported.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::testing {
namespace {

using enum OnnxWriter::Type;

Result profiled(const OnnxWriter& g, SweepOptions options = {}) {
  options.warmup = 0;
  options.iterations = 1;
  const Imported imported(g);
  const Report report = profile({imported.model()}, options);
  REQUIRE(report.failures.empty());
  return report.results.at(0);
}

// 3 x 3 x 3 x 4 multiply-adds for each pixel.
OnnxWriter convolution(const Shape& x, const std::string& free = "batch") {
  OnnxWriter g;
  g.output(g("Conv", {g.input("x", x, kFloat, free), g.weight(Tensor::random({4, 3, 3, 3}))},
             {{"pads", Integers{1, 1, 1, 1}}}));
  return g;
}

TEST_CASE("Resize with align_corners keeps the corners, in every opset") {
  for (const int opset : {11, 13, 18, 19}) {
    OnnxWriter g(opset);
    const Value scales = g.weight(Tensor::from({4}, {1, 1, 1, 1.5F}));
    g.output(g("Resize", {g.input("x", {1, 1, 1, 3}), "", scales},
               {{"mode", "linear"}, {"coordinate_transformation_mode", "align_corners"}}));
    // 4.5 columns become 4, at 0, 2/3, 4/3 and 2.
    Imported(g).check({{"x", Tensor::from({1, 1, 1, 3}, {0, 3, 9})}},
                      Tensor::from({1, 1, 1, 4}, {0, 2, 5, 9}));
  }
}

TEST_CASE("a cast to a narrower integer keeps the low bits") {
  const Tensor x = Tensor::empty({3}, DType::i64);
  std::ranges::copy(std::array<int64_t, 3>{(int64_t{1} << 32) + 5, -1, 456},
                    x.data<int64_t>().begin());
  for (const auto& [type, expected] : {std::pair{kInt32, std::vector<float>{5, -1, 456}},
                                       {kInt8, {5, -1, -56}},
                                       {kUint8, {5, 255, 200}}}) {
    OnnxWriter g;
    g.output(g("Cast", {g.input("x", {3}, kInt64)}, {{"to", int{type}}}));
    CHECK(Imported(g).model().run(x).to_vector() == expected);
  }
}

TEST_CASE("the ops of opset 7 keep their own attributes") {
  OnnxWriter g(7);
  const auto each_channel = [&](float value) { return g.weight(Tensor::full({1}, value)); };
  Value y = g("BatchNormalization",
              {g.input("x", {1, 1, 1, 2}), each_channel(2), each_channel(1), each_channel(3),
               each_channel(4)},
              {{"spatial", 1}, {"epsilon", 0.0F}});
  y = g("Clip", {g("Dropout", {y}, {{"ratio", 0.5F}})}, {{"min", -1.0F}, {"max", 4.0F}});
  g.output(g("Pad", {y}, {{"pads", Integers{0, 0, 0, 1, 0, 0, 0, 0}}, {"value", 7.0F}}));
  Imported(g).check({{"x", Tensor::from({1, 1, 1, 2}, {2, 9})}},
                    Tensor::from({1, 1, 1, 3}, {7, 0, 4}));
}

TEST_CASE("bytes as an input, and a double as a constant") {
  OnnxWriter g;
  const Value half = g.initializer("half", {}, kDouble, OnnxWriter::raw_data(std::vector{0.5}));
  g.output(g("Mul", {g("Cast", {g.input("x", {2}, kUint8)}, {{"to", 1}}),
                     g("Cast", {half}, {{"to", 1}})}));
  Imported(g).check({{"x", Tensor::from({2}, {3, 255}).to(DType::u8)}},
                    Tensor::from({2}, {1.5F, 127.5F}));
}

TEST_CASE("a convolution that ONNX Runtime fused is one step") {
  OnnxWriter g;
  const Tensor x = Tensor::random({1, 4, 5, 5});
  const Tensor weight = Tensor::random({2, 4, 3, 3}, 1);
  g.output(g.add({.op = "FusedConv",
                  .inputs = {g.input("x", x.shape()), g.weight(weight)},
                  .attributes = {{"activation", "Relu"}},
                  .domain = "com.microsoft"}));
  const Imported imported(g);
  imported.check({{"x", x}}, relu(conv2d(x, weight)));
  CHECK(imported.ops({{"x", x}}).size() == 1);
}

TEST_CASE("a size that is written as 0 is free") {
  const Result result = profiled(convolution({0, 3, 8, 12}), {.batch_sizes = {2}});
  CHECK(result.batch_size == 2);
  CHECK(result.flops == 2 * 2 * 96 * 108);
}

TEST_CASE("one placeholder on every free size does not tie them together") {
  for (const char* placeholder : {"?", "None", "unk", "-1"}) {
    CAPTURE(placeholder);
    const OnnxWriter g = convolution({-1, 3, -1, -1}, placeholder);
    SweepOptions options{.shapes = {{"x", {8, 3, 8, 12}}}};
    CHECK(profiled(g, options).batch_size == 8);
    options.batch_sizes = {2};
    CHECK(profiled(g, options).flops == 2 * 2 * 96 * 108);
  }
}

TEST_CASE("the first axis is no batch where it holds a photo's channels, or a sequence's steps") {
  OnnxWriter detector;
  const Value photo = detector(
      "Unsqueeze", {detector.input("x", {3, -1, -1}, kFloat, "?"), detector.integers({0})});
  detector.output(detector("Conv", {photo, detector.weight(Tensor::random({4, 3, 1, 1}))}));
  const Result result =
      profiled(detector, {.input_size = 16, .images = {fixture("images/decode/baseline.jpg")}});
  CHECK(result.batch_size == 1);
  CHECK(result.flops == 2 * 256 * 12);

  for (const int64_t batch : {2, -1}) {
    OnnxWriter g;
    g.output(g("RNN",
               {g.input("x", {50, batch, 8}, kFloat, "n"), g.weight(Tensor::random({1, 4, 8})),
                g.weight(Tensor::random({1, 4, 4}))},
               {{"hidden_size", 4}}));
    CHECK(profiled(g, {.batch_sizes = {2}}).flops == 2 * 50 * 2 * 4 * 12);
  }
}

TEST_CASE("an empty batch is resized to an empty batch") {
  for (const bool by_sizes : {false, true}) {
    OnnxWriter g;
    OnnxWriter::Names inputs = {g.input("x", {-1, 2, 3, 3}), "",
                                g.weight(Tensor::from({4}, {1, 1, 2, 2}))};
    if (by_sizes) inputs = {"x", "", "", g.integers({0, 2, 6, 6})};
    g.output(g("Resize", inputs, {{"mode", "linear"}}));
    CHECK(Imported(g).model().run(Tensor::zeros({0, 2, 3, 3})).shape() == Shape{0, 2, 6, 6});
  }
}

TEST_CASE("made-up indices lie within an input that they index") {
  OnnxWriter g;
  g.output(g("Gather", {g.input("table", {-1, 8}), g.input("rows", {-1}, kInt64)}));
  CHECK(profiled(g, {.batch_sizes = {1}}).batch_size == 1);
}

TEST_CASE("weights in Constant nodes are parameters") {
  OnnxWriter g;
  const auto values = OnnxWriter::raw_data(Tensor::random({8, 4}).to_vector());
  g.output(
      g("MatMul", {g.input("x", {1, 8}),
                   g("Constant", {}, {{"value", OnnxWriter::stored({8, 4}, kFloat, values)}})}));
  CHECK(profiled(g).parameters == 32);
}

TEST_CASE("a step carries its node's name and op, and a layer from its weight's name") {
  OnnxWriter g;
  const Value weight = g.weight(Tensor::random({4, 4, 1, 1}), "layer1.0.conv2.weight");
  const Value y = g.add(
      {.op = "Conv", .inputs = {g.input("x", {1, 4, 3, 3}), weight}, .name = "node_Conv_252"});
  g.output(g.add({.op = "ReduceL1", .inputs = {y}, .name = "spread"}));
  std::set<std::string> steps;
  for (const OpStats& op : profiled(g).ops) {
    if (op.node) steps.insert(*op.node + ' ' + op.node_op.value());
    if (op.kind == "conv2d") CHECK(op.layer == "layer1.0.conv2");
    CHECK(op.kind != "sum");
  }
  CHECK(steps == std::set<std::string>{"node_Conv_252 Conv", "spread ReduceL1"});
}

TEST_CASE("an error in a run names the node and the input") {
  OnnxWriter g;
  g.output(g.add({.op = "Gather",
                  .inputs = {g.weight(Tensor::random({4, 2})), g.input("ids", {1}, kInt64)},
                  .name = "lookup"}));
  const Imported imported(g);
  for (const bool eager : {false, true}) {
    const std::string message = message_of<InvalidInput>(
        [&] { imported.model(eager).run(Tensor::full({1}, 9).to(DType::i64)); });
    INFO(message);
    CHECK(contains(message, R"(node "lookup" (Gather))"));
    CHECK(contains(message, R"("ids")"));
  }
}

TEST_CASE("a local function runs where it is called") {
  OnnxWriter body(20, "inner_");
  body.add({"Mul", {body("Relu", {"a"}), "b"}, {"c"}});
  OnnxWriter g;
  g.function("Gate", {"a", "b"}, {"c"}, body);
  const auto gate = [&](const Value& a, const Value& b) {
    return g.add({.op = "Gate", .inputs = {a, b}, .domain = "local"});
  };
  g.output(gate(gate(g.input("x", {2}), g.number(3)), "x"));
  Imported(g).check({{"x", Tensor::from({2}, {-1, 2})}}, Tensor::from({2}, {0, 12}));

  OnnxWriter endless(20, "inner_");
  endless.add({.op = "Again", .inputs = {"a"}, .outputs = {"c"}, .domain = "local"});
  g.function("Again", {"a"}, {"c"}, endless);
  g.output(g.add({.op = "Again", .inputs = {"x"}, .domain = "local"}));
  CHECK(contains(refusal_of(g), "32"));
}

TEST_CASE("HardSigmoid with the standard's slope of 0.2") {
  OnnxWriter g;
  g.output(g("HardSigmoid", {g.input("x", {4})}));
  Imported(g).check({{"x", Tensor::from({4}, {-3, -1, 2, 3})}},
                    Tensor::from({4}, {0, 0.3F, 0.9F, 1}));
}

TEST_CASE("Exp is right up to where a float overflows") {
  OnnxWriter g;
  g.output(g("Exp", {g.input("x", {7})}));
  const Tensor x = Tensor::from({7}, {-80, 0, 1e-3F, 88.7F, 88.8F, INFINITY, -INFINITY});
  const std::vector<float> y = Imported(g).model().run(x).to_vector();
  for (size_t i = 0; i < y.size(); ++i) {
    const float exact = std::exp(x.data()[i]);
    CHECK((y[i] == exact || std::abs(y[i] / exact - 1) < 1e-6));
  }
}

TEST_CASE("noise has its distribution") {
  OnnxWriter g;
  g.output(g("RandomNormalLike", {g.input("x", {40000})}, {{"mean", 3.0F}, {"scale", 2.0F}}));
  const Tensor noise = Imported(g).model().run(Tensor::zeros({40000})) - 3.0F;
  // Five standard errors.
  CHECK(std::abs(mean(noise).to_vector()[0]) < 0.05);
  CHECK(std::abs(mean(noise * noise).to_vector()[0] - 4) < 0.15);
}

}  // namespace
}  // namespace tenscope::testing
