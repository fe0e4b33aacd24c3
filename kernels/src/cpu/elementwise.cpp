// Activations and broadcasting arithmetic. Both keep the layout of their input.
#include "cpu/shared_ops.hpp"
#include "cpu/strided_loop.hpp"

namespace tenscope::detail::cpu {

Kernel make_kernel(const ActivationOp& op, Operands& operands, const RowKernels& rows) {
  const Order order = order_of(operands.inputs[0]);
  operands.require(0, order);
  const int64_t count = operands.output.shape.elements();
  const Split pieces(count, 16, divide_up(count, kTaskElements));
  const auto run = [=, &rows, activation = op.activation](const Launch& launch) {
    parallel_for(launch, pieces.parts(), [&](int64_t task, int /*worker*/) {
      const Range piece = pieces[task];
      rows.activate(activation, launch.input(0) + piece.begin,
                    row_at(static_cast<float*>(launch.output) + piece.begin, piece.size()));
    });
  };
  return {.name = rows.name, .run = run, .order = order, .may_overwrite = 0};
}

Kernel make_kernel(const ArithmeticOp& op, Operands& operands, const RowKernels& rows) {
  const Shape& shape = operands.output.shape;
  const int leader = operands.inputs[0].shape() == shape ? 0 : 1;
  const Order order = order_of(operands.inputs[leader].expand(shape));
  const auto make_loop = [&] {
    return StridedLoop<3>(
        shape, order,
        {operands.inputs[0].expand(shape).strides(), operands.inputs[1].expand(shape).strides(),
         dense_strides(shape, order)});
  };
  for (size_t i = 0; i < 2; ++i) {
    if (make_loop().column_strides()[i] <= 1) continue;
    // Rows must be contiguous or one repeated value. Axes that broadcast are not written out.
    Shape aligned = shape;
    const Shape& own = operands.inputs[i].shape();
    for (int axis = -shape.rank(); axis < 0; ++axis)
      aligned[axis] = axis < -own.rank() ? 1 : own[axis];
    operands.inputs[i] = operands.inputs[i].expand(aligned);
    operands.require(i, order);
  }
  const auto run = [loop = make_loop(), &rows, arithmetic = op.arithmetic](const Launch& launch) {
    const auto& steps = loop.column_strides();
    loop.run(launch, kTaskElements, [&](const auto& at, int64_t count) {
      rows.arithmetic(arithmetic, {launch.input(0) + at[0], steps[0] == 0},
                      {launch.input(1) + at[1], steps[1] == 0},
                      row_at(static_cast<float*>(launch.output) + at[2], count));
    });
  };
  return {.name = rows.name, .run = run, .order = order, .may_overwrite = leader};
}

}  // namespace tenscope::detail::cpu
