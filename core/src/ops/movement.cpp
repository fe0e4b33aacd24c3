// Ops that move elements without computing: concat, pad and copy.
#include "tenscope/detail/ops/movement.hpp"
#include "ops/checks.hpp"

namespace tenscope {
namespace detail {

ResultTypes ConcatOp::infer(Inputs inputs) const {
  Shape shape = inputs[0].shape();
  for (const Tensor& part : inputs.subspan(1)) {
    Shape expected = inputs[0].shape();
    if (part.rank() == expected.rank()) expected[axis] = part.shape()[axis];
    if (part.shape() != expected) {
      reject(kind(), "parts {} and {} may differ only along axis {}", to_string(inputs[0].shape()),
             to_string(part.shape()), axis);
    }
    shape[axis] += expected[axis];
  }
  return {inputs[0].dtype(), shape};
}

std::string ConcatOp::attributes() const { return fmt::to_string(axis); }

ResultTypes PadOp::infer(Inputs inputs) const {
  require_defined(kind(), "x", inputs[0]);
  Shape shape = inputs[0].shape();
  if (before.rank() != shape.rank() || after.rank() != shape.rank()) {
    reject(kind(), "x is {}, so paddings {} and {} need {} sizes each", to_string(shape),
           to_string(before), to_string(after), shape.rank());
  }
  constexpr int64_t kMost = int64_t{1} << 30;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto [least, most] = std::minmax({before[axis], after[axis]});
    if (least < 0 || most > kMost) {
      reject(kind(), "the paddings are {} and {}, but each must be from 0 to {}", to_string(before),
             to_string(after), kMost);
    }
    shape[axis] += before[axis] + after[axis];
  }
  return {inputs[0].dtype(), shape};
}

std::string PadOp::attributes() const {
  return fmt::format("{} {} {}", to_string(before), to_string(after), value);
}

std::string CopyOp::attributes() const { return to_string(order) + to_string(dtype); }

Tensor with_layout(const Tensor& tensor, const Order& order, DType dtype, Where where) {
  require_defined("copy", "the source", tensor);
  if (tensor.dtype() == dtype && is_dense(tensor, order)) return tensor;
  return apply(std::make_shared<CopyOp>(order, dtype), {tensor}, where);
}

}  // namespace detail

using namespace detail;

Tensor concat(const std::vector<Tensor>& parts, int axis, Where where) {
  if (parts.empty()) reject("concat", "there are no parts");
  // A GPU's precision narrows some tensors of a model and not others.
  const bool may_mix =
      std::ranges::any_of(parts, [](const Tensor& part) { return !part.device().is_cpu(); }) &&
      std::ranges::all_of(parts, is_floating, &Tensor::dtype);
  for (const Tensor& part : parts) {
    require_defined("concat", "a part", part);
    if (part.dtype() != parts[0].dtype() && !may_mix) {
      reject("concat", "one part holds {} and another {}", to_string(parts[0].dtype()),
             to_string(part.dtype()));
    }
  }
  return apply(std::make_shared<ConcatOp>(checked_axis("concat", axis, parts[0].shape())), parts,
               where);
}

Tensor pad(TensorRef input, const Shape& before, const Shape& after, double value, Where where) {
  const Tensor& x = input.tensor;
  const auto op = std::make_shared<PadOp>(before, after, value);
  return op->infer({&x, 1}).front().shape == x.shape() ? x : apply(op, {x}, where);
}

}  // namespace tenscope
