#include "optimize/arrangement.hpp"

#include <utility>

#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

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
    : source_(source),
      sizes_(source),
      strides_(dense_strides(source, row_major(source.rank()))),
      shape_(source) {}

void Arrangement::reshape(const Shape& shape) {
  shape_ = shape;
  if (const std::optional<Shape> strides = reshaped_strides({sizes_, strides_}, shape)) {
    sizes_ = shape;
    strides_ = *strides;
  }
}

void Arrangement::permute_axes(const Order& axes) {
  shape_ = sizes_ = permute(sizes_, axes);
  strides_ = permute(strides_, axes);
}

bool Arrangement::follow(const ViewOp& view) {
  // A slice or an expansion that keeps every element once is only a reshape.
  if (view.shape.elements() != shape_.elements()) return false;
  const auto* permutation = std::get_if<ViewOp::Permute>(&view.how);
  const Order plain = row_major(shape_.rank());
  if (permutation == nullptr ||
      is_dense({view.shape, permute(dense_strides(shape_, plain), permutation->axes)}, plain)) {
    reshape(view.shape);
    return true;
  }
  if (shape_ != sizes_) return false;
  permute_axes(permutation->axes);
  return true;
}

Tensor Arrangement::apply(const Tensor& source) const {
  return source.reshape(permute(sizes_, order())).permute(inverse_of(order())).reshape(shape_);
}

Tensor Arrangement::undo(const Tensor& operand) const {
  return operand.expand(shape_).reshape(sizes_).permute(order()).reshape(source_);
}

Arrangement Arrangement::split_last_reshape() {
  Arrangement rest(sizes_);
  rest.reshape(shape_);
  shape_ = sizes_;
  return rest;
}

std::optional<Arrangement::Rows> Arrangement::rows_in_source_order(const Tensor& source,
                                                                   int64_t new_length) const {
  // The axes from `first` on make up a row.
  int first = sizes_.rank();
  int64_t length = 1;
  while (first > 0 && length < shape_[-1]) length *= sizes_[--first];
  if (length != shape_[-1] || first == sizes_.rank()) return std::nullopt;

  Order leading;
  Shape sizes;
  int64_t previous = -1;
  bool in_order = true;
  for (const int64_t axis : order()) {
    if (axis >= first) continue;
    leading.push_back(axis);
    sizes.push_back(sizes_[static_cast<int>(axis)]);
    if (sizes[-1] > 1) in_order = std::exchange(previous, axis) < axis && in_order;
  }
  if (in_order) return std::nullopt;

  Order all = leading;
  for (int axis = first; axis < sizes_.rank(); ++axis) all.push_back(axis);
  leading.push_back(first);
  sizes.push_back(length);
  Arrangement permutation = *this;
  permutation.permute_axes(all);
  permutation.shape_ = sizes;
  Arrangement back(with_last_size(sizes, new_length));
  back.permute_axes(inverse_of(leading));
  back.reshape(with_last_size(shape_, new_length));
  return Rows{permutation.apply(source), back};
}

}  // namespace tenscope::detail
