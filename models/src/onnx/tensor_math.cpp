#include "onnx/tensor_math.hpp"

#include "onnx/errors.hpp"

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
