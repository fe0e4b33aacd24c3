#include "support/ops_by_kind.hpp"

#include <cmath>
#include <numbers>

namespace tenscope::testing {
namespace {

double activated(Activation kind, double x) {
  if (std::isnan(x)) return x;
  const auto times_x = [x](double share) { return share == 0 ? 0 : x * share; };
  switch (kind) {
    case Activation::relu:
      return std::max(x, 0.0);
    case Activation::gelu:
      return times_x(std::erfc(-x / std::numbers::sqrt2) / 2);
    case Activation::gelu_tanh:
      return times_x(1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) /
             2;
    case Activation::relu6:
      return std::clamp(x, 0.0, 6.0);
    case Activation::sigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::silu:
      return times_x(activated(Activation::sigmoid, x));
    case Activation::hard_sigmoid:
      return std::clamp(x / 6 + 0.5, 0.0, 1.0);
    case Activation::hard_swish:
      return times_x(activated(Activation::hard_sigmoid, x));
    case Activation::tanh:
      return std::tanh(x);
    case Activation::erf:
      return std::erf(x);
    case Activation::sqrt:
      return std::sqrt(x);
    case Activation::none:
      break;
  }
  return x;
}

}  // namespace

Tensor calculate(Arithmetic kind, const Operand& a, const Operand& b) {
  return detail::binary_op(kind, a.tensor, b.tensor);
}

Tensor compare(Relation kind, const Operand& a, const Operand& b) {
  return detail::compare_op(kind, a.tensor, b.tensor);
}

Tensor attend(const std::vector<Tensor>& in, const AttentionOptions& options) {
  return masked_attention(in[0], in[1], in[2], in.size() > 3 ? in[3] : Tensor(), options);
}

namespace reference {

Array activate(Activation kind, const Array& x) {
  return each(x, [=](double value) { return activated(kind, value); });
}

Array calculate(Arithmetic kind, const Array& a, const Array& b) {
  return zip(a, b, [=](double x, double y) {
    const bool unordered = std::isunordered(x, y);
    const std::array results = {x + y,
                                x - y,
                                x * y,
                                x / y,
                                unordered ? NAN : std::max(x, y),
                                unordered ? NAN : std::min(x, y),
                                std::pow(x, y)};
    return results.at(static_cast<size_t>(kind));
  });
}

Array compare(Relation kind, const Array& a, const Array& b) {
  return zip(a, b, [=](double x, double y) {
    return std::array{x == y, x < y, x <= y}.at(static_cast<size_t>(kind)) ? 1.0 : 0.0;
  });
}

Array where(const Array& condition, const Array& a, const Array& b) {
  return tabulate(broadcast(condition.shape(), broadcast(a.shape(), b.shape())),
                  [&](const Shape& i) { return condition.at(i) != 0 ? a.at(i) : b.at(i); });
}

Array gather(const Array& table, const Array& indices, int axis) {
  const int64_t size = table.shape()[axis];
  std::vector<Array> entries;
  for (const double index : indices.values) {
    const int64_t entry = (static_cast<int64_t>(index) + size) % size;
    entries.push_back(table.slice(axis, entry, entry + 1));
  }
  Shape shape;
  for (int i = 0; i < table.shape().rank(); ++i) {
    for (const int64_t part : i == axis ? indices.shape() : Shape{table.shape()[i]}) {
      shape.push_back(part);
    }
  }
  return concat(entries, axis).reshape(shape);
}

Array pad(const Array& x, const Shape& before, const Shape& after, double value) {
  Array result = x;
  for (int axis = 0; axis < before.rank(); ++axis) {
    const auto border = [&](int64_t width) {
      Shape shape = result.shape();
      shape[axis] = width;
      return Array(shape, value);
    };
    result = concat({border(before[axis]), result, border(after[axis])}, axis);
  }
  return result;
}

Array cumsum(const Array& x, int axis) {
  return tabulate(x.shape(), [&](Shape index) {
    double total = 0;
    for (; index[axis] >= 0; --index[axis]) total += x.at(index);
    return total;
  });
}

TopKArrays topk(const Array& x, int64_t k, const TopKOptions& options) {
  const int axis = options.axis;
  Shape shape = x.shape();
  shape[axis] = k;
  const Array indices = tabulate(shape, [&](Shape index) {
    const int64_t rank = index[axis];
    // Sorted by NaN or not, then by value, then by position.
    const double sign = options.largest ? -1 : 1;
    std::vector<std::array<double, 3>> keys;
    for (index[axis] = 0; index[axis] < x.shape()[axis]; ++index[axis]) {
      const double value = x.at(index);
      keys.push_back({std::isnan(value) ? sign : 0, std::isnan(value) ? 0 : sign * value,
                      static_cast<double>(index[axis])});
    }
    std::ranges::sort(keys);
    return keys[rank][2];
  });
  const Array values = tabulate(shape, [&](Shape index) {
    index[axis] = static_cast<int64_t>(indices.at(index));
    return x.at(index);
  });
  return {values, indices};
}

Array attend(const std::vector<Array>& operands, const AttentionOptions& options) {
  const Array& q = operands[0];
  const double scale = options.scale ? double{*options.scale} : 1 / std::sqrt(q.shape()[-1]);
  Array scores = matmul(q, operands[1].transpose(-1, -2)) * scale;
  if (operands.size() > 3) scores = scores + operands[3];
  const Array all_masked = compare(Relation::equal, amax(scores, {-1}, true), -HUGE_VAL);
  const Array shares = softmax(scores);
  return matmul(options.zeros_if_all_masked ? where(all_masked, 0.0, shares) : shares, operands[2]);
}

}  // namespace reference
}  // namespace tenscope::testing
