// What the lists of op cases are written with.
#pragma once

#include <fmt/format.h>

#include <cmath>

#include "support/dice.hpp"
#include "support/op_cases.hpp"

namespace tenscope::testing {

// Scaled so that the product's result is of the size of its input.
inline OperandSpec weight(const Shape& shape, bool constant = true, Layout layout = Layout::dense) {
  const int64_t depth = shape.elements() / shape[0];
  const float bound = std::sqrt(3 / static_cast<float>(depth));
  return {shape, layout, constant, -bound, bound};
}

inline OperandSpec parameter(const Shape& shape) { return {shape, Layout::dense, true}; }

inline OperandSpec positive(OperandSpec spec) {
  spec.low = 0.5F;
  return spec;
}

inline std::string describe(const Conv2dOptions& o) {
  return fmt::format("stride {}x{} padding {}x{} dilation {}x{}", o.stride.height, o.stride.width,
                     o.padding.height, o.padding.width, o.dilation.height, o.dilation.width);
}

struct Convolution {
  Shape x;
  Shape weight;
  Conv2dOptions options;

  Shape result() const {
    const auto size = [&](int axis, int64_t Size2d::*side) {
      const int64_t reach = (weight[axis] - 1) * options.dilation.*side + 1;
      return (x[axis] + 2 * options.padding.*side - reach) / options.stride.*side + 1;
    };
    return {x[0], weight[0], size(2, &Size2d::height), size(3, &Size2d::width)};
  }
};

// Braced lists are evaluated in order, so draws inside them are the same with every compiler.
class CaseBuilder {
 public:
  std::vector<OpCase> cases;

 protected:
  explicit CaseBuilder(uint64_t seed) : dice_(seed) {}

  int64_t size() { return dice_.pick({1, 2, 3, 5, 6, 7, 12, 13, 15, 16, 17, 31, 33, 63, 64, 65}); }

  Shape shape(int rank) {
    Shape sizes;
    for (int axis = 0; axis < rank; ++axis) sizes.push_back(dice_.between(1, 5));
    for (int i = 0; i < std::min(rank, 2); ++i) sizes[dice_.below(rank)] = size();
    return sizes;
  }

  Layout layout() {
    using enum Layout;
    return dice_.pick({dense, dense, reversed, channels_last, channels_last, heads_inside, sliced,
                       sliced, first_axis_repeated, last_axis_repeated});
  }

  OperandSpec any(const Shape& sizes) { return {sizes, layout()}; }

  // `x` without some leading axes, and with some sizes of 1.
  Shape broadcasting_to(const Shape& x) {
    Shape sizes;
    for (int axis = dice_.below(3) == 0 ? dice_.below(x.rank() + 1) : 0; axis < x.rank(); ++axis) {
      sizes.push_back(dice_.below(4) == 0 ? 1 : x[axis]);
    }
    return sizes;
  }

  template <class Formula>
  void add(std::string name, std::vector<OperandSpec> operands, Formula formula) {
    cases.emplace_back(std::move(name), std::move(operands), formula);
  }

  Dice dice_;
};

std::vector<OpCase> imported_op_cases();
std::vector<OpCase> shipped_op_cases();

}  // namespace tenscope::testing
