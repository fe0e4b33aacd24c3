// Loops over operands that broadcast to the result.
#pragma once

#include "cpu/strided_loop.hpp"

namespace tenscope::detail::cpu {

/// The first input that has the result's shape, or else the last.
inline int leader_of(const Operands& operands) {
  const auto& inputs = operands.inputs;
  return static_cast<int>(
      std::ranges::find(inputs.begin(), inputs.end() - 1, operands.output().shape, &Tensor::shape) -
      inputs.begin());
}

inline Order order_of_result(const Operands& operands) {
  return order_of(operands.inputs[leader_of(operands)].expand(operands.output().shape));
}

/// Over the inputs and then the result.
template <size_t kInputs>
StridedLoop<kInputs + 1> broadcast_loop(const Operands& operands, const Order& order) {
  const Shape& shape = operands.output().shape;
  std::array<Shape, kInputs + 1> strides;
  for (size_t i = 0; i < kInputs; ++i) strides[i] = operands.inputs[i].expand(shape).strides();
  strides[kInputs] = dense_strides(shape, order);
  return {shape, order, strides};
}

/// The pieces of a row come in order.
template <class T>
const T* contiguous_piece(const T* row, int64_t step, Range piece, T* room) {
  if (step == 1) return row + piece.begin;
  if (step == 0 && piece.begin == 0) std::fill_n(room, piece.size(), *row);
  for (int64_t i = 0; step != 0 && i < piece.size(); ++i) room[i] = row[(piece.begin + i) * step];
  return room;
}

/// Applies `function` to one element of each input, of types `In`, at a time.
template <class... In, class Function>
Kernel each_element(const Operands& operands, Function function) {
  const Order order = order_of_result(operands);
  const auto run = [function,
                    loop = broadcast_loop<sizeof...(In)>(operands, order)](const Launch& launch) {
    loop.run(launch, kTaskElements, [&](const auto& at, int64_t count) {
      [&]<size_t... kInput>(std::index_sequence<kInput...>) {
        // Operands that are not contiguous are gathered, so that the one loop vectorises.
        constexpr int64_t kPiece = 256;
        std::tuple<std::array<In, kPiece>...> gathered;
        auto* out = launch.output<std::invoke_result_t<Function, In...>>() + at.back();
        for (int64_t first = 0; first < count; first += kPiece) {
          const int64_t size = std::min(kPiece, count - first);
          const std::tuple rows{
              contiguous_piece(launch.input<In>(kInput) + at[kInput], loop.column_strides()[kInput],
                               {first, first + size}, std::get<kInput>(gathered).data())...};
          const Function own = function;  // which the stores then cannot change
          for (int64_t i = 0; i < size; ++i) out[first + i] = own(std::get<kInput>(rows)[i]...);
        }
      }(std::index_sequence_for<In...>());
    });
  };
  return {run, order};
}

}  // namespace tenscope::detail::cpu
