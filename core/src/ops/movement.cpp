// Ops that move elements without computing: concat and copy.
#include "ops/checks.hpp"

namespace tenscope {
namespace detail {

TensorType ConcatOp::infer(Inputs inputs) const {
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

}  // namespace tenscope
