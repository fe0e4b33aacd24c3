// What exporters spell out runs as one op, and what only looks like it does not.
#include <functional>
#include <numbers>

#include "imported.hpp"

namespace tenscope::testing {
namespace {

Tensor mapped(const Tensor& x, const std::function<double(double)>& function) {
  std::vector<float> values = x.to_vector();
  for (float& value : values) value = static_cast<float>(function(value));
  return Tensor::from(x.shape(), values);
}

TEST_CASE("activations are recognised however their factors are grouped") {
  const Tensor values = Tensor::random({3, 8}) * 3.0F;
  OnnxWriter g(11);
  const Value x = g.input("x", {-1, 8});
  const auto steps = [&](const Value& y, const std::function<double(double)>& function) {
    OnnxWriter copy = g;
    return steps_of(copy, y, values, mapped(values, function));
  };
  const auto times = [&](const Value& a, float b) { return g("Mul", {a, g.number(b)}); };
  const auto plus = [&](float a, const Value& b) { return g("Add", {g.number(a), b}); };

  const auto gelu = [](double v) { return v / 2 * (1 + std::erf(v / std::numbers::sqrt2)); };
  const Value erf = g("Erf", {g("Div", {x, g.number(1.4142135F)})});
  CHECK(steps(times(g("Mul", {x, plus(1, erf)}), 0.5F), gelu) == "gelu");
  CHECK(steps(g("Mul", {times(x, 0.5F), plus(1, erf)}), gelu) == "gelu");
  CHECK(steps(g("Mul", {x, times(plus(1, g("Erf", {times(x, 0.70710677F)})), 0.5F)}), gelu) ==
        "gelu");
  CHECK(steps(times(g("Mul", {x, plus(1, erf)}), 0.501F),
              [&](double v) { return 1.002 * gelu(v); }) == "divide erf add multiply multiply");

  const Value cubic = g("Add", {x, times(g("Pow", {x, g.number(3)}), 0.044715F)});
  const Value tanh = g("Tanh", {times(cubic, 0.7978845608F)});
  CHECK(steps(g("Mul", {times(x, 0.5F), plus(1, tanh)}), [](double v) {
          return v / 2 *
                 (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (v + 0.044715 * v * v * v)));
        }) == "gelu_tanh");

  CHECK(steps(g("Mul", {g("Sigmoid", {x}), x}), [](double v) { return v / (1 + std::exp(-v)); }) ==
        "silu");
  CHECK(steps(g("Mul", {x, g("Sigmoid", {times(x, 1.702F)})}), [](double v) {
          return v / (1 + std::exp(-1.702 * v));
        }) == "multiply sigmoid multiply");

  const auto hard_swish = [](double v) { return v * std::clamp(v + 3, 0.0, 6.0) / 6; };
  const Value clipped = g("Clip", {plus(3, x), g.number(0), g.number(6)});
  CHECK(steps(g("Div", {g("Mul", {x, clipped}), g.number(6)}), hard_swish) == "hard_swish");
  CHECK(steps(g("Mul", {x, g("HardSigmoid", {x}, {{"alpha", 1.0F / 6}})}), hard_swish) ==
        "hard_swish");
}

TEST_CASE("a layer norm is recognised along any one axis") {
  const Tensor values = Tensor::random({2, 4, 4});
  const Tensor weight = Tensor::random({4}, 1);
  const Tensor bias = Tensor::random({4}, 2);
  const auto steps = [&](int axis, const Shape& parameters) {
    OnnxWriter g(11);
    const Value x = g.input("x", {-1, 4, 4});
    const auto average = [&](const Value& of) {
      return g("ReduceMean", {of}, {{"axes", Integers{axis}}});
    };
    const Value deviation = g("Sub", {x, average(x)});
    const Value variance = average(g("Pow", {deviation, g.number(2)}));
    const Value unit = g("Div", {deviation, g("Sqrt", {g("Add", {variance, g.number(0.1F)})})});
    const Value scaled = g("Mul", {g.weight(weight.reshape(parameters)), unit});

    const Tensor centred = values - mean(values, {axis}, true);
    const Tensor spread =
        mapped(mean(centred * centred, {axis}, true), [](double v) { return std::sqrt(v + 0.1); });
    return steps_of(g, g("Add", {scaled, g.weight(bias.reshape(parameters))}), values,
                    centred / spread * weight.reshape(parameters) + bias.reshape(parameters));
  };
  CHECK(steps(-1, {4}) == "layer_norm");
  CHECK(steps(1, {4, 1}) == "layer_norm");
  CHECK(steps(1, {4}) == "layer_norm multiply add");
}

struct Heads {
  explicit Heads(const Shape& shape = {2, 3, 5, 4}) {
    for (const char* name : {"q", "k", "v"}) {
      inputs[g.input(name, shape)] = Tensor::random(shape, inputs.size());
    }
    inputs[g.input("mask", {5})] = Tensor::from({5}, {0, -1, 0, -INFINITY, 0});
    swap = shape.rank() == 4 ? Integers{0, 1, 3, 2} : Integers{0, 2, 1};
  }

