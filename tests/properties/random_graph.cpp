#include "properties/random_graph.hpp"

#include <cmath>
#include <cstdlib>
#include <numeric>

#include "support/dice.hpp"
#include "tenscope/custom_op.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/detail/random.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

constexpr int64_t kMostElements = 40'000;
// Large enough that normalising nearly equal values does not magnify their rounding.
constexpr float kEpsilon = 0.1F;

// It reads its input backwards, so it fails if the result takes the input's memory.
Tensor reversed(const Tensor& x) {
  return CustomOp({.name = "reverse",
                   .shape = [](std::span<const Shape> in) { return in[0]; },
                   .cpu =
                       [](std::span<const OpInput> in, const OpOutput& out) {
                         std::ranges::reverse_copy(in[0].values, out.values.begin());
                       }})(x);
}

/// Each step takes earlier values and adds one. Choices depend on the dice and on shapes alone.
class Builder {
 public:
  Builder(uint64_t seed, Inputs inputs)
      : dice_(seed), first_input_(inputs[0]), values_(inputs.begin(), inputs.end()) {}

  std::vector<Tensor> build() {
    using Step = Tensor (Builder::*)(const Tensor&);
    for (int64_t steps = dice_.between(1, 16); steps > 0; --steps) {
      const Tensor x = dice_.below(3) == 0 ? any_value() : values_.back();
      const Step step = dice_.pick(
          {&Builder::view, &Builder::view, &Builder::product, &Builder::product, &Builder::product,
           &Builder::arithmetic, &Builder::arithmetic, &Builder::activation,
           &Builder::normalization, &Builder::reduction, &Builder::mixing, &Builder::indexing});
      const Tensor result = (this->*step)(x);
      if (result.elements() <= kMostElements) values_.push_back(result);
    }
    std::vector<Tensor> outputs = {values_.back()};
    for (int more = dice_.below(4); more > 0; --more) outputs.push_back(any_value());
    return outputs;
  }

 private:
  bool coin() { return dice_.below(2) == 0; }
  int any_axis(const Tensor& x) { return dice_.below(x.rank()); }
  Tensor any_value() { return values_[dice_.below(std::ssize(values_))]; }

  /// An earlier value of the same shape, which may be `x`, or else a weight.
  Tensor like(const Tensor& x) {
    std::vector<Tensor> alike;
    for (const Tensor& value : values_) {
      if (value.shape() == x.shape()) alike.push_back(value);
    }
    return alike.empty() ? weight(x.shape()) : alike[dice_.below(std::ssize(alike))];
  }

  Tensor weight(const Shape& shape, float low = -1, float high = 1) {
    return make_constant(shape, [=, seed = dice_.below(1 << 30)](std::span<float> values) {
      fill_uniform(values, seed, low, high);
    });
  }

  /// Keeps the results about as large as the inputs.
  Tensor matrix(const Shape& shape) {
    const float bound =
        std::sqrt(3.0F * static_cast<float>(shape[0]) / static_cast<float>(shape.elements()));
    return weight(shape, -bound, bound);
  }

  /// Now and then a value is also used elsewhere, which must keep it from being fused away.
  Tensor shared(const Tensor& x) {
    if (dice_.below(4) == 0 && x.elements() <= kMostElements) values_.push_back(x);
    return x;
  }

  Tensor view(const Tensor& x) {
    const int axis = any_axis(x);
    const int64_t begin = dice_.below(x.size(axis));
    Shape shape = x.shape();
    switch (dice_.below(6)) {
      case 0:
        return x.transpose(axis, any_axis(x));
      case 1:
        return x.slice(axis, begin, dice_.between(begin + 1, x.size(axis)));
      case 2:
        return x.rank() > 2 ? x.select(axis, begin) : x.transpose(0, 1);
      case 3:
        return x.flatten(std::max(axis, 1));
      case 4:
        return x.reshape({1, x.size(0), -1, x.size(-1)});
      default:
        shape[axis] = 3;
        return x.slice(axis, begin, begin + 1).expand(shape);
    }
  }

  Tensor convolution(const Tensor& x) {
    const int64_t channels = x.size(1);
    const int64_t groups = dice_.pick<int64_t>({1, 1, channels, std::gcd(channels, 2)});
    const int64_t out = coin() ? channels : groups * dice_.between(1, groups > 2 ? 2 : 17);
    const int64_t side = dice_.pick({1, 3, 3});
    const Tensor filter = matrix({out, channels / groups, side, side});
    const Tensor bias = coin() ? weight({out}) : Tensor();
    if (dice_.below(6) == 0) {
      const Tensor transposed = filter.reshape({channels, out / groups, side, side});
      const int64_t stride = x.size(2) * x.size(3) <= 16 ? 2 : 1;
      return conv_transpose2d(x, transposed, bias,
                              {.stride = stride, .padding = side / 2, .groups = groups});
    }
    return conv2d(x, filter, bias,
                  {.stride = dice_.pick({1, 1, 2}), .padding = side / 2, .groups = groups});
  }

  Tensor dense(const Tensor& x) {
    const int64_t out = coin() ? x.size(-1) : dice_.between(1, 20);
    const Tensor w = matrix({out, x.size(-1)});
    if (dice_.below(4) == 0) return matmul(x, w.transpose(0, 1));
    return linear(x, w, coin() ? weight({out}) : Tensor());
  }

