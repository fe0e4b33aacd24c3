#include "ops/checks.hpp"

namespace tenscope::detail {
namespace {

void require_at_least(std::string_view op, std::string_view name, Size2d value, int64_t least) {
  constexpr int64_t kMost = int64_t{1} << 30;
  if (std::min(value.height, value.width) < least || std::max(value.height, value.width) > kMost) {
    reject(op, "{} is {}, but must be from {} to {}", name, to_string(value), least, kMost);
  }
}

void require_window(std::string_view op, const Tensor& image, const Window& window) {
  require_rank(op, "x", image, 4, "[batch, channels, height, width]");
  require_at_least(op, "the window", window.size, 1);
  require_at_least(op, "stride", window.stride, 1);
  require_at_least(op, "padding", window.padding, 0);
  require_at_least(op, "dilation", window.dilation, 1);
}

}  // namespace

void require_defined(std::string_view op, std::string_view name, const Tensor& tensor) {
  if (!tensor.defined()) reject(op, "{} is an undefined tensor", name);
}

void require_rank(std::string_view op, std::string_view name, const Tensor& tensor, int rank,
                  std::string_view axes) {
  require_defined(op, name, tensor);
  if (tensor.rank() != rank) {
    reject(op, "{} is {}, but must be {}", name, to_string(tensor.shape()), axes);
  }
}

void require_shape(std::string_view op, std::string_view name, const Tensor& tensor,
                   const Shape& shape) {
  require_defined(op, name, tensor);
  if (tensor.shape() != shape) {
    reject(op, "{} is {}, but must be {}", name, to_string(tensor.shape()), to_string(shape));
  }
}

void require_one_type(std::string_view op, const Tensor& a, const Tensor& b) {
  require_defined(op, "the left operand", a);
  require_defined(op, "the right operand", b);
  if (a.dtype() != b.dtype() && !(is_floating(a.dtype()) && is_floating(b.dtype()))) {
    reject(op, "one operand holds {} and the other {}", to_string(a.dtype()), to_string(b.dtype()));
  }
}

TensorType broadcast_pair(std::string_view op, const Tensor& a, const Tensor& b) {
  require_one_type(op, a, b);
  return {a.dtype(), broadcast_shape(op, a.shape(), b.shape())};
}

int64_t saturating_product(int64_t a, int64_t b) {
  constexpr int64_t kMost = int64_t{1} << 60;
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? kMost : std::min(product, kMost);
}

Shape windowed_shape(std::string_view op, const Tensor& image, const Window& window) {
  require_window(op, image, window);
  Shape shape = image.shape();
  for (const auto& [axis, side] : {std::pair{2, &Size2d::height}, std::pair{3, &Size2d::width}}) {
    const int64_t reach = (window.size.*side - 1) * window.dilation.*side + 1;
    const int64_t slack = shape[axis] + 2 * window.padding.*side - reach;
    if (slack < 0 || shape[axis] == 0) {
      reject(op, "a {} window does not fit in x, which is {}", to_string(window.size),
             to_string(image.shape()));
    }
    shape[axis] = slack / window.stride.*side + 1;
  }
  return shape;
}

Shape transposed_windowed_shape(std::string_view op, const Tensor& image, const Window& window,
                                Size2d output_padding) {
  require_window(op, image, window);
  require_at_least(op, "output_padding", output_padding, 0);
  Shape shape = image.shape();
  for (const auto& [axis, side] : {std::pair{2, &Size2d::height}, std::pair{3, &Size2d::width}}) {
    if (output_padding.*side >= std::max(window.stride.*side, window.dilation.*side)) {
      reject(op, "output_padding is {}, but must be less than the stride, {}, or the dilation, {}",
             to_string(output_padding), to_string(window.stride), to_string(window.dilation));
    }
    if (shape[axis] == 0) reject(op, "x has no pixels: {}", to_string(image.shape()));
    const int64_t reach = (window.size.*side - 1) * window.dilation.*side + 1;
    shape[axis] = saturating_product(shape[axis] - 1, window.stride.*side) + reach +
                  output_padding.*side - 2 * window.padding.*side;
    if (shape[axis] < 1) {
      reject(op, "padding is {}, which leaves nothing of the result for x, which is {}",
             to_string(window.padding), to_string(image.shape()));
    }
  }
  return shape;
}

std::string to_string(Size2d size) { return fmt::format("{}x{}", size.height, size.width); }

}  // namespace tenscope::detail
