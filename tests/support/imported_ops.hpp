// The ops that only imported models use, as functions of tensors and of reference arrays.
#pragma once

#include "support/reference.hpp"
#include "tenscope/detail/builtin_ops.hpp"
#include "tenscope/detail/indexing_ops.hpp"

namespace tenscope::testing {

using detail::Activation;
using detail::Arithmetic;
using detail::Comparison;

/// All but `none`.
inline constexpr std::array kActivations = {
    Activation::relu,    Activation::gelu, Activation::gelu_tanh,    Activation::relu6,
    Activation::sigmoid, Activation::silu, Activation::hard_sigmoid, Activation::hard_swish,
    Activation::tanh,    Activation::erf,  Activation::sqrt};

inline std::string name_of(Activation kind) {
  return std::string(detail::ActivationOp(kind).kind());
}

struct AttentionOptions {
  std::optional<float> scale;
  bool zeros_if_all_masked = false;
};

Tensor activate(Activation kind, const Tensor& x);
Tensor calculate(Arithmetic kind, const Operand& a, const Operand& b);
Tensor compare(Comparison kind, const Operand& a, const Operand& b);
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
Tensor gather(const Tensor& table, const Tensor& indices, int axis);
Tensor pad(const Tensor& x, const Shape& before, const Shape& after, double value);
Tensor cumsum(const Tensor& x, int axis);
/// q, k, v and perhaps a mask.
Tensor attend(const std::vector<Tensor>& operands, const AttentionOptions& options);

namespace reference {

/// At an infinity, each gives its limit.
Array activate(Activation kind, const Array& x);
Array calculate(Arithmetic kind, const Array& a, const Array& b);
Array compare(Comparison kind, const Array& a, const Array& b);
Array where(const Array& condition, const Array& a, const Array& b);
Array gather(const Array& table, const Array& indices, int axis);
Array pad(const Array& x, const Shape& before, const Shape& after, double value);
Array cumsum(const Array& x, int axis);
Array attend(const std::vector<Array>& operands, const AttentionOptions& options);

}  // namespace reference
}  // namespace tenscope::testing
