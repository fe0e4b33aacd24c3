// Ops that work by position along one axis.
#pragma once

#include "tenscope/detail/ops/elementwise.hpp"

namespace tenscope::detail {

/// Inputs: a table, and i32 or i64 indices along its `axis`, whose shape takes that axis's place.
/// Negative ones count from the end. One outside the table is an error when the op runs.
struct GatherOp final : Op {
  explicit GatherOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "gather"; }
  ResultTypes infer(Inputs inputs) const override;
  int64_t bytes_read(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// Inputs: a table [rows, width], i64 rows [count] that lie within it, and updates [count, width].
/// The result is the table with each of those rows replaced by its update, or combined with it.
struct ScatterOp final : Op {
  explicit ScatterOp(std::optional<Arithmetic> how) : combine(how) {}
  std::optional<Arithmetic> combine;

  std::string_view kind() const override { return "scatter"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// Each element becomes the sum of those up to and including it along `axis`.
struct CumulativeSumOp final : Op {
  explicit CumulativeSumOp(int value) : axis(value) {}
  int axis;

  std::string_view kind() const override { return "cumsum"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

}  // namespace tenscope::detail
