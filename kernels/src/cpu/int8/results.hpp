// What the algorithms of an `Int8ProductOp` share: the way from its sums to its result.
#pragma once

#include "cpu/int8/packed_weights.hpp"

namespace tenscope::detail::cpu {

class Int8Results {
 public:
  /// Makes the residual, and x's scales and zero points, dense.
  Int8Results(const Int8ProductOp& op, Operands& operands, const Target& target);

  /// x's zero point, or 0 if each row has its own.
  int32_t shared_zero(const Launch& launch) const {
    return zero_per_row_ ? 0 : *launch.input<uint8_t>(Int8ProductOp::kXZero);
  }

  /// All but the sums, for the block of the result that starts in this row.
  Int8Epilogue epilogue(const Launch& launch, const PackedWeights::View& weights, int64_t row,
                        Range columns) const;

  /// Of the kernel that runs `run`.
  Kernel kernel(std::function<void(const Launch&)> run, int64_t scratch_bytes) const;

 private:
  Int8Epilogue fixed_;
  Order order_;
  bool byte_residual_;
  bool scale_per_row_;
  bool zero_per_row_;
};

}  // namespace tenscope::detail::cpu
