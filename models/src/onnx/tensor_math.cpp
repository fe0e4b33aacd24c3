#include "onnx/tensor_math.hpp"

#include "onnx/errors.hpp"
#include "onnx/node_call.hpp"
#include "tenscope/detail/ops/indexing.hpp"

namespace tenscope::detail::onnx {
namespace {

template <class T, class Element>
Tensor table_of(const Shape& shape, Element element) {
  constexpr int64_t kMostLiteralElements = Shape::kMaxRank;
  const TensorType type{dtype_of<T>(), shape};
  auto fill = [element = std::move(element)](std::span<std::byte> bytes) {
    const std::span values(reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T));
    for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<T>(element(i));
  };
  if (shape.elements() > kMostLiteralElements) return make_typed_constant(type, std::move(fill));
  std::vector<std::byte> bytes(type.bytes());
  fill(bytes);
  return literal_constant(type, std::move(bytes));
}

Tensor in_memory(const Tensor& constant) { return constant.contiguous().to(Device{}); }

}  // namespace

Tensor logical_not(const Tensor& x) { return eq(x, scalar_like(x, 0)); }

Tensor is_nan(const Tensor& x) { return logical_not(eq(x, x)); }

Tensor matrix_product(const Tensor& a, const Tensor& b) {
  if (const int inner = b.rank() == 1 ? 0 : -2; a.size(-1) == 0 && b.size(inner) == 0) {
    // A sum of nothing is zero, and our products need something to sum.
    return matmul(padded_along(a, -1, {0, 1}, 0), padded_along(b, inner, {0, 1}, 0));
  }
  if (is_constant(b) && b.rank() == 2) return linear(a, b.transpose(0, 1));
  return matmul(a, b);
}

Tensor padded_along(const Tensor& x, int axis, std::pair<int64_t, int64_t> counts, double value) {
  Shape before(std::vector<int64_t>(x.rank(), 0));
  Shape after = before;
  before[axis] = counts.first;
  after[axis] = counts.second;
  return pad(x, before, after, value);
}

Tensor unsqueezed(const Tensor& x, int64_t axis) {
  std::vector<int64_t> sizes(x.shape().begin(), x.shape().end());
  sizes.insert(sizes.begin() + distinct_axes({axis}, x.rank() + 1)[0], 1);
  return x.reshape(Shape(sizes));
}

Tensor sliced(const Tensor& x, int axis, int64_t start, int64_t end, int64_t step) {
  const int64_t size = x.size(axis);
  if (step == 0) refuse("a step is 0");
  if (size == 0) return x;
  const auto clamped = [&](int64_t index, int64_t least, int64_t most) {
    return std::clamp(index < 0 ? index + size : index, least, most);
  };
  step = std::clamp(step, -size, size);
  start = clamped(start, 0, step > 0 ? size : size - 1);
  end = step > 0 ? clamped(end, 0, size) : clamped(end, -1, size - 1);
  const int64_t span = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
  const int64_t count = divide_up(span, std::abs(step));
  if (step == 1 || count <= 1) return count == size ? x : x.slice(axis, start, start + count);
  // Every few elements of a span that fits are a view.
  const int64_t first = std::min(start, size - count * step);
  if (step > 1 && first >= 0 && x.rank() < Shape::kMaxRank) {
    Shape groups = unsqueezed(x, axis).shape();
    groups[axis] = count;
    groups[axis + 1] = step;
    return x.slice(axis, first, first + count * step)
        .reshape(groups)
        .select(axis + 1, start - first);
  }
  return gather(x, integer_table({count}, [=](int64_t i) { return start + i * step; }), axis);
}

Tensor stacked(std::vector<Tensor> parts, int64_t axis) {
  for (Tensor& part : parts) part = unsqueezed(part, axis);
  return concat(parts, static_cast<int>(axis));
}

std::vector<Tensor> split_along(const Tensor& x, int axis, const std::vector<int64_t>& sizes) {
  std::vector<Tensor> parts;
  int64_t begin = 0;
  for (const int64_t size : sizes) {
    parts.push_back(x.slice(axis, begin, begin + checked_size("a part's size", size, 0)));
    begin += size;
  }
  if (begin != x.size(axis)) refuse("the parts add up to {}, not to {}", begin, x.size(axis));
  return parts;
}

Tensor folded(Fold fold, const Tensor& x, int axis) {
  return apply(std::make_shared<FoldOp>(fold, axis), {x});
}

Tensor cast_to(DType dtype, const Tensor& x) {
  return x.dtype() == dtype ? x : with_layout(x, row_major(x.rank()), dtype, {});
}

Tensor scattered(const Tensor& x, const Tensor& offsets, const Tensor& updates, int64_t width,
                 std::optional<Arithmetic> combine) {
  if (updates.elements() == 0) return x;
  return apply(std::make_shared<ScatterOp>(combine),
               {x.reshape({-1, width}), offsets.flatten(), updates.reshape({-1, width})})
      .reshape(x.shape());
}

Tensor scattered_along(const Tensor& cache, const Tensor& places, const Tensor& update) {
  const int axis = places.rank() - 1;
  Shape expected = cache.shape();
  expected[checked_axis("scatter", axis, expected)] = places.size(axis);
  if (update.shape() != expected) {
    refuse("the update is {}, but must be {}", to_string(update.shape()), to_string(expected));
  }
  Shape outer = places.shape();
  outer[axis] = 1;
  const Tensor starts = counting(outer.elements(), cache.size(axis)).reshape(outer);
  return scattered(cache, starts + gather(counting(cache.size(axis)), places), update,
                   sub_shape(expected, axis + 1, expected.rank()).elements());
}

Tensor along_axis(const Tensor& vector, int axis, int rank) {
  Shape shape{vector.elements()};
  while (shape.rank() < rank - axis) shape.push_back(1);
  return vector.reshape(shape);
}

Tensor scalar_like(const Tensor& x, float value) {
  return filled_constant({}, value).to(x.dtype());
}

Tensor integer_constant(const Shape& shape, std::vector<int64_t> values) {
  return table_of<int64_t>(shape, [values = std::move(values)](int64_t i) { return values[i]; });
}

Tensor integer_table(const Shape& shape, std::function<int64_t(int64_t)> element) {
  return table_of<int64_t>(shape, std::move(element));
}

Tensor real_table(const Shape& shape, std::function<double(int64_t)> element) {
  return table_of<float>(shape, std::move(element));
}

Tensor counting(int64_t count, int64_t step) {
  return integer_table({count}, [step](int64_t i) { return i * step; });
}

std::vector<int64_t> integers_of(const Tensor& constant) {
  const Tensor plain = in_memory(constant.to(DType::i64));
  const std::span<const int64_t> values = plain.data<const int64_t>();
  return {values.begin(), values.end()};
}

Tensor with_short_expression(const Tensor& tensor) {
  constexpr double kMostNodes = 200;
  if (!is_constant(tensor) || expression_size(tensor) <= kMostNodes) return tensor;
  if (!is_known(tensor)) refuse("it ends a long chain of large constants, which is not supported");
  const Tensor values = in_memory(tensor);
  const std::byte* first = address_of(values);
  return make_typed_constant(
      type_of(tensor), [bytes = std::vector(first, first + values.bytes())](
                           std::span<std::byte> to) { std::ranges::copy(bytes, to.begin()); });
}

}  // namespace tenscope::detail::onnx
