// A chain of reshapes and transposes, reduced to what it does to the elements.
#pragma once

#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {

/// The way from a source to a value that has the same elements: at most a reshape, a permutation
/// and another reshape. The source is not empty.
class Arrangement {
 public:
  explicit Arrangement(const Shape& source);

  const Shape& shape() const { return shape_; }
  /// Goes on by one more view. False, with nothing changed, if that does more than rearrange or
  /// would need a second permutation.
  bool follow(const ViewOp& view);

  /// From a tensor of the source's shape to the value.
  Tensor apply(const Tensor& source) const;
  /// The other way, for an operand that broadcasts to the value.
  Tensor undo(const Tensor& operand) const;

  /// Splits the last reshape off. This keeps what came before, and the result starts from there.
  Arrangement split_last_reshape();

  /// The value's rows, in the order in which the source has them.
  struct Rows;
  /// Nothing if they are in that order already. A row is the value's last axis.
  std::optional<Rows> rows_in_source_order(const Tensor& source, int64_t new_length) const;

 private:
  void reshape(const Shape& shape);
  void permute_axes(const Order& axes);
  Order order() const { return order_of({sizes_, strides_}); }

  Shape source_;
  /// The value as a view of a row-major source, before the last reshape.
  Shape sizes_;
  Shape strides_;
  /// `sizes_`, unless the last reshape merges axes that a permutation has parted.
  Shape shape_;
};

struct Arrangement::Rows {
  Tensor rows;
  /// Puts rows of the new length, which are in the order of `rows`, into that of the value.
  Arrangement back;
};

}  // namespace tenscope::detail