  /// A product, and what passes look for after one, in any order.
  Tensor product(const Tensor& x) {
    Tensor y = x.rank() == 4 && x.size(1) <= 64 && dice_.below(4) > 0 ? convolution(x) : dense(x);
    for (int parts = dice_.below(5); parts > 0; --parts) {
      y = shared(y);
      const int part = dice_.below(7);
      if (part == 0) y = batch_normalization(y);
      if (part == 1)
        y = y + weight(y.rank() == 4 && coin() ? Shape{y.size(1), 1, 1} : Shape{y.size(-1)});
      if (part == 2) y = y + like(y);
      if (part == 3) y = like(y) + y;
      if (part == 4) y = activation(y);
      if (part == 5)
        y = y * weight(y.rank() == 4 && coin() ? Shape{y.size(1), 1, 1} : Shape{y.size(-1)});
      if (part == 6 && y.elements() <= kMostElements) y = view(y);
    }
    return y;
  }

  Tensor arithmetic(const Tensor& x) {
    Tensor other = dice_.below(4) == 0 ? weight(x.shape()) : like(x);
    if (coin()) other = other.slice(any_axis(x), 0, 1);
    if (dice_.below(4) == 0) other = other.select(0, 0);
    using enum Arithmetic;
    const Arithmetic how = dice_.pick({add, add, subtract, multiply, divide, maximum, minimum});
    if (how == divide) return x / (other * other + 1);
    if (how == multiply) other = tanh(other);
    return coin() ? binary_op(how, x, other) : binary_op(how, other, x);
  }

  Tensor activation(const Tensor& x) {
    using enum Activation;
    return activate(dice_.pick({relu, relu, gelu, gelu_tanh, relu6, sigmoid, silu, hard_sigmoid,
                                hard_swish, tanh, erf}),
                    x);
  }

  Tensor batch_normalization(const Tensor& x) {
    const Shape channels{x.size(1)};
    return batch_norm(
        x, {weight(channels), weight(channels), weight(channels), weight(channels, 0.5F, 2)});
  }

  Tensor normalization(const Tensor& x) {
    if (coin()) return softmax(x, any_axis(x));
    if (coin()) return batch_normalization(x);
    const Tensor scale = weight({x.size(-1)});
    return layer_norm(x, scale, weight({x.size(-1)}), kEpsilon);
  }

  Tensor reduction(const Tensor& x) {
    if (x.rank() == 4 && coin()) {
      const Pool2dOptions options{.window = 3, .stride = dice_.between(1, 2), .padding = 1};
      return coin() ? max_pool2d(x, options) : avg_pool2d(x, options);
    }
    const Shape axes{any_axis(x)};
    const bool keep = x.rank() == 2 || coin();
    return coin() ? mean(x, axes, keep) : amax(x, axes, keep);
  }

  Tensor mixing(const Tensor& x) {
    const Tensor other = like(x);
    const int choice = dice_.below(4);
    if (choice == 0 && x.rank() == 4) return attention(x, other, like(x));
    if (choice == 1 && x.size(-2) <= 64) {
      return matmul(x, other.transpose(-1, -2)) / static_cast<float>(x.size(-1));
    }
    return choice == 2 ? reversed(x) : concat({x, other}, any_axis(x));
  }

  Tensor indexing(const Tensor& x) {
    const int axis = any_axis(x);
    const int choice = dice_.below(5);
    if (choice == 4) {
      const int64_t k = dice_.between(1, x.size(axis));
      return topk(x, k, {axis, coin()}).values;
    }
    if (choice == 0) {
      Shape before;
      Shape after;
      for (int i = 0; i < x.rank(); ++i) {
        before.push_back(dice_.below(2));
        after.push_back(dice_.below(2));
      }
      return pad(x, before, after, 0.5);
    }
    if (choice == 1) {
      const Tensor indices = weight({3}, 0, static_cast<float>(x.size(axis)) - 0.5F);
      return gather(x, indices.to(DType::i64), axis);
    }
    if (choice == 2) return cumsum(x, axis) / static_cast<float>(x.size(axis));
    // Only an input is compared, since rounding could turn any other comparison round.
    const Tensor level = first_input_.flatten().slice(0, 0, 1);
    const Tensor condition = lt(level, weight(x.shape(), -2, 2));
    return where(condition, x, like(x));
  }

  Dice dice_;
  Tensor first_input_;
  /// Each has from two to four axes.
  std::vector<Tensor> values_;
};

}  // namespace

RandomGraph::RandomGraph(uint64_t seed) : seed_(seed) {
  Dice dice(~seed);
  Shape shape{dice.between(1, 3), dice.pick({1, 3, 8, 16, 17})};
  for (int axes = dice.pick({0, 1, 2, 2, 2}); axes > 0; --axes)
    shape.push_back(dice.between(1, 15));
  for (int64_t input = dice.between(1, 2); input > 0; --input) {
    inputs_.push_back(Tensor::random(shape, 2 * seed + input));
  }
}

std::vector<Tensor> RandomGraph::forward(Inputs inputs) const {
  return Builder(seed_, inputs).build();
}

uint64_t graphs_to_try() {
  const char* setting = std::getenv("TENSCOPE_TEST_GRAPHS");
  return setting != nullptr ? std::stoull(setting) : 300;
}

}  // namespace tenscope::testing
