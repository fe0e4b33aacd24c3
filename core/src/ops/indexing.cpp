// Ops that choose and place elements: comparisons, where, gather, pad and cumsum.
#include "ops/checks.hpp"
#include "tenscope/detail/indexing_ops.hpp"

namespace tenscope::detail {
namespace {

// Kernels index with the axis as it stands, so it cannot count from the end.
void require_axis(std::string_view op, int axis, const Shape& shape) {
  if (checked_axis(op, axis, shape) != axis) reject(op, "axis {} must not be negative", axis);
}

}  // namespace

std::string_view CompareOp::kind() const {
  constexpr std::array kKinds = {"equal", "less", "less_or_equal"};
  return kKinds.at(static_cast<size_t>(comparison));
}

TensorType CompareOp::infer(Inputs inputs) const {
  return {DType::boolean, broadcast_pair(kind(), inputs[0], inputs[1]).shape};
}

Cost CompareOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, output.elements()};
}

TensorType SelectOp::infer(Inputs inputs) const {
  require_defined(kind(), "the condition", inputs[0]);
  if (inputs[0].dtype() != DType::boolean) {
    reject(kind(), "the condition holds {}, but must hold bool", to_string(inputs[0].dtype()));
  }
  const TensorType values = broadcast_pair(kind(), inputs[1], inputs[2]);
  return {values.dtype, broadcast_shape(kind(), inputs[0].shape(), values.shape)};
}

Cost SelectOp::cost(Inputs /*inputs*/, const Shape& output) const { return {0, output.elements()}; }

TensorType GatherOp::infer(Inputs inputs) const {
  const Tensor& table = inputs[0];
  const Tensor& indices = inputs[1];
  require_defined(kind(), "the table", table);
  require_defined(kind(), "the indices", indices);
  require_axis(kind(), axis, table.shape());
  if (indices.dtype() != DType::i32 && indices.dtype() != DType::i64) {
    reject(kind(), "the indices hold {}, but must hold i32 or i64", to_string(indices.dtype()));
  }
  if (table.rank() - 1 + indices.rank() > Shape::kMaxRank) {
    reject(kind(), "indices {} into table {} would give more than {} axes",
           to_string(indices.shape()), to_string(table.shape()), Shape::kMaxRank);
  }
  Shape shape = sub_shape(table.shape(), 0, axis);
  for (const int64_t size : indices.shape()) shape.push_back(size);
  for (int i = axis + 1; i < table.rank(); ++i) shape.push_back(table.shape()[i]);
  return {table.dtype(), shape};
}

std::string GatherOp::attributes() const { return fmt::to_string(axis); }

TensorType PadOp::infer(Inputs inputs) const {
  require_defined(kind(), "x", inputs[0]);
  Shape shape = inputs[0].shape();
  if (before.rank() != shape.rank() || after.rank() != shape.rank()) {
    reject(kind(), "x is {}, so paddings {} and {} need {} sizes each", to_string(shape),
           to_string(before), to_string(after), shape.rank());
  }
  constexpr int64_t kMost = int64_t{1} << 30;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const auto [least, most] = std::minmax({before[axis], after[axis]});
    if (least < 0 || most > kMost) {
      reject(kind(), "the paddings are {} and {}, but each must be from 0 to {}", to_string(before),
             to_string(after), kMost);
    }
    shape[axis] += before[axis] + after[axis];
  }
  return {inputs[0].dtype(), shape};
}

std::string PadOp::attributes() const {
  return fmt::format("{} {} {}", to_string(before), to_string(after), value);
}

TensorType CumulativeSumOp::infer(Inputs inputs) const {
  require_defined(kind(), "x", inputs[0]);
  require_axis(kind(), axis, inputs[0].shape());
  if (inputs[0].dtype() == DType::boolean) reject(kind(), "x holds bool, but must hold numbers");
  return type_of(inputs[0]);
}

Cost CumulativeSumOp::cost(Inputs /*inputs*/, const Shape& output) const {
  return {0, output.elements()};
}

std::string CumulativeSumOp::attributes() const { return fmt::to_string(axis); }

}  // namespace tenscope::detail