  Value times(const Value& a, float b) { return g("Mul", {a, g.number(b)}); }
  Value transposed(const Value& k) { return g("Transpose", {k}, {{"perm", swap}}); }
  Value product() { return g("MatMul", {"q", transposed("k")}); }
  Value attend(const Value& scores) { return g("MatMul", {g("Softmax", {scores}), "v"}); }

  Tensor expected(float scale, const Tensor& mask) const {
    const Tensor scores = matmul(inputs.at("q"), inputs.at("k").transpose(-1, -2)) * scale;
    return matmul(softmax(mask.defined() ? scores + mask : scores), inputs.at("v"));
  }

  std::string steps(const Value& y, const Tensor& result) const {
    OnnxWriter copy = g;
    copy.output(y);
    const Imported imported(copy);
    imported.check(inputs, result);
    return imported.steps(inputs);
  }

  OnnxWriter g{23};
  NamedTensors inputs;
  Integers swap;
};

TEST_CASE("attention is recognised wherever its scale is") {
  for (const Shape& shape : {Shape{2, 3, 5, 4}, Shape{6, 5, 4}}) {
    Heads h(shape);
    const Tensor expected = h.expected(0.25F, {});
    const auto steps = [&](const Value& scores) { return h.steps(h.attend(scores), expected); };
    CHECK(steps(h.g("Div", {h.product(), h.g.number(4)})) == "attention");
    CHECK(steps(h.g("MatMul", {h.times("q", 0.25F), h.transposed("k")})) == "attention");
    CHECK(steps(h.g("MatMul", {"q", h.transposed(h.times("k", 0.25F))})) == "attention");
    CHECK(steps(h.g("MatMul", {h.times("q", 0.5F), h.times(h.transposed("k"), 0.5F)})) ==
          "attention");
    CHECK(h.steps(h.attend(h.times(h.product(), -1)), h.expected(-1, {})) ==
          "matmul multiply softmax matmul");
  }
}

TEST_CASE("attention takes its mask, and the guard for queries that see nothing") {
  Heads h;
  const Tensor expected = h.expected(0.5F, h.inputs["mask"]);
  const Value scores = h.g("Add", {"mask", h.times(h.product(), 0.5F)});
  CHECK(h.steps(h.attend(scores), expected) == "attention");
  CHECK(h.steps(h.g("Attention", {"q", "k", "v", "mask"}), expected) == "attention");

  const Value hidden = h.g("Less", {"mask", h.g.number(0)});
  CHECK(h.steps(h.attend(h.g("Where", {hidden, h.g.number(-3e38F), h.product()})),
                h.expected(1, Tensor::from({5}, {0, -INFINITY, 0, -INFINITY, 0}))) ==
        "less where attention");

  const Value p = h.g("Softmax", {scores});
  const Value y = h.g("MatMul", {h.g("Where", {h.g("IsNaN", {p}), h.g.number(0), p}), "v"});
  CHECK(h.steps(y, expected) == "attention");
  h.inputs["mask"] = Tensor::full({5}, -INFINITY);
  CHECK(h.steps(y, Tensor::zeros(expected.shape())) == "attention");
}

TEST_CASE("attention whose weights are an output is not computed twice") {
  Heads h;
  const Value p = h.g("Softmax", {h.product()});
  h.g.output(h.g("MatMul", {p, "v"}));
  CHECK(h.steps(p, h.expected(1, {})) == "matmul softmax matmul");
}

}  // namespace
}  // namespace tenscope::testing
