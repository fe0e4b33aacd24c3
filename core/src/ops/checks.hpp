// What the ops' shape rules have in common. Each failure names the op and the operand.
#pragma once

#include <fmt/format.h>

#include "tenscope/detail/op.hpp"
#include "tenscope/error.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail {

template <class... Args>
[[noreturn]] void reject(std::string_view op, fmt::format_string<Args...> format, Args&&... args) {
  throw InvalidInput(fmt::format("{}: {}", op, fmt::format(format, std::forward<Args>(args)...)));
}

void require_defined(std::string_view op, std::string_view name, const Tensor& tensor);
/// `axes` describes the shape that is needed, such as "[out, in]".
void require_rank(std::string_view op, std::string_view name, const Tensor& tensor, int rank,
                  std::string_view axes);
void require_shape(std::string_view op, std::string_view name, const Tensor& tensor,
                   const Shape& shape);

/// Floats may differ in width, because a GPU's precision narrows some tensors and not others.
void require_one_type(std::string_view op, const Tensor& a, const Tensor& b);
/// The type of the first and the shape that both broadcast to. They must hold one type.
TensorType broadcast_pair(std::string_view op, const Tensor& a, const Tensor& b);

/// For costs. One that could overflow belongs to an op that could never finish.
int64_t saturating_product(int64_t a, int64_t b);

/// A window that slides over an image.
struct Window {
  Size2d size;
  Size2d stride;
  Size2d padding;
  Size2d dilation;
};

/// The shape of the result, with the channels of `image`.
Shape windowed_shape(std::string_view op, const Tensor& image, const Window& window);
/// The same for a window that slides over the result, one step for each pixel of `image`.
Shape transposed_windowed_shape(std::string_view op, const Tensor& image, const Window& window,
                                Size2d output_padding);

std::string to_string(Size2d size);

}  // namespace tenscope::detail
