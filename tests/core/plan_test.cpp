// What the passes fuse, and that a plan computes what eager ops do.
#include "tenscope/detail/plan.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <numbers>

#include "core/planted.hpp"
#include "support/dice.hpp"
#include "support/op_cases.hpp"
#include "support/ops_by_kind.hpp"
#include "support/steps.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;
using Tensors = std::vector<Tensor>;
using Function = std::function<Tensors(const Tensor&)>;

Graph optimized(const Function& function, const Shape& input) {
  return optimized_graph({{DType::f32, input}}, [&](Inputs inputs) { return function(inputs[0]); });
}

// Runs twice, since the first run may spoil an input or a weight for the second.
void check_against_eager(const Graph& graph, const Function& function, const Tensor& x,
                         const ContextOptions& options = {.threads = 1}) {
  const Tensors expected = function(x);
  const auto backend = make_backend(options);
  Runtime runtime(backend);
  Plan plan(graph, backend);
  plan.load(runtime);
  Workspace workspace;
  for (int run = 0; run < 2; ++run) {
    Tensors outputs;
    for (const TensorType& type : plan.outputs()) outputs.push_back(Tensor::full(type.shape, NAN));
    std::vector<std::byte*> destinations;
    std::ranges::transform(outputs, std::back_inserter(destinations), address_of);
    plan.run(runtime, workspace, std::array{address_of(x)}, destinations);
    REQUIRE(outputs.size() == expected.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      CHECK(difference(outputs[i], reference::Array::of(expected[i]), {1e-4, 1e-4}) == "");
    }
  }
}

// The ops that are left, each with those it absorbed: "conv2d+relu add". The results are checked.
std::string steps_of(const Function& function, const Shape& input = {2, 4, 4, 4}) {
  const Graph graph = optimized(function, input);
  check_against_eager(graph, function, Tensor::random(input));
  return steps_in(graph, true);
}

Tensor conv(const Tensor& x) { return conv2d(x, weight({4, 4, 3, 3}, 1), {}, {1, 1}); }
Tensor dense(const Tensor& x) { return linear(x, weight({4, 4}, 2), weight({4}, 3)); }
Tensor norm(const Tensor& x) {
  return batch_norm(x, {weight({4}, 4), weight({4}, 5), weight({4}, 6), weight({4}, 7)});
}

// Every value is [4, 4, 4, 4], so any op can take any values.
Tensor random_op(Dice& dice, const Tensor& a, const Tensor& b) {
  const int axis = dice.below(4);
  const int other = dice.below(4);
  const std::function<Tensor()> ops[] = {
      [&] { return conv(a) * 0.25F; },
      [&] { return relu(norm(conv(a * 0.25F)) + b); },
      [&] { return dense(a); },
      [&] { return b + dense(a); },
      [&] { return norm(a); },
      [&] { return relu(a); },
      [&] { return gelu(a); },
      [&] { return a + b; },
      [&] { return a - b.slice(axis, 1, 2); },
      [&] {
        return a + weight({4, 1, 1});
      },
      [&] { return softmax(a, axis) * b; },
      [&] { return layer_norm(a, weight({4}), weight({4}, 1), 0.5F); },
      [&] { return matmul(softmax(a), b); },
      [&] { return attention(softmax(a), b, a); },
      [&] {
        return max_pool2d(a, {3, 1, 1});
      },
      [&] { return mean(a, {axis}, true).expand(a.shape()); },
      [&] { return a.transpose(axis, other); },
      [&] {
        return a.transpose(axis, other).reshape({16, 16}).transpose(0, 1).reshape(a.shape());
      },
      [&] { return a.select(axis, other).expand(a.shape()); },
      [&] {
        return concat({a.slice(axis, 1, 4), b.slice(axis, 0, 1)}, axis);
      },
      [&] { return a.contiguous(); },
      [&] { return weight(a.shape(), 9); },
      [&] { return Tensor::random(a.shape(), 9).transpose(axis, other); },
  };
  return ops[dice.below(std::ssize(ops))]();
}

Tensors random_model(uint64_t seed, const Tensor& x) {
  Dice dice(seed);
  Tensors values = {x};
  const auto recent = [&] {
    const int64_t reach = dice.pick<int64_t>({1, 2, std::ssize(values)});
    return values.rbegin()[dice.below(std::min(reach, std::ssize(values)))];
  };
  for (int count = dice.below(14); count > 0; --count) {
    const Tensor a = recent();
    const Tensor b = recent();
    values.push_back(random_op(dice, a, b));
  }
  Tensors outputs = {values.back()};
  for (int count = dice.below(3); count > 0; --count) outputs.push_back(recent());
  if (dice.below(4) == 0) outputs.push_back(recent().slice(0, 1, dice.between(1, 3)));
  return outputs;
}

}  // namespace

