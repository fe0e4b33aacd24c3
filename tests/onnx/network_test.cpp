// What an imported model declares, and where its ops say they came from.
#include "imported.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::testing {
namespace {

TEST_CASE("a model has its graph's inputs and outputs") {
  OnnxWriter g;
  const Tensor rows = Tensor::from({3, 2}, {1, 2, 3, 4, 5, 6});
  const std::string ids = g.input("ids", {-1, 2}, OnnxWriter::kInt32);
  const std::string mask = g.input("mask", {-1, 2}, OnnxWriter::kInt64);
  // Older exporters list the weights among the inputs.
  const std::string table = g.weight(rows, g.input("table", {3, 2}));
  g.output(g.add({"Gather", {table, g("Cast", {ids}, {{"to", 7}})}, {"vectors"}}));
  g.output(g.add({"ReduceSum", {mask, g.integers({1})}, {"lengths"}}));
  g.output(mask);
  const Imported imported(g);

  const detail::Network network = imported.network();
  CHECK(network.name == "model");
  CHECK(network.parameters == 6);
  const std::vector<detail::DeclaredInput>& inputs = network.inputs;
  REQUIRE(inputs.size() == 2);
  CHECK(inputs[0].dtype == DType::i32);
  CHECK(inputs[0].dimensions.value()[0].name == "batch");
  CHECK(inputs[0].dimensions.value()[1].size == 2);
  CHECK(inputs[0].index_limit == 3);
  CHECK(inputs[1].index_limit == 0);

  const std::vector<int32_t> tokens = {2, 0};
  const std::vector<int64_t> ones = {1, 1};
  const NamedTensors results = imported.model().run_named(
      {{"ids", Tensor::wrap({1, 2}, tokens)}, {"mask", Tensor::wrap({1, 2}, ones)}});
  CHECK(results.at("vectors").to_vector() == std::vector<float>{5, 6, 1, 2});
  CHECK(results.at("lengths").data<int64_t>()[0] == 2);
  CHECK(results.at("mask").to_vector() == std::vector<float>{1, 1});
}

TEST_CASE("running statistics, bounds and unused tensors are not parameters") {
  OnnxWriter g;
  const auto vector = [&] { return g.weight(Tensor::full({4}, 1)); };
  const std::string conv =
      g("Conv", {g.input("x", {1, 3, 2, 2}), g.weight(Tensor::zeros({4, 3, 1, 1}))});
  const std::string norm = g("BatchNormalization", {conv, vector(), vector(), vector(), vector()});
  g.output(g("Clip", {norm, g.number(0), g.number(6)}));
  vector();
  CHECK(Imported(g).network().parameters == 12 + 4 + 4);
}

TEST_CASE("both exporters' names become layers, and no op names a line of the importer") {
  const auto layer = [](const std::string& name, const std::string& modules = {}) {
    OnnxWriter g;
    g.output(
        g.add({.op = "Relu", .inputs = {g.input("x", {2})}, .name = name, .modules = modules}));
    const detail::Origin origin = Imported(g).ops({{"x", Tensor::zeros({2})}}).at(0).origin;
    CHECK(origin.where.line() == 0);
    return origin.layer;
  };
  CHECK(layer("/layer1/layer1.0/relu_1/Relu") == "layer1.0.relu_1");
  CHECK(layer("/features/features.1/conv/conv.0/conv.0.2/Relu") == "features.1.conv.0.2");
  CHECK(layer("/encoder/layer.0/output/Relu") == "encoder.layer.0.output");
  CHECK(layer("/Relu").empty());
  CHECK(layer("Relu_7") == "Relu_7");
  CHECK(layer("two\nlines") == R"(two\nlines)");
  CHECK(layer("node_relu", ": ResNet/layer1: Sequential/layer1.0: Block/relu: aten.relu.default") ==
        "layer1.0");
  CHECK(layer("node_relu", ": ResNet/relu: aten.relu.default").empty());
}

TEST_CASE("a convolution that the dynamo exporter notes as its batch norm keeps its own layer") {
  OnnxWriter g;
  const Tensor one = Tensor::full({1, 1, 1, 1}, 1);
  g.output(g.add({.op = "Conv",
                  .inputs = {g.input("x", one.shape()), g.weight(one, "conv1.weight")},
                  .modules = ": ResNet/bn1: BatchNorm2d/norm: aten.batch_norm.default"}));
  CHECK(Imported(g).ops({{"x", one}}).at(0).origin.layer == "conv1");
}

TEST_CASE("nodes may come in any order, and those that no output needs are left out") {
  OnnxWriter g;
  g.add({"Neg", {"hidden"}, {"y"}});
  g.add({"NoSuchOp", {"hidden"}, {"unused"}});
  g.add({"Relu", {g.input("x", {2})}, {"hidden"}});
  g.output("y");
  Imported(g).check({{"x", Tensor::from({2}, {-1, 2})}}, Tensor::from({2}, {0, -2}));
}

TEST_CASE("a model of your own can call an imported one, with several inputs") {
  OnnxWriter g;
  const Value sum = g("Add", {g.input("a", {-1, 2}), g.input("b", {-1, 2})});
  g.output(g.add({.op = "Relu", .inputs = {sum}, .outputs = {"y"}, .name = "/head/Relu"}));
  const Imported imported(g);
  const Model inner = imported.model();
  const auto forward = [&](const Tensor& x) {
    const LayerScope scope("inner");
    return inner.run_named({{"a", x}, {"b", x * 2.0F}}).at("y") + 1.0F;
  };
  const Tensor x = Tensor::from({1, 2}, {-1, 2});
  for (const bool eager : {false, true}) {
    const Model outer("outer", forward, {.eager = eager});
    CHECK(outer.run(x).to_vector() == std::vector<float>{1, 7});
    const Report report = profile(outer, {.warmup = 0, .iterations = 1, .input = x});
    CHECK(report.results.at(0).ops.at(2).name == "inner.head/relu");
  }
}

TEST_CASE("long chains of nodes, and of constants that each use the last twice, are imported") {
  constexpr int kLinks = 5000;
  OnnxWriter g;
  std::string x = g.input("x", {2});
  std::string constant = g.number(3);
  for (int i = 0; i < kLinks; ++i) {
    x = g("Transpose", {g("Relu", {x})});
    constant = g("Max", {constant, constant});
  }
  g.output(g("Add", {x, constant}));
  Imported(g).check({{"x", Tensor::from({2}, {-1, 2})}}, Tensor::from({2}, {3, 5}));
}

TEST_CASE("ConvTranspose cuts each end by itself") {
  // Uncut, the result is 1 2 13 20 30.
  const auto check = [](const std::vector<OnnxWriter::Attribute>& attributes,
                        const std::vector<float>& expected) {
    OnnxWriter g;
    const Tensor weight = Tensor::from({1, 1, 3}, {1, 2, 3});
    g.output(g("ConvTranspose", {g.input("x", {1, 1, 2}), g.weight(weight)}, attributes));
    Imported(g).check({{"x", Tensor::from({1, 1, 2}, {1, 10})}},
                      Tensor::from({1, 1, std::ssize(expected)}, expected));
  };
  const Integers two = {2};
  check({{"strides", two}, {"pads", Integers{0, 2}}}, {1, 2, 13});
  check({{"strides", two}, {"pads", Integers{3, 1}}}, {20});
  check({{"strides", two}, {"pads", Integers{2, 0}}, {"output_padding", Integers{1}}},
        {13, 20, 30, 0});
  check({{"strides", two}, {"auto_pad", "SAME_UPPER"}}, {1, 2, 13, 20});
  check({{"strides", two}, {"auto_pad", "SAME_LOWER"}}, {2, 13, 20, 30});
  check({{"strides", two}, {"output_shape", two}}, {13, 20});
}

TEST_CASE("an older opset is read where its ops mean the same") {
  OnnxWriter g(9);
  g.output(g("Softmax", {g.input("x", {1, 2, 2})}));
  Imported(g).check({{"x", Tensor::zeros({1, 2, 2})}}, Tensor::full({1, 2, 2}, 0.25F));
}

}  // namespace
}  // namespace tenscope::testing
