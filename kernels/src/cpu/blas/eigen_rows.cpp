#include "cpu/blas/eigen_rows.hpp"

#include <Eigen/Core>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

namespace tenscope::detail::cpu {
namespace {

using Row = Eigen::Map<Eigen::ArrayXf>;
using ConstRow = Eigen::Map<const Eigen::ArrayXf>;

Row map(std::span<float> row) { return {row.data(), std::ssize(row)}; }

template <class A, class B>
auto larger(const A& a, const B& b) {
  return a.binaryExpr(b, Eigen::internal::scalar_max_op<float, float, Eigen::PropagateNaN>());
}

void activate(Activation activation, const float* first, std::span<float> result) {
  Row out = map(result);
  const ConstRow x(first, out.size());
  if (activation == Activation::relu) {
    out = larger(x, Eigen::ArrayXf::Zero(out.size()));
  } else if (activation == Activation::gelu) {
    out = 0.5F * x * (1.0F + (x * (1 / std::numbers::sqrt2_v<float>)).erf());
  } else {
    out = x;
  }
}

template <class A, class B>
void compute(Arithmetic kind, const A& a, const B& b, Row& out) {
  if (kind == Arithmetic::add) out = a + b;
  if (kind == Arithmetic::subtract) out = a - b;
  if (kind == Arithmetic::multiply) out = a * b;
  if (kind == Arithmetic::divide) out = a / b;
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

void softmax(const float* first, float scale, std::span<float> result) {
  Row out = map(result);
  const ConstRow x(first, out.size());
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
  static constexpr RowKernels kRows{"eigen", activate, arithmetic, layer_norm,
                                    softmax, reduce,   combine};
  return kRows;
}

}  // namespace tenscope::detail::cpu
