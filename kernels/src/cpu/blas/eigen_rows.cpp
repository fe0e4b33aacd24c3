#include "cpu/blas/eigen_rows.hpp"

#include <Eigen/Core>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>
#include <utility>

namespace tenscope::detail::cpu {
namespace {

using Row = Eigen::Map<Eigen::ArrayXf>;
using ConstRow = Eigen::Map<const Eigen::ArrayXf>;

Row map(std::span<float> row) { return {row.data(), std::ssize(row)}; }

template <class A, class B>
auto larger(const A& a, const B& b) {
  return a.binaryExpr(b, Eigen::internal::scalar_max_op<float, float, Eigen::PropagateNaN>());
}

template <class A, class B>
auto smaller(const A& a, const B& b) {
  return a.binaryExpr(b, Eigen::internal::scalar_min_op<float, float, Eigen::PropagateNaN>());
}

void activate(Activation activation, const float* first, std::span<float> result) {
  Row out = map(result);
  const ConstRow x(first, out.size());
  const auto all = [&](float value) { return Eigen::ArrayXf::Constant(out.size(), value); };
  const auto relu6 = [&](const auto& v) { return smaller(larger(v, all(0)), all(6)); };
  // A gate is 0 long before this, and minus infinity times 0 would be NaN.
  const auto gated = larger(x, all(-100));
  switch (activation) {
    case Activation::none:
      out = x;
      break;
    case Activation::relu:
      out = larger(x, all(0));
      break;
    case Activation::gelu:
      out = 0.5F * gated * (1.0F + (x * (1 / std::numbers::sqrt2_v<float>)).erf());
      break;
    case Activation::gelu_tanh:
      out = gated / (1.0F + (x * (-1.59576912F - 0.0713548163F * x.square())).exp());
      break;
    case Activation::relu6:
      out = relu6(x);
      break;
    case Activation::sigmoid:
      out = 1.0F / (1.0F + (-x).exp());
      break;
    case Activation::silu:
      out = gated / (1.0F + (-x).exp());
      break;
    case Activation::hard_sigmoid:
      out = relu6(x + 3.0F) / 6.0F;
      break;
    case Activation::hard_swish:
      out = gated * (relu6(x + 3.0F) / 6.0F);
      break;
    case Activation::tanh:
      out = x.tanh();
      break;
    case Activation::erf:
      out = x.erf();
      break;
    case Activation::sqrt:
      // Eigen's own is an estimate, which is not exact even for squares.
      out = x.unaryExpr([](float value) { return std::sqrt(value); });
  }
}

template <class A, class B>
void compute(Arithmetic kind, const A& a, const B& b, Row& out) {
  switch (kind) {
    case Arithmetic::add:
      out = a + b;
      break;
    case Arithmetic::subtract:
      out = a - b;
      break;
    case Arithmetic::multiply:
      out = a * b;
      break;
    case Arithmetic::divide:
      out = a / b;
      break;
    case Arithmetic::maximum:
      out = larger(a, b);
      break;
    case Arithmetic::minimum:
      out = smaller(a, b);
      break;
    case Arithmetic::power:
      out = a.binaryExpr(b, [](float base, float exponent) { return std::pow(base, exponent); });
      break;
    case Arithmetic::remainder:
      out = a.binaryExpr(b, [](float x, float divisor) { return std::fmod(x, divisor); });
      break;
    case Arithmetic::leaky_relu:
      out = (a < 0).select(a * b, a);
      break;
    case Arithmetic::elu:
      out = (a < 0).select(a.expm1() * b, a);
      break;
    case Arithmetic::bit_and:
    case Arithmetic::bit_or:
    case Arithmetic::bit_xor:
    case Arithmetic::shift_left:
    case Arithmetic::shift_right:  // which the op refuses for floats
      break;
  }
}

void arithmetic(Arithmetic kind, RowOperand a, RowOperand b, std::span<float> result) {
  Row out = map(result);
  const auto with = [&](RowOperand operand, auto use) {
    if (operand.repeated) return use(Eigen::ArrayXf::Constant(out.size(), *operand.values));
    return use(ConstRow(operand.values, out.size()));
  };
  with(a, [&](const auto& left) {
    with(b, [&](const auto& right) { compute(kind, left, right, out); });
  });
}

void layer_norm(const float* first, const float* weight, const float* bias, float epsilon,
                std::span<float> result) {
  Row out = map(result);
  const ConstRow x(first, out.size());
  const float mean = x.mean();
  const float scale = 1 / std::sqrt((x - mean).square().mean() + epsilon);
  out = (x - mean) * scale * ConstRow(weight, out.size()) + ConstRow(bias, out.size());
}

void softmax(const float* first, const SoftmaxTerms& terms, std::span<float> result) {
  Row out = map(result);
  float scale = terms.scale;
  if (terms.mask.values != nullptr) {
    out = ConstRow(first, out.size()) * std::exchange(scale, 1.0F);
    arithmetic(Arithmetic::add, {out.data()}, terms.mask, result);
    first = out.data();
  }
  const ConstRow x(first, out.size());
  if (terms.zeros_if_all_masked && (x == -std::numeric_limits<float>::infinity()).all()) {
    out.setZero();
    return;
  }
  out = ((x - x.maxCoeff()) * scale).exp();
  // A long row is summed in pieces, because each float addition to a large total rounds.
  constexpr Eigen::Index kPiece = 1024;
  double total = 0;
  for (Eigen::Index i = 0; i < out.size(); i += kPiece) {
    total += out.segment(i, std::min(kPiece, out.size() - i)).sum();
  }
  out *= 1 / static_cast<float>(total);
}

float reduce(Reduction reduction, std::span<const float> values) {
  const ConstRow x(values.data(), std::ssize(values));
  return reduction == Reduction::max ? x.maxCoeff<Eigen::PropagateNaN>() : x.sum();
}

void combine(Reduction reduction, std::span<const float* const> rows, float scale,
             std::span<float> result) {
  Row out = map(result);
  out = ConstRow(rows[0], out.size());
  for (const float* row : rows.subspan(1)) {
    if (reduction == Reduction::max) {
      out = larger(out, ConstRow(row, out.size()));
    } else {
      out += ConstRow(row, out.size());
    }
  }
  out *= scale;
}

}  // namespace

const RowKernels& eigen_rows() {
  static constexpr RowKernels kRows{activate, arithmetic, layer_norm, softmax, reduce, combine};
  return kRows;
}

}  // namespace tenscope::detail::cpu
