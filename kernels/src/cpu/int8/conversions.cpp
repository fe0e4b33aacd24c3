// Into 8-bit values and out of them, and their sum.
#include <cmath>

#include "cpu/algorithms.hpp"
#include "cpu/each_element.hpp"

namespace tenscope::detail::cpu {
namespace {

// A kernel that calls `body(launch, piece)` for pieces of tensors that are all dense in one order.
template <class Body>
Kernel in_pieces(Operands& operands, size_t tensors, Body body) {
  const Order order = order_of(operands.inputs[0]);
  for (size_t i = 0; i < tensors; ++i) operands.require(i, order, operands.inputs[i].dtype());
  const int64_t count = operands.output().shape.elements();
  const Split pieces(count, 64, divide_up(count, kTaskElements));
  const auto run = [=](const Launch& launch) {
    parallel_for(launch, pieces.parts(), [&](int64_t task, int) { body(launch, pieces[task]); });
  };
  // The arithmetic is in float, whatever the types in memory.
  return {.run = run, .order = order, .precision = Precision::fp32};
}

template <class T>
std::span<T> piece_of(T* values, Range piece) {
  return {values + piece.begin, values + piece.end};
}

Quantization given_quantization(const Launch& launch) {
  return {*launch.input(1), *launch.input<uint8_t>(2)};
}

template <class Kind>
bool is_per_tensor(const Kind& /*op*/, const Operands& operands, const Target& /*target*/) {
  const std::vector<Tensor>& inputs = operands.inputs;
  return inputs[1].elements() * inputs[2].elements() == 1 && inputs[2].dtype() == DType::u8;
}

Kernel build_quantize(const QuantizeOp& /*op*/, Operands& operands, const Target& target) {
  return in_pieces(operands, 1, [&int8 = target.int8](const Launch& launch, Range piece) {
    int8.quantize(launch.input(0) + piece.begin, given_quantization(launch),
                  piece_of(launch.output<uint8_t>(), piece));
  });
}

Kernel build_quantize_each(const QuantizeOp& /*op*/, Operands& operands, const Target& /*target*/) {
  Kernel kernel =
      each_element<float, float, uint8_t>(operands, [](float x, float scale, uint8_t zero) {
        const float value = std::nearbyint(x / scale) + static_cast<float>(zero);
        return static_cast<uint8_t>(value > 0 ? std::min(value, 255.0F) : 0);
      });
  kernel.precision = Precision::fp32;
  return kernel;
}

Kernel build_dequantize(const DequantizeOp& /*op*/, Operands& operands, const Target& target) {
  return in_pieces(operands, 1, [&int8 = target.int8](const Launch& launch, Range piece) {
    int8.dequantize(launch.input<uint8_t>(0) + piece.begin, given_quantization(launch),
                    piece_of(launch.output(), piece));
  });
}

template <class T>
Kernel dequantize_each(const Operands& operands) {
  return each_element<T, float, T>(operands, [](T x, float scale, T zero) {
    return static_cast<float>(int64_t{x} - zero) * scale;
  });
}

Kernel build_dequantize_each(const DequantizeOp& /*op*/, Operands& operands,
                             const Target& /*target*/) {
  const DType dtype = operands.inputs[0].dtype();
  if (dtype == DType::i32) return dequantize_each<int32_t>(operands);
  return dtype == DType::u8 ? dequantize_each<uint8_t>(operands)
                            : dequantize_each<int8_t>(operands);
}

Kernel build_flip_sign(const FlipSignOp& /*op*/, Operands& operands, const Target& target) {
  Kernel kernel = in_pieces(operands, 1, [&int8 = target.int8](const Launch& launch, Range piece) {
    int8.convert(Conversion::flip, piece_of(launch.input<uint8_t>(0), piece),
                 launch.output<uint8_t>() + piece.begin);
  });
  kernel.precision = Precision::int8;
  return kernel;
}

Kernel build_int8_add(const Int8AddOp& op, Operands& operands, const Target& target) {
  Kernel kernel =
      in_pieces(operands, 2, [op, &int8 = target.int8](const Launch& launch, Range piece) {
        int8.add(op, launch.input<uint8_t>(0) + piece.begin, launch.input<uint8_t>(1) + piece.begin,
                 piece_of(launch.output<uint8_t>(), piece));
      });
  kernel.may_overwrite = 0;
  return kernel;
}

Kernel quantize_by_rows(Operands& operands, const Int8Kernels& int8) {
  operands.require_row_major(0);
  const Shape& shape = operands.output().shape;
  const int64_t size = shape[-1];
  const Split rows(shape.elements() / size, 1, divide_up(shape.elements(), kTaskElements));
  const auto run = [=, &int8](const Launch& launch) {
    parallel_for(launch, rows.parts(), [&](int64_t task, int /*worker*/) {
      const int64_t first = rows[task].begin;
      int8.quantize_rows({rows[task].size(), size, launch.input(0) + first * size, size,
                          launch.output<uint8_t>() + first * size, size, launch.output(1) + first,
                          launch.output<uint8_t>(2) + first});
    });
  };
  return {.run = run, .order = row_major(shape.rank()), .precision = Precision::fp32};
}

Kernel build_dynamic_quantize(const DynamicQuantizeOp& op, Operands& operands,
                              const Target& target) {
  const Int8Kernels& int8 = target.int8;
  if (op.per_row) return quantize_by_rows(operands, int8);
  const Order order = order_of(operands.inputs[0]);
  operands.require(0, order);
  const int64_t count = operands.output().shape.elements();
  const Split pieces(std::max<int64_t>(count, 1), 64, divide_up(count, kTaskElements));
  const int64_t parts = count > 0 ? pieces.parts() : 0;
  ScratchLayout scratch;
  const auto ranges = scratch.add<ValueRange>(pieces.parts());
  const auto run = [=, &int8](const Launch& launch) {
    const auto for_each_piece = [&](auto body) {
      if (parts > 0)
        parallel_for(launch, parts, [&](int64_t task, int) { body(task, pieces[task]); });
    };
    for_each_piece([&](int64_t task, Range piece) {
      ranges.in(launch)[task] = int8.range(piece_of(launch.input(0), piece));
    });
    ValueRange all;
    for (const ValueRange& range : std::span(ranges.in(launch), parts)) {
      // `std::min` keeps a NaN in its first argument.
      all = std::isnan(range.low)
                ? range
                : ValueRange{std::min(all.low, range.low), std::max(all.high, range.high)};
    }
    const Quantization found = quantization_for(all);
    *launch.output(1) = found.scale;
    *launch.output<uint8_t>(2) = static_cast<uint8_t>(found.zero_point);
    for_each_piece([&](int64_t /*task*/, Range piece) {
      int8.quantize(launch.input(0) + piece.begin, found,
                    piece_of(launch.output<uint8_t>(), piece));
    });
  };
  return {
      .run = run, .order = order, .scratch_bytes = scratch.bytes(), .precision = Precision::fp32};
}

}  // namespace

void add_int8_conversions(Algorithms& table) {
  using enum Accepts;
  table.add<QuantizeOp>({"simd", build_quantize, numbers, is_per_tensor});
  table.add<QuantizeOp>({"scalar", build_quantize_each, numbers});
  table.add<DequantizeOp>({"simd", build_dequantize, numbers, is_per_tensor});
  table.add<DequantizeOp>({"scalar", build_dequantize_each, numbers});
  table.add<DynamicQuantizeOp>({"simd", build_dynamic_quantize});
  table.add<FlipSignOp>({"simd", build_flip_sign, numbers});
  table.add<Int8AddOp>({"simd", build_int8_add, numbers});
}

}  // namespace tenscope::detail::cpu
