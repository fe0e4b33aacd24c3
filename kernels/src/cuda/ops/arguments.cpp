#include "cuda/ops/arguments.hpp"

namespace tenscope::detail::cuda {
namespace {

// Inputs may repeat one element along the innermost axis; anything else must be read in packs.
bool can_widen(const Walk& walk, std::initializer_list<Placement> tensors, int lanes) {
  if (walk.axes[0].size.value() % lanes != 0) return false;
  for (int t = 0; t < std::ssize(tensors); ++t) {
    if (walk.repeats(t)) continue;
    if (walk.axes[0].strides.of[t] != 1 || tensors.begin()[t].offset % lanes != 0) return false;
    for (int axis = 1; axis < walk.rank; ++axis) {
      if (walk.axes[axis].strides.of[t] % lanes != 0) return false;
    }
  }
  return true;
}

}  // namespace

int64_t offset_of(const Tensor& tensor) {
  return TensorAccess::offset_bytes(tensor) / size_in_bytes(tensor.dtype());
}

Placement placement_of(const Tensor& tensor, const Shape& shape) {
  Shape strides = shape;
  for (int axis = -shape.rank(); axis < 0; ++axis) {
    const bool present = axis >= -tensor.rank() && tensor.shape()[axis] == shape[axis];
    strides[axis] = present ? tensor.strides()[axis] : 0;
  }
  return {strides, offset_of(tensor)};
}

Walk make_walk(const Shape& shape, const Order& order, std::initializer_list<Placement> tensors,
               int lanes) {
  Walk walk{.rank = 0, .items = shape.elements()};
  if (walk.items == 0) return {.items = 0};
  for (int i = shape.rank() - 1; i >= 0; --i) {
    const auto axis = static_cast<int>(order[i]);
    if (shape[axis] == 1) continue;
    Walk::Axis next{Divisor(shape[axis])};
    Walk::Axis& inner = walk.axes[std::max(walk.rank - 1, 0)];
    bool continues = walk.rank > 0;
    for (int t = 0; t < std::ssize(tensors); ++t) {
      next.strides.of[t] = tensors.begin()[t].strides[axis];
      continues = continues && next.strides.of[t] == inner.size.value() * inner.strides.of[t];
    }
    if (continues) {
      inner.size = Divisor(inner.size.value() * shape[axis]);
    } else {
      walk.axes[walk.rank++] = next;
    }
  }
  walk.rank = std::max(walk.rank, 1);
  if (can_widen(walk, tensors, lanes)) {
    walk.lanes = lanes;
    walk.items /= lanes;
    walk.axes[0].size = Divisor(walk.axes[0].size.value() / lanes);
    for (int64_t& stride : walk.axes[0].strides.of) stride *= lanes;
  }
  return walk;
}

int widest_lanes(const TensorType& result, Inputs operands) {
  if (!is_floating(result.dtype) || result.shape.elements() > kMostPackedElements) return 1;
  for (const Tensor& operand : operands) {
    if (!operand.defined()) continue;
    int64_t reach = 0;
    for (int axis = 0; axis < operand.rank(); ++axis) {
      reach += (operand.size(axis) - 1) * std::abs(operand.strides()[axis]);
    }
    const bool has_type = operand.dtype() == result.dtype || operand.dtype() == DType::f32;
    if (!has_type || std::max(reach, operand.elements()) > kMostPackedElements) return 1;
  }
  return static_cast<int>(kPackBytes / size_in_bytes(result.dtype));
}

int lanes_dividing(int lanes, std::initializer_list<int64_t> counts) {
  return std::ranges::all_of(counts, [=](int64_t count) { return count % lanes == 0; }) ? lanes : 1;
}

// A warp needs no barrier, but makes its loads one after another. Many rows hide that.
Teams make_teams(int64_t rows, int64_t items) {
  constexpr int64_t kRowsThatFillAGpu = 8192;
  const int64_t most_loads = rows >= kRowsThatFillAGpu ? 8 : 2;
  return {rows, items <= most_loads * kWarpThreads ? kWarpThreads : kTeamBlockThreads};
}

Window make_window(const Shape& images, const Shape& output, Size2d window,
                   const Conv2dOptions& options) {
  const auto side = [&](int axis, int64_t Size2d::*of) {
    return Window::Side{images[axis],       Divisor(output[axis]), Divisor(window.*of),
                        options.stride.*of, options.padding.*of,   options.dilation.*of};
  };
  return {side(2, &Size2d::height), side(3, &Size2d::width)};
}

void require_dense(Operands& operands, size_t index, const Order& order) {
  operands.require(index, order, operands.inputs[index].dtype());
}

int64_t require_rows(Operands& operands, size_t index, DType dtype) {
  const Tensor& x = operands.inputs[index];
  const int64_t length = x.size(-1);
  const int64_t rows = x.elements() / length;
  const std::optional<Shape> strides = reshaped_strides(x, {rows, length});
  if (x.dtype() == dtype && strides && rows > 1 && (*strides)[1] == 1 && (*strides)[0] >= length) {
    return (*strides)[0];
  }
  operands.require_row_major(index, dtype);
  return length;
}

int64_t alignment_of(std::initializer_list<int64_t> bytes) {
  int64_t bits = kAlignmentBytes;
  for (const int64_t count : bytes) bits |= count;
  return bits & -bits;
}

}  // namespace tenscope::detail::cuda
