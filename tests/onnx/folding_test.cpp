// Constants, views and residuals around a product take no steps of their own.
#include <numeric>

#include "imported.hpp"
#include "support/dice.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/sweep.hpp"

namespace tenscope::testing {
namespace {

TEST_CASE("a bias, a layer scale and a residual join the product across a transpose") {
  const Tensor values = Tensor::random({2, 3, 3, 3});
  const Tensor matrix = Tensor::random({3, 3}, 1);
  const Tensor bias = Tensor::random({3}, 2);
  const auto steps = [&](const Tensor& scale) {
    OnnxWriter g;
    const Value x = g.input("x", {-1, 3, 3, 3});
    const Value last = g("Transpose", {x}, {{"perm", Integers{0, 2, 3, 1}}});
    const Value product = g("Add", {g.weight(bias), g("MatMul", {last, g.weight(matrix)})});
    const Value first = g("Transpose", {product}, {{"perm", Integers{0, 3, 1, 2}}});
    const Tensor branch = matmul(values.permute({0, 2, 3, 1}), matrix) + bias;
    return steps_of(g, g("Add", {g("Mul", {g.weight(scale), first}), x}), values,
                    scale * branch.permute({0, 3, 1, 2}) + values);
  };
  CHECK(steps(Tensor::random({3, 1, 1}, 3)) == "linear+add");
  CHECK(steps(Tensor::random({3}, 3)) == "linear multiply add");
}

TEST_CASE("a linear layer between transposes of its rows needs no copy") {
  const Tensor values = Tensor::random({2, 3, 4});
  const Tensor matrix = Tensor::random({4, 4}, 1);
  const Tensor bias = Tensor::random({4}, 2);
  OnnxWriter g;
  const auto swapped = [&](const Value& of) {
    return g("Transpose", {of}, {{"perm", Integers{1, 0, 2}}});
  };
  const Value x = g.input("x", {-1, 3, 4});
  const Value rows = g("Reshape", {swapped(x), g.integers({-1, 4})});
  const Value product = g("Gemm", {rows, g.weight(matrix), g.weight(bias)});
  const Value y = g("Add", {swapped(g("Reshape", {product, g.integers({3, -1, 4})})), x});
  CHECK(steps_of(g, y, values, matmul(values, matrix) + bias + values) == "linear+add");
  CHECK(profile(Imported(g).model(), {.batch_sizes = {2}, .warmup = 0, .iterations = 1})
            .results.at(0)
            .ops.size() == 1);
}

TEST_CASE("random chains of views around products give what the plain ops give") {
  const std::vector<Shape> shapes = {{24}, {4, 6}, {6, 4}, {2, 3, 4}, {3, 1, 2, 4}, {2, 2, 3, 2}};
  Dice dice(1);
  for (int trial = 0; trial < 200; ++trial) {
    OnnxWriter g;
    const Tensor values = Tensor::random({2, 3, 4}, trial);
    Tensor expected = values;
    Value y = g.input("x", values.shape());
    for (int step = 0; step < 9; ++step) {
      const Shape shape = expected.shape();
      Integers list(shape.rank());
      const Tensor matrix = Tensor::random({shape[-1], shape[-1]}, step);
      const int choice = dice.below(8);
      if (choice < 2) {
        expected = expected.reshape(shapes[dice.below(std::ssize(shapes))]);
        y = g("Reshape", {y, g.integers({expected.shape().begin(), expected.shape().end()})});
      } else if (choice < 4) {
        std::iota(list.begin(), list.end(), 0);
        for (int i = 1; i < shape.rank(); ++i) std::swap(list[i], list[dice.below(i + 1)]);
        expected = expected.permute(Shape(list));
        y = g("Transpose", {y}, {{"perm", list}});
      } else if (choice < 6) {
        expected = matmul(expected, matrix);
        y = g("MatMul", {y, g.weight(matrix)});
      } else if (choice < 7) {
        expected = expected * matrix.select(0, 0);
        y = g("Mul", {y, g.weight(matrix.select(0, 0))});
      } else {
        expected = expected + values.reshape(shape);
        y = g("Add", {y, g("Reshape", {"x", g.integers({shape.begin(), shape.end()})})});
      }
    }
    INFO("trial ", trial);
    g.output(y);
    Imported(g).check({{"x", values}}, expected);
  }
}

TEST_CASE("Gemm and Conv take in what follows them") {
  const Tensor values = Tensor::random({2, 4, 1, 1});
  const Tensor filters = Tensor::random({4, 1, 1, 1}, 1);
  const Tensor matrix = Tensor::random({5, 4}, 2);
  const Tensor bias = Tensor::random({5}, 3);
  OnnxWriter g;
  const Value conv = g("Conv", {g.input("x", {-1, 4, 1, 1}), g.weight(filters)}, {{"group", 4}});
  const Value flat = g("Flatten", {g("Clip", {conv, g.number(0), g.number(6)})});
  const Value gemm = g("Gemm", {flat, g.weight(matrix), g.weight(bias)},
                       {{"transB", 1}, {"alpha", 2.0F}, {"beta", 3.0F}});
  const Tensor hidden = relu(values.flatten(1) * filters.flatten());
  CHECK(steps_of(g, g("Relu", {gemm}), values, relu(linear(hidden, matrix) * 2.0F + bias * 3.0F)) ==
        "conv2d+relu6 linear+relu");
}

TEST_CASE("shape arithmetic and a resized constant leave no step") {
  OnnxWriter g;
  const Value x = g.input("x", {-1, 2, 2});
  const Value batch = g("Slice", {g("Shape", {x}), g.integers({0}), g.integers({1})});
  const Value width = g("Mul", {g.integers({2}), g.integers({2})});
  const Value flat = g("Reshape", {x, g("Concat", {batch, width}, {{"axis", 0}})});
  const Value table =
      g("Resize", {g.weight(Tensor::from({2}, {0, 4})), "", "", width}, {{"mode", "linear"}});
  const Tensor values = Tensor::random({3, 2, 2});
  CHECK(steps_of(g, g("Add", {flat, table}), values,
                 values.flatten(1) + Tensor::from({4}, {0, 1, 3, 4})) == "add");
}

// The expected pixels are ONNX Runtime's.
TEST_CASE("the nearest pixel does not turn on the rounding of a scale") {
  const auto resized = [](int64_t size, const Tensor& scale, const Integers& sizes) {
    OnnxWriter g;
    const Value x = g.input("x", {size});
    const OnnxWriter::Names inputs = scale.defined()
                                         ? OnnxWriter::Names{x, "", g.weight(scale)}
                                         : OnnxWriter::Names{x, "", "", g.integers(sizes)};
    g.output(g("Resize", inputs,
               {{"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}}));
    const Tensor counting = Tensor::empty({size});
    std::iota(counting.data().begin(), counting.data().end(), 0.0F);
    return Imported(g).model().run(counting).to_vector();
  };
  CHECK(resized(10, Tensor::full({1}, 0.2F), {}) == std::vector<float>{0, 5});
  CHECK(resized(14, {}, {18}).at(9) == 7);
}

TEST_CASE("a factor that is infinite is not folded into weights") {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  OnnxWriter g;
  const Value y = g("MatMul", {g.input("x", {1, 2}), g.weight(Tensor::from({2, 1}, {2, -1}))});
  g.output(g("Mul", {y, g.weight(Tensor::full({1}, kInfinity))}));
  CHECK(Imported(g).model().run(Tensor::full({1, 2}, 1)).data()[0] == kInfinity);
}

TEST_CASE("a weight with a factor from the input's shape is packed once for all batch sizes") {
  OnnxWriter g;
  const Value x = g.input("x", {-1, 512});
  const Value width = g("Cast", {g("Shape", {x}, {{"start", 1}})}, {{"to", 1}});
  const Tensor weight = Tensor::random({512, 512});
  g.output(g("Mul", {g("MatMul", {x, g.weight(weight)}), width}));
  const Imported imported(g);
  const Model model = imported.model();
  model.prepare({8, 512});
  CHECK(detail::ModelAccess::executor(model).allocator_stats().live_bytes < 2 * weight.bytes());
}

TEST_CASE("Cast drops the high bits of an integer, as the standard says") {
  constexpr int kInt8 = 3, kInt32 = 6;
  OnnxWriter g;
  g.output(g("Cast", {g("Cast", {g.input("x", {2})}, {{"to", kInt32}})}, {{"to", kInt8}}));
  CHECK(Imported(g).model().run(Tensor::from({2}, {200, -3})).to_vector() ==
        std::vector<float>{-56, -3});
}

}  // namespace
}  // namespace tenscope::testing