TEST_CASE("a grouped convolution takes in a batch norm, a residual and any activation") {
  for (const Activation kind : kActivations) {
    const auto block = [=](const Tensor& x) {
      const Tensor y = conv2d(x, weight({4, 2, 3, 3}), {}, {.padding = 1, .groups = 2});
      return Tensors{activate(kind, norm(y) + x)};
    };
    CHECK(steps_of(block) == "conv2d+batch_norm+add+" + name_of(kind));
  }
}

#define STEPS(...) steps_of([&](const Tensor& x) -> Tensors { return {__VA_ARGS__}; })

TEST_CASE("a product absorbs a batch norm, a bias, a residual and an activation") {
  CHECK(STEPS(relu(norm(conv(x)) + x)) == "conv2d+batch_norm+add+relu");
  CHECK(STEPS(norm(norm(conv(x)))) == "conv2d+batch_norm+batch_norm");
  CHECK(STEPS(gelu(x + (weight({4, 1, 1}) + conv(x)))) == "conv2d+add+add+gelu");
  CHECK(STEPS(linear(x, weight({4, 4})) + weight({1, 4})) == "linear+add");
  CHECK(STEPS(conv(x) + conv(x)) == "conv2d conv2d+add");
  CHECK(STEPS(dense(x) + weight({2, 4, 4, 4})) == "linear+add");
  CHECK(STEPS(norm(dense(x.reshape({-1, 4})))) == "view linear+batch_norm");
}

TEST_CASE("a model written in C++ gets the fusions that an imported one does") {
  CHECK(STEPS(relu(conv(x).transpose(1, 2))) == "conv2d+relu view");
  CHECK(STEPS(dense(x) * weight({4}) * 0.5F + x) == "linear+multiply+multiply+add");
  CHECK(STEPS(relu(matmul(x, weight({4, 4})) + weight({4}))) == "matmul+add+relu");
  CHECK(STEPS(x.transpose(1, 2).reshape({8, 16}).reshape(x.shape()).transpose(1, 2) + x) == "add");
  CHECK(STEPS(clamp(conv(x), 0, 6)) == "conv2d+relu6");

  CHECK(STEPS(x * sigmoid(x)) == "silu");
  CHECK(STEPS(0.5F * x * (1 + erf(x / std::numbers::sqrt2_v<float>))) == "gelu");
  CHECK(STEPS(0.5F * x * (1 + tanh(0.79788456F * (x + 0.044715F * pow(x, 3))))) == "gelu_tanh");
  CHECK(steps_of([](const Tensor& x) {
          const Tensor y = conv(x);
          return Tensors{y * relu6(y + 3) / 6};
        }) == "conv2d+hard_swish");
  CHECK(steps_of([](const Tensor& x) {
          const Tensor centred = x - mean(x, {-1}, true);
          const Tensor spread = sqrt(mean(pow(centred, 2), {-1}, true) + 1e-3F);
          return Tensors{centred / spread * weight({4}) + weight({4}, 1)};
        }) == "layer_norm");
  CHECK(STEPS(matmul(softmax(matmul(x, x.transpose(2, 3)) * 0.5F + weight({4})), x)) ==
        "attention");
}

TEST_CASE("a plan reads a caller's tensor in place, and never folds its values") {
  const Tensor factor = Tensor::full({4}, 1);
  const Tensor mask = Tensor::zeros({4});
  const Function function = [&](const Tensor& x) {
    const Tensor scores = matmul(x, x.transpose(2, 3)) + mask;
    return Tensors{dense(x) * factor, matmul(softmax(scores), x)};
  };
  const Graph graph = optimized(function, {2, 4, 4, 4});
  factor.data()[1] = 3;
  mask.data()[2] = -5;
  check_against_eager(graph, function, Tensor::random({2, 4, 4, 4}));
}

TEST_CASE("a caller's bias, weight or keys are not copied to let a step fuse") {
  const Tensor bias = Tensor::full({4}, 1);
  const Tensor keys = Tensor::random({2, 4, 4, 4});
  const Tensor plain = Tensor::random({4, 4});
  CHECK(STEPS(linear(x, weight({4, 4}), bias) * 2) == "linear multiply");
  CHECK(STEPS(linear(x, weight({4, 4}), bias) + 1) == "linear add");
  CHECK(STEPS(linear(x, plain) * 2) == "linear multiply");
  CHECK(STEPS(matmul(softmax(matmul(x, keys)), x)) == "matmul softmax matmul");
}

