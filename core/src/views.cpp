// Views: new shapes and strides over the same storage.
#include "constant_storage.hpp"
#include "ops/checks.hpp"
#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope {

using namespace detail;

namespace {

// Graphs and constants remember their views, so that passes can see through them.
Tensor traced(const Tensor& source, Tensor view, const ViewOp::How& how, Where where = {}) {
  require_defined("view", "the source", source);
  if (storage_as<Memory>(source) != nullptr) return view;
  if (view.shape() == source.shape() && view.strides() == source.strides()) return source;
  const ViewOp op(how, view.shape());
  const auto* symbol = storage_as<Symbol>(source);
  return symbol != nullptr ? symbol->tracer()->add_view(source, std::move(view), op, where)
                           : derive_view(source, std::move(view), op);
}

Shape with_inferred_size(const Shape& shape, const Tensor& source) {
  Shape resolved = shape;
  const auto* unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end() && std::ranges::count(shape, -1) == 1) {
    const auto axis = static_cast<int>(unknown - shape.begin());
    resolved[axis] = 1;
    resolved[axis] = source.elements() / std::max<int64_t>(resolved.elements(), 1);
  }
  if (resolved.elements() != source.elements()) {
    reject("reshape", "{} has {} elements, which do not fill {}", to_string(source.shape()),
           source.elements(), to_string(shape));
  }
  return resolved;
}

}  // namespace

Tensor ViewOp::of(const Tensor& source, Where where) const {
  struct Visitor {
    const Tensor& x;
    const Shape& shape;
    Where where;

    Tensor operator()(Reshape) const { return x.reshape(shape, where); }
    Tensor operator()(Expand) const { return x.expand(shape); }
    Tensor operator()(const Permute& permute) const { return x.permute(permute.axes); }
    Tensor operator()(Slice slice) const {
      return x.slice(slice.axis, slice.begin, slice.begin + shape[slice.axis]);
    }
  };
  return std::visit(Visitor{source, shape, where}, how);
}

Tensor Tensor::reshape(const Shape& shape, Where where) const {
  require_defined("reshape", "the source", *this);
  const Shape resolved = with_inferred_size(shape, *this);
  const std::optional<Shape> strides = reshaped_strides(*this, resolved);
  if (!strides) return contiguous(where).reshape(resolved, where);
  return traced(*this, TensorAccess::view(*this, resolved, *strides), ViewOp::Reshape{}, where);
}

Tensor Tensor::flatten(int first_axis, Where where) const {
  const int first = rank() == 0 ? 0 : checked_axis("flatten", first_axis, shape_);
  Shape shape = sub_shape(shape_, 0, first);
  shape.push_back(sub_shape(shape_, first, rank()).elements());
  return reshape(shape, where);
}

Tensor Tensor::transpose(int axis_a, int axis_b) const {
  Order axes = row_major(rank());
  std::swap(axes[checked_axis("transpose", axis_a, shape_)],
            axes[checked_axis("transpose", axis_b, shape_)]);
  return permute(axes);
}

Tensor Tensor::permute(const Shape& axes) const {
  Order order;
  uint32_t seen = 0;
  for (const int64_t given : axes) {
    const int axis = checked_axis("permute", given, shape_);
    seen |= 1U << axis;
    order.push_back(axis);
  }
  if (axes.rank() != rank() || seen + 1 != 1U << rank()) {
    reject("permute", "{} must name each axis of {} once", to_string(axes), to_string(shape_));
  }
  return traced(
      *this,
      TensorAccess::view(*this, detail::permute(shape_, order), detail::permute(strides_, order)),
      ViewOp::Permute{order});
}

Tensor Tensor::slice(int axis, int64_t begin, int64_t end) const {
  axis = checked_axis("slice", axis, shape_);
  const int64_t first = begin < 0 ? begin + shape_[axis] : begin;
  const int64_t last = end < 0 ? end + shape_[axis] : end;
  if (first < 0 || first > last || last > shape_[axis]) {
    reject("slice", "[{}, {}) is not within axis {} of {}", begin, end, axis, to_string(shape_));
  }
  Shape shape = shape_;
  shape[axis] = last - first;
  return traced(*this, TensorAccess::view(*this, shape, strides_, first * strides_[axis]),
                ViewOp::Slice{axis, first});
}

Tensor Tensor::select(int axis, int64_t index) const {
  axis = checked_axis("select", axis, shape_);
  if (index < -shape_[axis] || index >= shape_[axis]) {
    reject("select", "index {} is not within axis {} of {}", index, axis, to_string(shape_));
  }
  if (index < 0) index += shape_[axis];
  Shape shape = sub_shape(shape_, 0, axis);
  for (const int64_t size : sub_shape(shape_, axis + 1, rank())) shape.push_back(size);
  return slice(axis, index, index + 1).reshape(shape);
}

Tensor Tensor::expand(const Shape& shape) const {
  shape.elements();  // throws for a shape that cannot exist
  if (broadcast_shape("expand", shape_, shape) != shape) {
    reject("expand", "{} does not broadcast to {}", to_string(shape_), to_string(shape));
  }
  Shape strides = shape;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    strides[axis] = axis >= -rank() && shape_[axis] == shape[axis] ? strides_[axis] : 0;
  }
  return traced(*this, TensorAccess::view(*this, shape, strides), ViewOp::Expand{});
}

}  // namespace tenscope
