// Ops that are picked by an enumerator or index by position, as functions of tensors and of
// reference arrays.
#pragma once

#include "support/reference.hpp"
#include "tenscope/detail/ops/elementwise.hpp"

namespace tenscope::testing {

using detail::Activation;
using detail::Arithmetic;
using detail::Relation;

/// All but `none`.
inline constexpr std::array kActivations = {
    Activation::relu,    Activation::gelu, Activation::gelu_tanh,    Activation::relu6,
    Activation::sigmoid, Activation::silu, Activation::hard_sigmoid, Activation::hard_swish,
    Activation::tanh,    Activation::erf,  Activation::sqrt};

inline std::string name_of(Activation kind) {
  return std::string(detail::ActivationOp(kind).kind());
}

using detail::activate;
Tensor calculate(Arithmetic kind, const Operand& a, const Operand& b);
Tensor compare(Relation kind, const Operand& a, const Operand& b);
/// q, k, v and perhaps a mask.
Tensor attend(const std::vector<Tensor>& operands, const AttentionOptions& options);

namespace reference {

/// At an infinity, each gives its limit.
Array activate(Activation kind, const Array& x);
Array calculate(Arithmetic kind, const Array& a, const Array& b);
Array compare(Relation kind, const Array& a, const Array& b);
Array where(const Array& condition, const Array& a, const Array& b);
Array gather(const Array& table, const Array& indices, int axis);
Array pad(const Array& x, const Shape& before, const Shape& after, double value);
Array cumsum(const Array& x, int axis);
struct TopKArrays {
  Array values, indices;
};
TopKArrays topk(const Array& x, int64_t k, const TopKOptions& options);
Array attend(const std::vector<Array>& operands, const AttentionOptions& options);

}  // namespace reference
}  // namespace tenscope::testing
