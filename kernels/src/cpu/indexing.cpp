// Gather and cumsum: both see a row-major tensor as [outer, axis, inner].
#include <fmt/format.h>

#include <cstring>

#include "cpu/cpu_queue.hpp"
#include "cpu/element_types.hpp"
#include "cpu/shared_ops.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail::cpu {
namespace {

struct AroundAxis {
  AroundAxis(const Shape& shape, int axis)
      : outer(sub_shape(shape, 0, axis).elements()),
        size(shape[axis]),
        inner(sub_shape(shape, axis + 1, shape.rank()).elements()) {}
  int64_t outer;
  int64_t size;
  int64_t inner;
};

template <class Index>
void gather(const Launch& launch, const AroundAxis& table, int64_t count, int64_t row_bytes) {
  const auto* indices = launch.input<Index>(1);
  for (const int64_t index : std::span(indices, count)) {
    if (index >= -table.size && index < table.size) continue;
    throw InvalidInput(
        fmt::format("gather: index {} is outside a table of {} entries", index, table.size));
  }
  for_each_item(launch, table.outer * count, table.inner, [&](int64_t row) {
    const int64_t index = indices[row % count];
    const int64_t source = row / count * table.size + (index < 0 ? index + table.size : index);
    std::memcpy(static_cast<std::byte*>(launch.output) + row * row_bytes,
                launch.input<std::byte>(0) + source * row_bytes, row_bytes);
  });
}

// Floats are totalled in double, so that a long axis gathers no error. Integers wrap.
template <class T>
void accumulate(const Launch& launch, const AroundAxis& x) {
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;
  for_each_item(launch, x.outer * x.inner, x.size, [&](int64_t line) {
    int64_t at = line / x.inner * x.size * x.inner + line % x.inner;
    Total total = 0;
    for (int64_t i = 0; i < x.size; ++i, at += x.inner) {
      total += static_cast<Total>(launch.input<T>(0)[at]);
      static_cast<T*>(launch.output)[at] = static_cast<T>(total);
    }
  });
}

}  // namespace

Kernel make_kernel(const GatherOp& op, Operands& operands) {
  for (size_t i = 0; i < 2; ++i) operands.require_row_major(i, operands.inputs[i].dtype());
  const AroundAxis table(operands.inputs[0].shape(), op.axis);
  const auto run = [table, count = operands.inputs[1].elements(),
                    row_bytes = table.inner * size_in_bytes(operands.output.dtype),
                    function = operands.inputs[1].dtype() == DType::i32 ? gather<int32_t>
                                                                        : gather<int64_t>](
                       const Launch& launch) { function(launch, table, count, row_bytes); };
  return {"gather", run, row_major(operands.output.shape.rank())};
}

Kernel make_kernel(const CumulativeSumOp& op, Operands& operands) {
  const auto [dtype, shape] = operands.output;
  operands.require_row_major(0, dtype);
  const auto function = with_number_of(dtype, []<class T>(T) { return &accumulate<T>; });
  const auto run = [function, x = AroundAxis(shape, op.axis)](const Launch& launch) {
    function(launch, x);
  };
  return {.name = "scalar", .run = run, .order = row_major(shape.rank()), .may_overwrite = 0};
}

}  // namespace tenscope::detail::cpu
