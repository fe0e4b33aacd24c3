#include "onnx/arrangement.hpp"

#include <utility>

#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

// It is never computed.
Tensor probe_of(const Shape& shape) {
  return make_constant(shape, [](std::span<float>) {});
}

bool rearranges(const Tensor& view, const Tensor& probe) {
  return view.shares_storage_with(probe) && view.elements() == probe.elements() &&
         is_dense(view, order_of(view));
}

Order inverse_of(const Order& order) {
  Order inverse = order;
  for (int i = 0; i < order.rank(); ++i) inverse[static_cast<int>(order[i])] = i;
  return inverse;
}

Shape with_last_size(Shape shape, int64_t size) {
  shape[-1] = size;
  return shape;
}

}  // namespace

Arrangement::Arrangement(const Shape& source)
    : source_(source), probe_(probe_of(source)), shape_(source) {}

void Arrangement::reshape(const Shape& shape) {
  shape_ = shape;
  if (reshaped_strides(probe_, shape)) probe_ = probe_.reshape(shape);
}

bool Arrangement::follow(const ViewFunction& view) {
  const Tensor plain = probe_of(shape_);
  const Tensor alone = view(plain);
  if (!rearranges(alone, plain)) return false;
  if (alone.is_contiguous()) {
    reshape(alone.shape());
    return true;
  }
  if (shape_ != probe_.shape()) return false;
  const Tensor next = view(probe_);
  if (!rearranges(next, probe_)) return false;
  probe_ = next;
  shape_ = next.shape();
  return true;
}

Tensor Arrangement::apply(const Tensor& source) const {
  const Order order = order_of(probe_);
  return reshaped(permuted(reshaped(source, probe_.permute(order).shape()), inverse_of(order)),
                  shape_);
}

Tensor Arrangement::undo(const Tensor& operand) const {
  const Tensor like_probe = reshaped(expanded(operand, shape_), probe_.shape());
  return reshaped(permuted(like_probe, order_of(probe_)), source_);
}

Arrangement Arrangement::split_last_reshape() {
  Arrangement rest(probe_.shape());
  rest.reshape(shape_);
  shape_ = probe_.shape();
  return rest;
}

std::optional<Arrangement::Rows> Arrangement::rows_in_source_order(const Tensor& source,
                                                                   int64_t new_length) const {
  // The probe's axes from `first` on make up a row.
  int first = probe_.rank();
  int64_t length = 1;
  while (first > 0 && length < shape_[-1]) length *= probe_.size(--first);
  if (length != shape_[-1] || first == probe_.rank()) return std::nullopt;

  Order leading;
  Shape sizes;
  int64_t previous = -1;
  bool in_order = true;
  for (const int64_t axis : order_of(probe_)) {
    if (axis >= first) continue;
    leading.push_back(axis);
    sizes.push_back(probe_.size(static_cast<int>(axis)));
    if (sizes[-1] > 1) in_order = std::exchange(previous, axis) < axis && in_order;
  }
  if (in_order) return std::nullopt;

  Order all = leading;
  for (int axis = first; axis < probe_.rank(); ++axis) all.push_back(axis);
  leading.push_back(first);
  sizes.push_back(length);
  Arrangement permutation = *this;
  permutation.probe_ = probe_.permute(all);
  permutation.shape_ = sizes;
  Arrangement back(with_last_size(sizes, new_length));
  back.probe_ = back.probe_.permute(inverse_of(leading));
  back.reshape(with_last_size(shape_, new_length));
  return Rows{permutation.apply(source), std::move(back)};
}

}  // namespace tenscope::detail::onnx
