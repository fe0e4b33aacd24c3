// Graphs that cannot run, and what their authors are told.
#include "imported.hpp"

namespace tenscope::testing {
namespace {

// A chain of nodes on the input "x".
OnnxWriter chain(std::vector<OnnxWriter::Node> nodes, int opset = 20) {
  OnnxWriter g(opset);
  std::string value = g.input("x", {2});
  for (OnnxWriter::Node& node : nodes) {
    node.inputs.insert(node.inputs.begin(), value);
    value = g.add(node);
  }
  g.output(value);
  return g;
}

TEST_CASE("one message lists every missing op, with a count and an example") {
  CHECK(
      refusal_of(chain({{.op = "Spin", .name = "/a/Spin"},
                        {.op = "Relu"},
                        {.op = "Spin", .name = "/b/Spin"},
                        {.op = "Rfft", .name = "fast", .domain = "com.microsoft"},
                        {.op = "Relu", .attributes = {{"slope", 2}}, .name = "odd"},
                        {.op = "Det", .outputs = {"volume"}}})) ==
      R"(model.onnx: unsupported ops: Det (1 node, "volume"), Relu with the attribute slope )"
      R"((1 node, "odd"), Spin (2 nodes, such as "/a/Spin"), com.microsoft.Rfft (1 node, "fast"))");
}

TEST_CASE("other quantised ops and other types are refused by name") {
  CHECK(refusal_of(chain({{.op = "MatMulNBits", .name = "q", .domain = "com.microsoft"}})) ==
        "model.onnx: unsupported quantised ops (export the model in float32, or with 8-bit QDQ "
        "nodes): "
        R"(com.microsoft.MatMulNBits (1 node, "q"))");
  CHECK(refusal_of(chain({{.op = "Cast", .attributes = {{"to", 8}}, .name = "c"}})) ==
        "model.onnx: unsupported types (graphs hold float, float16, int8, uint8, int32, int64 and "
        R"(bool): string (1 tensor, "c"))");
}

TEST_CASE("an opset in which an op may mean something else is refused") {
  CHECK(contains(refusal_of(chain({{.op = "Add"}}, 6)), "Add of opset 6"));
  CHECK(contains(refusal_of(chain({{.op = "Relu"}}, 99)), "opset 99"));
}

TEST_CASE("a graph whose names do not link up is refused") {
  OnnxWriter g;
  g.input("x", {2});
  g.output("y");
  CHECK(refusal_of(g) == R"(model.onnx: nothing defines the output "y")");
  g.add({.op = "Add", .inputs = {"x", "z"}, .outputs = {"y"}, .name = "first"});
  CHECK(refusal_of(g) == R"(model.onnx: node "first" reads "z", which nothing defines)");
  g.add({"Relu", {"y"}, {"z"}});
  CHECK(refusal_of(g) ==
        R"(model.onnx: the graph has a cycle: node "first" depends on its own output)");
  g.add({"Relu", {"x"}, {"z"}});
  CHECK(refusal_of(g) == R"(model.onnx: the graph defines the value "z" twice)");
}

TEST_CASE("an error in planning names the node") {
  const auto error = [](const std::string& op, const OnnxWriter::Names& inputs,
                        const std::vector<OnnxWriter::Attribute>& attributes = {}) {
    OnnxWriter g = chain({{op, inputs, {}, attributes, "n"}});
    g.weight(Tensor::zeros({3}), "three");
    const Integers vast{1 << 20, 1 << 20};
    g.add({"ReduceSum", {g("Expand", {g.integers({1}), g.integers(vast)})}, {"vast"}});
    const std::string message = refusal_of(g);
    CHECK(contains(message, R"( (it reads "x")"));
    return replaced(message.substr(0, message.find(" (it reads")),
                    "model.onnx: node \"n\" (" + op + "): ", "node: ");
  };
  CHECK(error("Add", {"three"}) == "node: add: shapes [2] and [3] do not broadcast");
  CHECK(error("Add", {}) == "node: input 1 is missing");
  CHECK(error("Not", {}) == "node: the type f32 is not supported for this op");
  CHECK(error("Gelu", {}, {{"approximate", "fast"}}) ==
        R"(node: approximate "fast" is not supported)");
  CHECK(error("Softmax", {}, {{"axis", 1.0F}}) == "node: the attribute axis has the wrong type");
  CHECK(error("Reshape", {"vast"}) ==
        R"(node: "vast" takes too long to compute before the model runs)");
}

}  // namespace
}  // namespace tenscope::testing
