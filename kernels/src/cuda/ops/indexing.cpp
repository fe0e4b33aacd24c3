// Integer arithmetic, comparisons, where, gather and cumsum.
#include "cuda/ops/arguments.hpp"
#include "cuda/ops/ops.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cuda {
namespace {

// Runs a kernel that has a source in `in` for each operand.
template <class Element>
Kernel with_operands(std::string_view name, Element element, const Operands& operands,
                     const Target& target) {
  element.out.dtype = target.dtype;
  for (size_t i = 0; i < std::size(element.in); ++i)
    element.in[i].dtype = operands.inputs[i].dtype();
  const auto run = [element](const Launch& launch) {
    Element bound = element;
    bound.out.data = launch.output;
    for (size_t i = 0; i < std::size(bound.in); ++i) bound.in[i].data = launch.inputs[i];
    stream_of(launch).launch(bound);
  };
  return {name, run, row_major(operands.output.shape.rank())};
}

// For a kernel whose two or three operands broadcast.
template <class Element>
Kernel broadcasting(std::string_view name, Element element, const Operands& operands,
                    const Target& target) {
  const Shape& shape = operands.output.shape;
  const std::vector<Tensor>& in = operands.inputs;
  const auto large = std::ranges::find(in, shape, &Tensor::shape);
  const Order order = large != in.end() ? order_of(*large) : row_major(shape.rank());
  element.walk = make_walk(
      shape, order,
      {placement_of(in[0], shape), placement_of(in[1], shape), placement_of(in.back(), shape)},
      false);
  Kernel kernel = with_operands(name, element, operands, target);
  kernel.order = order;
  return kernel;
}

Divisor elements_after(int axis, const Shape& shape) {
  return Divisor(sub_shape(shape, axis + 1, shape.rank()).elements());
}

}  // namespace

Kernel make_integer_kernel(const ArithmeticOp& op, Operands& operands, const Target& target) {
  return broadcasting("integer_map", IntegerMap{op.arithmetic}, operands, target);
}

Kernel make_kernel(const CompareOp& op, Operands& operands, const Target& target) {
  const Compare compare{.if_less = op.comparison != Comparison::equal,
                        .if_equal = op.comparison != Comparison::less};
  return broadcasting("compare", compare, operands, target);
}

Kernel make_kernel(const SelectOp& /*op*/, Operands& operands, const Target& target) {
  return broadcasting("where", Select{}, operands, target);
}

Kernel make_kernel(const GatherOp& op, Operands& operands, const Target& target) {
  const Tensor& table = operands.inputs[0];
  const Tensor& indices = operands.inputs[1];
  // A weight is narrowed once, at load.
  operands.require_row_major(0, is_constant(table) ? target.dtype : table.dtype());
  operands.require_row_major(1, indices.dtype());
  const Gather gather{.elements = operands.output.shape.elements(),
                      .entries = table.size(op.axis),
                      .count = Divisor(indices.elements()),
                      .inner = elements_after(op.axis, table.shape())};
  return with_operands("gather", gather, operands, target);
}

Kernel make_kernel(const CumulativeSumOp& op, Operands& operands, const Target& target) {
  const Shape& shape = operands.output.shape;
  require_dense(operands, 0, row_major(shape.rank()));
  const CumulativeSum sum{.lines = shape.elements() / shape[op.axis],
                          .length = shape[op.axis],
                          .inner = elements_after(op.axis, shape)};
  return with_operands("cumsum", sum, operands, target);
}

}  // namespace tenscope::detail::cuda
