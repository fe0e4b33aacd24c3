// The ops whose work depends on their inputs' values. Every back end computes them on the host.
#pragma once

#include "tenscope/detail/backend.hpp"
#include "tenscope/detail/ops/sampling.hpp"
#include "tenscope/detail/ops/selection.hpp"

namespace tenscope::detail {

/// It takes row-major operands in host memory, with floats as f32. Unlike a kernel it may allocate.
using HostFunction = std::function<void(const Launch&)>;

HostFunction host_function(const NonZeroOp& op, Inputs inputs);
HostFunction host_function(const SuppressionOp& op, Inputs inputs);
HostFunction host_function(const UniqueOp& op, Inputs inputs);
HostFunction host_function(const RoiAlignOp& op, Inputs inputs);

/// Brings the operands into that form.
template <class Kind>
HostFunction prepare_for_host(const Kind& op, Operands& operands) {
  const auto plain = [](DType dtype) { return is_floating(dtype) ? DType::f32 : dtype; };
  for (size_t i = 0; i < operands.inputs.size(); ++i) {
    operands.require_row_major(i, plain(operands.inputs[i].dtype()));
  }
  for (TensorType& result : operands.results) result.dtype = plain(result.dtype);
  return host_function(op, operands.inputs);
}

/// Calls `add(std::type_identity<Kind>())` for each of them.
template <class Add>
void for_each_host_op(Add add) {
  add(std::type_identity<NonZeroOp>());
  add(std::type_identity<SuppressionOp>());
  add(std::type_identity<UniqueOp>());
  add(std::type_identity<RoiAlignOp>());
}

}  // namespace tenscope::detail
