// How the windows of a convolution or a pool slide, as a node's attributes say.
#pragma once

#include "onnx/node_call.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail::onnx {

inline constexpr int kFirstSpatialAxis = 2;

/// How a window slides along one axis.
struct Window {
  int64_t size = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  int64_t outputs = 1;

  int64_t reach() const { return (kernel - 1) * dilation + 1; }
  /// It may lie in the padding.
  int64_t source(int64_t output, int64_t tap) const {
    return output * stride - before + tap * dilation;
  }
  /// How far the last window goes beyond the input.
  int64_t overhang() const { return (outputs - 1) * stride + reach() - before - size; }
};

using Windows = std::vector<Window>;

std::string_view auto_pad_of(const NodeCall& call);
/// An attribute that has `length` values, all of them `least` if it is left out.
Integers sizes_in(const NodeCall& call, std::string_view name, size_t length, int64_t least);
/// As the attributes give them, and not yet placed.
Windows declared_windows(const NodeCall& call, const Shape& x, const Integers& kernel);
Windows windows_of(const NodeCall& call, const Shape& x, const Integers& kernel);

/// What a kernel adds by itself, to both ends alike: a pool adds up to half of its window.
enum class Padding : uint8_t { none, pool, any };

/// Writes out the padding that the kernel cannot add, and leaves the rest in `before`.
Tensor padded_unevenly(const Tensor& x, Windows& windows, Padding built_in, double value);

/// One spatial axis is the width of an image that has one row. Of three, the first counts frames,
/// each of which is an image.
Tensor as_image(const Tensor& x);
Tensor from_image(const Tensor& image, const Shape& original);
/// Of the last two axes.
Size2d both(const Windows& windows, int64_t Window::*member);

/// i64 [windows, taps]: where each tap lies in a row-major image. One in the padding lies just
/// beyond its end.
Tensor tap_offsets(const Windows& windows);

}  // namespace tenscope::detail::onnx