TEST_CASE("a factor that could overflow the weights is not folded") {
  CHECK(STEPS(linear(x, weight({4, 4})) * 1e38F) == "linear multiply");
}

TEST_CASE("nothing is fused that would change the result") {
  CHECK(STEPS(norm(relu(conv(x)))) == "conv2d+relu batch_norm");
  CHECK(STEPS(relu(conv(x)) + x) == "conv2d+relu add");
  CHECK(STEPS(gelu(relu(conv(x)))) == "conv2d+relu gelu");
  CHECK(STEPS(norm(conv(x) + x)) == "conv2d+add batch_norm");
  CHECK(STEPS(conv(x) + x + x) == "conv2d+add add");
  CHECK(STEPS(x - conv(x)) == "conv2d subtract");
  // These are along another axis than the product's channels.
  CHECK(STEPS(norm(dense(x))) == "linear batch_norm");
  CHECK(STEPS(conv(x) + weight({4})) == "conv2d add");
  // The sum is larger than the product.
  CHECK(STEPS(conv(x.slice(0, 0, 1)) + x) == "view conv2d add");
  // The weight is not known at load.
  CHECK(STEPS(norm(conv2d(x, x.reshape({4, 4, 2, 4})))) == "view conv2d batch_norm");
}

TEST_CASE("a product that is used twice keeps its own result") {
  const auto steps_with = [](const Function& rest) {
    return steps_of([&](const Tensor& x) { return rest(conv(x)); });
  };
  CHECK(steps_with([](const Tensor& y) { return Tensors{y, relu(y)}; }) == "conv2d relu");
  CHECK(steps_with([](const Tensor& y) { return Tensors{y + y}; }) == "conv2d add");
  CHECK(steps_with([](const Tensor& y) { return Tensors{norm(y) * y}; }) ==
        "conv2d batch_norm multiply");
  // A use that no output depends on does not count.
  CHECK(steps_with([](const Tensor& y) {
          softmax(gelu(y));
          return Tensors{relu(y)};
        }) == "conv2d+relu");
}

TEST_CASE("outputs may be inputs, constants, views, empty, or the same value twice") {
  CHECK(STEPS(x, x, weight({3}) * 2.0F, Tensor::random({5}).slice(0, 2, 4)) == "");
  CHECK(STEPS(x.transpose(0, 3), relu(x.slice(0, 1, 1))) == "view view relu");
}

TEST_CASE("each result of an op is a value of its own") {
  const auto with = [](const std::function<Tensors(const TopK&)>& rest) {
    return steps_of([&](const Tensor& x) { return rest(topk(x, 2)); });
  };
  CHECK(with([](const TopK& best) { return Tensors{relu(best.values)}; }) == "topk relu");
  CHECK(with([](const TopK& best) {
          return Tensors{best.indices.to(DType::f32), best.values * 2.0F, best.values};
        }) == "topk copy multiply");
  // Two results of one node are not the same x.
  CHECK(steps_of([](const Tensor& x) {
          const TopK best = topk(x, 2);
          return Tensors{best.values * sigmoid(best.indices.to(DType::f32))};
        }) == "topk copy sigmoid multiply");
  const TopK of_weight = topk(weight({5}), 2);
  CHECK(is_constant(of_weight.indices));
  CHECK(gather(weight({5}), of_weight.indices).to_vector() == of_weight.values.to_vector());
}

TEST_CASE("planned equals eager on random graphs") {
  const Tensor x = Tensor::random({4, 4, 4, 4});
  for (uint64_t seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    const Function model = [=](const Tensor& input) { return random_model(seed, input); };
    check_against_eager(optimized(model, x.shape()), model, x,
                        {.kernels = seed % 3 == 0 ? "blas" : "tuned", .threads = 1});
  }
  CHECK(x.to_vector() == Tensor::random(x.shape()).to_vector());
}

TEST_CASE("a chain of element-wise ops runs in one buffer") {
  const Function chain = [](const Tensor& x) { return Tensors{softmax(gelu(relu(x)) + x) * x}; };
  CHECK(Plan(optimized(chain, {kKiB, kKiB}), make_backend({})).arena_bytes() == 4 * kMiB);
}

TEST_CASE("a captured tensor holds no data") {
  Tensor kept;
  optimized(
      [&](const Tensor& x) {
        CHECK_THROWS_WITH_AS(x.to_vector(),
                             "the tensor holds no data, because the model is being captured",
                             InvalidInput);
        return Tensors{kept = x};
      },
      {2});
  CHECK_THROWS_WITH_AS(relu(kept), "this tensor was kept from a model's capture, and holds no data",
                       InvalidInput);
}

}  // namespace tenscope::testing
