// Matrix products.
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

Results matrix_multiply(const NodeCall& call) {
  return matrix_product(call[0], call.typed(1, DType::f32));
}

Tensor scaled(const Tensor& x, float factor) { return factor == 1 ? x : x * factor; }

Results general_product(const NodeCall& call) {
  const Tensor& a = call[0];
  const Tensor& b = call.typed(1, DType::f32);
  if (b.rank() != 2) refuse("input 1 is {}, but must be a matrix", to_string(b.shape()));
  const Tensor product =
      matrix_product(call.flag("transA") && a.rank() > 1 ? a.transpose(-1, -2) : a,
                     call.flag("transB") ? b.transpose(0, 1) : b);
  const Tensor y = scaled(product, call.real("alpha", 1));
  const float beta = call.real("beta", 1);
  if (!call.has(2) || beta == 0) return y;
  return y + scaled(call.typed(2, DType::f32), beta).expand(y.shape());
}

using enum Operator::Takes;

constexpr Operator kMatrixOperators[] = {
    {"Gemm", general_product, 7, floats, 3, "alpha beta transA transB"},
    {"MatMul", matrix_multiply, 1, floats, 2},
};

}  // namespace

std::span<const Operator> matrix_operators() { return kMatrixOperators; }

}  // namespace tenscope::detail::onnx
