// Kernels of the general form that have a source in `in` for each operand.
#pragma once

#include "cuda/cuda_queue.hpp"
#include "cuda/ops/arguments.hpp"

namespace tenscope::detail::cuda {

template <class Element>
Kernel with_operands(Element element, const Operands& operands) {
  element.out.dtype = operands.output().dtype;
  for (size_t i = 0; i < std::size(element.in); ++i)
    element.in[i].dtype = operands.inputs[i].dtype();
  const auto run = [element](const Launch& launch) {
    Element bound = element;
    bound.out.data = launch.outputs[0];
    for (size_t i = 0; i < std::size(bound.in); ++i) bound.in[i].data = launch.inputs[i];
    stream_of(launch).launch(bound);
  };
  return {run, row_major(operands.output().shape.rank())};
}

/// For one that walks over the result in `order`, with these tensors.
template <class Element>
Kernel walking(Element element, const Operands& operands, const Order& order,
               std::initializer_list<Placement> tensors) {
  element.walk = make_walk(operands.output().shape, order, tensors);
  Kernel kernel = with_operands(element, operands);
  kernel.order = order;
  return kernel;
}

/// For one whose operands, up to three, broadcast.
template <class Element>
Kernel broadcasting(Element element, const Operands& operands, std::optional<Order> order = {}) {
  const Shape& shape = operands.output().shape;
  const std::vector<Tensor>& in = operands.inputs;
  const auto large = std::ranges::find(in, shape, &Tensor::shape);
  if (!order) order = large != in.end() ? order_of(*large) : row_major(shape.rank());
  return walking(element, operands, *order,
                 {placement_of(in[0], shape), placement_of(in[in.size() / 2], shape),
                  placement_of(in.back(), shape)});
}

}  // namespace tenscope::detail::cuda
