// Integer arithmetic, comparisons, where, gather, cumsum, folds and topk.
#include "tenscope/detail/ops/indexing.hpp"
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/binding.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cuda {
namespace {

Divisor elements_after(int axis, const Shape& shape) {
  return Divisor(sub_shape(shape, axis + 1, shape.rank()).elements());
}

Kernel build_integer_arithmetic(const ArithmeticOp& op, Operands& operands,
                                const Target& /*target*/) {
  return broadcasting(IntegerMap{op.arithmetic}, operands);
}

Kernel build_compare(const CompareOp& op, Operands& operands, const Target& /*target*/) {
  const Compare compare{.if_less = op.relation != Relation::equal,
                        .if_equal = op.relation != Relation::less};
  Kernel kernel = broadcasting(compare, operands);
  const DType dtype = operands.inputs[0].dtype();
  kernel.precision = is_floating(dtype) ? Precision::fp32 : precision_of(dtype);
  return kernel;
}

Kernel build_where(const WhereOp& /*op*/, Operands& operands, const Target& /*target*/) {
  return broadcasting(Select{}, operands);
}

Kernel build_gather(const GatherOp& op, Operands& operands, const Target& /*target*/) {
  const Tensor& table = operands.inputs[0];
  const Tensor& indices = operands.inputs[1];
  // A weight is narrowed once, at load.
  operands.require_row_major(0, is_constant(table) ? operands.output().dtype : table.dtype());
  operands.require_row_major(1, indices.dtype());
  const Gather gather{.elements = operands.output().shape.elements(),
                      .entries = table.size(op.axis),
                      .count = Divisor(indices.elements()),
                      .inner = elements_after(op.axis, table.shape())};
  return with_operands(gather, operands);
}

Kernel build_cumsum(const CumulativeSumOp& op, Operands& operands, const Target& /*target*/) {
  const Shape& shape = operands.output().shape;
  require_dense(operands, 0, row_major(shape.rank()));
  const CumulativeSum sum{.lines = shape.elements() / shape[op.axis],
                          .length = shape[op.axis],
                          .inner = elements_after(op.axis, shape)};
  return with_operands(sum, operands);
}

Kernel build_fold(const FoldOp& op, Operands& operands, const Target& /*target*/) {
  const Order order = order_of(operands.inputs[0]);
  require_dense(operands, 0, order);
  const Tensor& x = operands.inputs[0];
  Kernel kernel =
      with_operands(FoldLine{op.fold, operands.output().shape.elements(), x.size(op.axis),
                             Divisor(dense_strides(x.shape(), order)[op.axis])},
                    operands);
  kernel.order = order;
  kernel.precision = is_floating(x.dtype()) ? Precision::fp32 : precision_of(x.dtype());
  return kernel;
}

Kernel build_topk(const OpWith<TopKOptions>& op, Operands& operands, const Target& /*target*/) {
  const int axis = op.options.axis;
  require_dense(operands, 0, row_major(operands.inputs[0].rank()));
  const Tensor& x = operands.inputs[0];
  const SelectBest select{.elements = x.elements(),
                          .k = operands.output().shape[axis],
                          .largest = op.options.largest,
                          .length = Divisor(x.size(axis)),
                          .inner = elements_after(axis, x.shape()),
                          .values = {.dtype = operands.output().dtype},
                          .in = {.dtype = x.dtype()}};
  const auto run = [select](const Launch& launch) {
    SelectBest bound = select;
    bound.values.data = launch.outputs[0];
    bound.indices = launch.output<int64_t>(1);
    bound.in.data = launch.inputs[0];
    stream_of(launch).launch(bound);
  };
  return {run, row_major(x.rank())};
}

}  // namespace

void add_indexing(Algorithms& table) {
  using enum Accepts;
  table.add<ArithmeticOp>({"integer_map", build_integer_arithmetic, numbers, on_integers});
  table.add<CompareOp>({"compare", build_compare, anything});
  table.add<WhereOp>({"where", build_where, anything});
  table.add<GatherOp>({"gather", build_gather, anything});
  table.add<CumulativeSumOp>({"cumsum", build_cumsum, numbers});
  table.add<FoldOp>({"fold", build_fold, numbers});
  table.add<OpWith<TopKOptions>>({"rank_by_counting", build_topk, numbers});
}

}  // namespace tenscope::detail::cuda
