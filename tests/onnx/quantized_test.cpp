// Quantised files become int8 steps. Run eagerly, they are computed as they are written.
#include "imported.hpp"
#include "support/dice.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::testing {
namespace {

class QuantizedWriter : public OnnxWriter {
 public:
  Value bytes_of(const Shape& shape, std::optional<int> value = {}) {
    std::vector<int8_t> values(shape.elements());
    for (int8_t& each : values)
      each = static_cast<int8_t>(value.value_or(dice_.between(-127, 127)));
    return initializer("bytes" + std::to_string(count_++), shape, kInt8, raw_data(values));
  }
  /// A pair of QuantizeLinear and DequantizeLinear.
  Value rounded(const Value& x, float scale, int zero) {
    const Value step = number(scale);
    const Value point = bytes_of({}, zero);
    return (*this)("DequantizeLinear", {(*this)("QuantizeLinear", {x, step, point}), step, point});
  }
  Value weights(const Shape& shape, int axis) {
    const Tensor scales = Tensor::random({shape[axis]}) * 1e-4F + 1e-3F;
    return (*this)("DequantizeLinear",
                   {bytes_of(shape), weight(scales), bytes_of({shape[axis]}, 0)}, {{"axis", axis}});
  }

 private:
  Dice dice_{3};
  int count_ = 0;
};

Result profiled(const Imported& imported) {
  return profile(imported.model(), {.batch_sizes = {1}, .warmup = 0, .iterations = 1})
      .results.at(0);
}

bool warns_of(const Result& result, std::string_view text) {
  return std::ranges::any_of(result.warnings,
                             [&](const std::string& it) { return contains(it, text); });
}

TEST_CASE("QDQ pairs become int8 steps, and their clamps still do a deleted Relu's work") {
  QuantizedWriter g;
  const Value x = g.rounded(g.input("x", {1, 8, 9, 9}), 0.02F, 3);
  const Value first = g.rounded(
      g("Conv", {x, g.weights({8, 8, 3, 3}, 0)}, {{"pads", Integers{1, 1, 1, 1}}}), 0.01F, -128);
  const Value sum = g.rounded(g("Add", {first, x}), 0.03F, -20);
  const Value pooled = g.rounded(
      g("MaxPool", {sum}, {{"kernel_shape", Integers{3, 3}}, {"strides", Integers{3, 3}}}), 0.03F,
      -20);
  g.output(g("MatMul", {g.rounded(g("Flatten", {pooled}), 0.03F, -20), g.weights({72, 5}, 1)}));
  const Imported imported(g);
  const Tensor input = Tensor::random({1, 8, 9, 9});
  CHECK(relative_error(imported.model().run(input).to_vector(),
                       imported.model(true).run(input).to_vector()) < 2e-3);
  const Result result = profiled(imported);
  CHECK(result.precision == "int8");
  CHECK(result.parameters == 8 * 8 * 9 + 72 * 5);
  CHECK_FALSE(warns_of(result, "run in float"));
  for (const OpStats& op : result.ops) {
    CHECK(op.kind != "dequantize");
    if (op.flops > 0) CHECK(op.precision == "int8");
  }
}

TEST_CASE("a batch norm or a factor after a QDQ convolution leaves it in int8") {
  for (const bool norm : {true, false}) {
    QuantizedWriter g;
    const Value y =
        g("Conv", {g.rounded(g.input("x", {1, 8, 5, 5}), 0.02F, 3), g.weights({4, 8, 3, 3}, 0)});
    const auto values = [&](uint64_t seed, float mean) {
      return g.weight(Tensor::random({4}, seed) + mean);
    };
    g.output(
        norm ? g("BatchNormalization", {y, values(1, 0), values(2, 0), values(3, 0), values(4, 2)})
             : g("Mul", {y, g.number(3)}));
    const Imported imported(g);
    const Tensor x = Tensor::random({1, 8, 5, 5});
    imported.check({{"x", x}}, imported.model(true).run(x));
    CHECK(imported.steps({{"x", x}}) ==
          (norm ? "quantize conv2d+batch_norm" : "quantize conv2d multiply"));
    CHECK(std::ranges::count(profiled(imported).ops, "int8_gemm", &OpStats::kernel) == 1);
  }
}

TEST_CASE("a dynamic product is one step, with its scales and bias") {
  QuantizedWriter g;
  g.add({"DynamicQuantizeLinear", {g.input("x", {1, 7, 24})}, {"values", "scale", "zero"}});
  const Value sums = g("MatMulInteger", {"values", g.bytes_of({24, 9}), "zero", g.bytes_of({}, 5)});
  const Value scaled = g(
      "Mul", {g("Cast", {sums}, {{"to", 1}}), g("Mul", {"scale", g.weight(Tensor::random({9}))})});
  g.output(g("Add", {g.weight(Tensor::random({9}, 1)), scaled}));
  const Imported imported(g);
  const Tensor x = Tensor::random({1, 7, 24});
  imported.check({{"x", x}}, imported.model(true).run(x));
  CHECK(imported.steps({{"x", x}}) == "dynamic_quantize linear+multiply+add");
}

TEST_CASE("a product that stays in float is named in a warning") {
  QuantizedWriter g;
  const Value x = g.rounded(g.input("x", {1, 6}), 0.02F, 0);
  g.output(
      g.add({.op = "MatMul", .inputs = {x, g.weights({6, 5}, 0)}, .name = "/by_depth/MatMul"}));
  CHECK(warns_of(profiled(Imported(g)), R"(run in float: "by_depth")"));
}

TEST_CASE("an fp16 file computes in fp32, and says so") {
  OnnxWriter g;
  const std::vector<uint16_t> one_and_most = {0x3C00, 0x7BFF};
  g.output(g("Mul",
             {g.input("x", {1, 2}, OnnxWriter::kFloat16),
              g.initializer("w", {2}, OnnxWriter::kFloat16, OnnxWriter::raw_data(one_and_most))}));
  const Imported imported(g);
  imported.check({{"x", Tensor::from({1, 2}, {0.1F, 2})}}, Tensor::from({1, 2}, {0.1F, 131008}));
  CHECK(warns_of(profiled(imported), "computed in fp32"));
}

}  // namespace
}  // namespace tenscope::testing
