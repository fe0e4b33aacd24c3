// Ops whose work and number of results depend on their inputs' values. A plan needs fixed sizes, so
// each is either told the number, or fills the start of its results and gives the number last.
#pragma once

#include "tenscope/detail/op.hpp"

namespace tenscope::detail {

/// The places of the `count` true elements of a boolean tensor, as i64 [axes, count].
struct NonZeroOp final : Op {
  explicit NonZeroOp(int64_t number) : count(number) {}
  int64_t count;

  std::string_view kind() const override { return "nonzero"; }
  ResultTypes infer(Inputs inputs) const override;
  std::string attributes() const override;
};

/// Inputs: boxes [batch, boxes, 4], scores [batch, classes, boxes], and two numbers: the overlap
/// above which a box is dropped, and the score above which it is considered, which may be left out.
/// Results: i64 rows of batch, class and box, and their number.
struct SuppressionOp final : Op {
  enum Input : uint8_t { kBoxes, kScores, kOverlap, kLeastScore };
  SuppressionOp(int64_t most, bool by_centre) : most_per_class(most), centred(by_centre) {}
  int64_t most_per_class;
  /// Whether a box is its centre and sizes, and not two opposite corners.
  bool centred;

  std::string_view kind() const override { return "nms"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

/// The different rows of a matrix, sorted or in the order in which they first come. Results, all
/// i64: where each first comes, which one each row is, how often each comes, and their number.
struct UniqueOp final : Op {
  explicit UniqueOp(bool in_order) : sorted(in_order) {}
  bool sorted;

  std::string_view kind() const override { return "unique"; }
  ResultTypes infer(Inputs inputs) const override;
  Cost cost(Inputs inputs, const Shape& output) const override;
  std::string attributes() const override;
};

}  // namespace tenscope::detail
