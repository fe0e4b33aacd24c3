// Ops that combine many elements into one: pooling and reductions.
#include "tenscope/detail/ops/reduction.hpp"
#include "ops/checks.hpp"

namespace tenscope {
namespace detail {
namespace {

std::string_view kind_of(Reduction reduction) {
  constexpr std::array kKinds = {"sum", "mean", "amax"};
  return kKinds.at(static_cast<size_t>(reduction));
}

Tensor reduce(Reduction reduction, const Tensor& x, const Shape& axes, bool keep_axes,
              Where where) {
  const std::string_view kind = kind_of(reduction);
  require_defined(kind, "x", x);
  uint32_t mask = 0;
  for (const int64_t axis : axes.rank() == 0 ? row_major(x.rank()) : axes) {
    const uint32_t bit = 1U << checked_axis(kind, axis, x.shape());
    if ((mask & bit) != 0) reject(kind, "axes {} name one axis twice", to_string(axes));
    mask |= bit;
  }
  const auto op = std::make_shared<ReduceOp>(reduction, mask);
  Shape kept;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!op->reduces(axis)) kept.push_back(x.shape()[axis]);
  }
  const Tensor result = apply(op, {x}, where);
  return keep_axes ? result : result.reshape(kept, where);
}

}  // namespace

std::string_view Pool2dOp::kind() const {
  return reduction == Reduction::max ? "max_pool2d" : "avg_pool2d";
}

ResultTypes Pool2dOp::infer(Inputs inputs) const {
  const Shape shape = windowed_shape(kind(), inputs[0], {window, stride, padding, 1});
  if (2 * padding.height > window.height || 2 * padding.width > window.width) {
    reject(kind(), "padding {} is more than half of the {} window", to_string(padding),
           to_string(window));
  }
  return {inputs[0].dtype(), shape};
}

Cost Pool2dOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, saturating_product(output.elements(), window.height * window.width)};
}

std::string Pool2dOp::attributes() const {
  return fmt::format("{} {} {}", to_string(window), to_string(stride), to_string(padding));
}

std::string_view ReduceOp::kind() const { return kind_of(reduction); }

ResultTypes ReduceOp::infer(Inputs inputs) const {
  Shape shape = inputs[0].shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!reduces(axis)) continue;
    if (shape[axis] == 0) {
      reject(kind(), "axis {} of {} is empty", axis, to_string(inputs[0].shape()));
    }
    shape[axis] = 1;
  }
  return {inputs[0].dtype(), shape};
}

Cost ReduceOp::cost(Inputs inputs, const Shape& /*output*/) const {
  return {0, inputs[0].elements()};
}

std::string ReduceOp::attributes() const { return fmt::to_string(axis_mask); }

std::string_view FoldOp::kind() const {
  constexpr std::array kKinds = {"sum",    "prod",   "amax",   "amin",
                                 "argmax", "argmin", "argmax", "argmin"};
  return kKinds.at(static_cast<size_t>(fold));
}

ResultTypes FoldOp::infer(Inputs inputs) const {
  Shape shape = inputs[0].shape();
  if (shape[axis] == 0) reject(kind(), "axis {} of {} is empty", axis, to_string(shape));
  shape[axis] = 1;
  return {gives_index(fold) ? DType::i64 : inputs[0].dtype(), shape};
}

Cost FoldOp::cost(Inputs inputs, const Shape& /*output*/) const {
  return {0, inputs[0].elements()};
}

std::string FoldOp::attributes() const {
  return fmt::format("{} {}", static_cast<int>(fold), axis);
}

}  // namespace detail

using namespace detail;

Tensor max_pool2d(const Tensor& x, const Pool2dOptions& options, Where where) {
  return apply(std::make_shared<Pool2dOp>(Reduction::max, options), {x}, where);
}

Tensor avg_pool2d(const Tensor& x, const Pool2dOptions& options, Where where) {
  return apply(std::make_shared<Pool2dOp>(Reduction::mean, options), {x}, where);
}

Tensor sum(const Tensor& x, const Shape& axes, bool keep_axes, Where where) {
  return reduce(Reduction::sum, x, axes, keep_axes, where);
}

Tensor mean(const Tensor& x, const Shape& axes, bool keep_axes, Where where) {
  return reduce(Reduction::mean, x, axes, keep_axes, where);
}

Tensor amax(const Tensor& x, const Shape& axes, bool keep_axes, Where where) {
  return reduce(Reduction::max, x, axes, keep_axes, where);
}

}  // namespace tenscope
