// Pad, which also crops.
#include <cmath>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/resampling.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

Taps padding_taps(int64_t size, int64_t before, int64_t after, std::string_view mode) {
  if (size == 0) refuse("an empty axis cannot be padded with its own elements");
  const bool repeats_edge = mode == "edge";
  const int64_t period = mode == "wrap" ? size : std::max<int64_t>(2 * size - 2, 1);
  const auto source = [=](int64_t i) {
    if (repeats_edge) return std::clamp<int64_t>(i - before, 0, size - 1);
    const int64_t phase = ((i - before) % period + period) % period;
    return phase < size ? phase : period - phase;
  };
  return {integer_table({checked_size("a padded size", before + size + after, 1), 1}, source)};
}

double pad_value(const NodeCall& call) {
  if (!call.has(2) || call[2].elements() == 0) return call.real("value", 0);
  if (call.typed(2, call[0].dtype()).dtype() == DType::f32) return call.known_real(2);
  const auto value = static_cast<double>(call.known_integer(2));
  if (std::abs(value) >= 0x1p53) refuse("a padding value beyond 2^53 is not supported");
  return value;
}

// Takes off as many elements as the negative pads say.
Tensor cropped(Tensor x, const Shape& before, const Shape& after) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t begin = std::max<int64_t>(-before[axis], 0);
    const int64_t end = x.size(axis) - std::max<int64_t>(-after[axis], 0);
    if (end < begin) refuse("the pads take more from axis {} than it has", axis);
    if (end - begin != x.size(axis)) x = x.slice(axis, begin, end);
  }
  return x;
}

Shape positive_part(Shape pads) {
  for (int axis = 0; axis < pads.rank(); ++axis) pads[axis] = std::max<int64_t>(pads[axis], 0);
  return pads;
}

Results pad_or_crop(const NodeCall& call) {
  Tensor x = call[0];
  const std::string_view mode = call.choice("mode", {"constant", "edge", "reflect", "wrap"});
  const std::vector<int> axes = axes_or_all(call.list("axes", 3), x.rank());
  const Integers pads = call.required_list("pads", 1);
  require_count("pads", pads.size(), 2 * axes.size());
  Shape before(Integers(x.rank(), 0));
  Shape after = before;
  for (size_t i = 0; i < pads.size(); ++i) {
    (i < axes.size() ? before : after)[axes[i % axes.size()]] =
        checked_size("a pad", pads[i], INT32_MIN);
  }
  const Shape leading = positive_part(before);
  const Shape trailing = positive_part(after);
  if (mode == "constant") return cropped(pad(x, leading, trailing, pad_value(call)), before, after);
  x = cropped(x, before, after);
  std::map<int, Taps> taps;
  for (const int axis : axes) {
    if (leading[axis] + trailing[axis] == 0) continue;
    taps[axis] = padding_taps(x.size(axis), leading[axis], trailing[axis], mode);
  }
  return resampled(x, "pad", taps);
}

using enum Operator::Takes;

constexpr Operator kPaddingOperators[] = {
    {"Pad", pad_or_crop, 2, anything, 4, "mode pads value"},
};

}  // namespace

std::span<const Operator> padding_operators() { return kPaddingOperators; }

}  // namespace tenscope::detail::onnx
