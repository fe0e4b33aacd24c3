// Ops that work element by element. All keep their input's layout.
#include <fmt/format.h>

#include "cpu/algorithms.hpp"
#include "cpu/each_element.hpp"
#include "cpu/element_types.hpp"
#include "cpu/simd/fused_op.hpp"
#include "integers.hpp"
#include "scalar_math.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/rewriter.hpp"

namespace tenscope::detail::cpu {
namespace {

Kernel build_integer_arithmetic(const ArithmeticOp& op, Operands& operands,
                                const Target& /*target*/) {
  return with_number_of(operands.output().dtype, [&, kind = op.arithmetic]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      if (kind == Arithmetic::add) {  // of offsets, mostly, and so worth a loop that vectorises
        return each_element<T, T>(
            operands, [](T a, T b) { return integer_arithmetic(Arithmetic::add, a, b); });
      }
      return each_element<T, T>(operands, [=](T a, T b) { return integer_arithmetic(kind, a, b); });
    }
    return Kernel{};  // floats have their own algorithm
  });
}

// Calls `function(x, out)` for pieces of rows.
template <class RowFunction>
Kernel each_row(Operands& operands, RowFunction function) {
  const Order order = order_of(operands.inputs[0]);
  if (broadcast_loop<1>(operands, order).column_strides()[0] != 1) operands.require(0, order);
  const auto run = [function, loop = broadcast_loop<1>(operands, order)](const Launch& launch) {
    loop.run(launch, kTaskElements, [&](const auto& at, int64_t count) {
      function(launch.input(0) + at[0], row_at(launch.output() + at[1], count));
    });
  };
  return {.run = run, .order = order, .may_overwrite = 0};
}

Kernel build_activation(const ActivationOp& op, Operands& operands, const Target& target) {
  return each_row(operands, std::bind_front(target.rows.activate, op.activation));
}

// ONNX's HardSigmoid with a slope of its own, in one pass over memory.
struct SlopedHardSigmoidOp final : FusedOp {
  float factor = 1;

  std::string_view kind() const override { return "hard_sigmoid"; }
  std::string attributes() const override { return fmt::format("{}", factor); }
};

Kernel build_sloped(const SlopedHardSigmoidOp& op, Operands& operands, const Target& target) {
  return each_row(
      operands, [factor = op.factor, &rows = target.rows](const float* x, std::span<float> out) {
        constexpr size_t kPiece = 1024;
        for (size_t first = 0; first < out.size(); first += kPiece) {
          const std::span<float> piece = out.subspan(first, std::min(kPiece, out.size() - first));
          rows.arithmetic(Arithmetic::multiply, {x + first}, {&factor, true}, piece);
          rows.activate(Activation::hard_sigmoid, piece.data(), piece);
        }
      });
}

Kernel build_function(const FunctionOp& op, Operands& operands, const Target& target) {
  return each_row(operands, std::bind_front(target.simd.shared.evaluate, op.function));
}

Kernel build_clamp(const ClampOp& op, Operands& operands, const Target& target) {
  return each_row(operands, std::bind_front(target.simd.shared.clamp, op.low, op.high));
}

Kernel build_rotary(const RotaryOp& /*op*/, Operands& operands, const Target& /*target*/) {
  const Shape shape = operands.output().shape;
  const int last = shape.rank() - 1;
  const Order order = with_axis_inside(order_of(operands.inputs[0]), last);
  std::array<Shape, 4> strides;
  for (size_t i = 0; i < 3; ++i) {
    Tensor& input = operands.inputs[i];
    if (input.expand(shape).strides()[last] != 1) {
      input = input.expand(broadcast_shape("rotary", input.shape(), {shape[last]}));
      operands.require_row_major(i);
    }
    strides[i] = input.expand(shape).strides();
  }
  strides[3] = dense_strides(shape, order);
  Shape rows = shape;
  rows[last] = 1;
  const auto run = [loop = StridedLoop<4>(rows, order, strides),
                    half = shape[last] / 2](const Launch& launch) {
    const auto& steps = loop.column_strides();
    loop.run(
        launch, kTaskElements,
        [&](auto at, int64_t count) {
          for (; count > 0; --count) {
            const float* x = launch.input(0) + at[0];
            const float* cos = launch.input(1) + at[1];
            const float* sin = launch.input(2) + at[2];
            float* __restrict out = launch.output() + at[3];
            for (int64_t i = 0; i < half; ++i) out[i] = x[i] * cos[i] - x[i + half] * sin[i];
            for (int64_t i = half; i < 2 * half; ++i) out[i] = x[i] * cos[i] + x[i - half] * sin[i];
            for (size_t t = 0; t < at.size(); ++t) at[t] += steps[t];
          }
        },
        2 * half);
  };
  return {run, order};
}

Kernel build_random(const RandomOp& op, Operands& /*operands*/, const Target& /*target*/) {
  return {[op](const Launch& launch) {
    for_each_item(launch, op.shape.elements(), 16, [&](int64_t i) {
      launch.output()[i] = noise(*launch.input<int64_t>(0), op.stream, i, op.normal);
    });
  }};
}

Kernel build_float_arithmetic(const ArithmeticOp& op, Operands& operands, const Target& target) {
  const RowKernels& rows = target.rows;
  const Shape& shape = operands.output().shape;
  const int leader = leader_of(operands);
  const Order order = order_of_result(operands);
  const auto make_loop = [&] { return broadcast_loop<2>(operands, order); };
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
      const RowOperand a{launch.input(0) + at[0], steps[0] == 0};
      const RowOperand b{launch.input(1) + at[1], steps[1] == 0};
      const bool squares = arithmetic == Arithmetic::power && b.repeated && *b.values == 2;
      rows.arithmetic(squares ? Arithmetic::multiply : arithmetic, a, squares ? a : b,
                      row_at(launch.output() + at[2], count));
    });
  };
  return {.run = run, .order = order, .may_overwrite = leader};
}

Kernel build_compare(const CompareOp& op, Operands& operands, const Target& /*target*/) {
  for (Tensor& input : operands.inputs) {
    if (is_floating(input.dtype())) input = input.to(DType::f32, operands.where);
  }
  const DType dtype = operands.inputs[0].dtype();
  Kernel kernel = with_number_of(dtype, [&]<class T>(T) {
    if (op.relation == Relation::less) return each_element<T, T>(operands, std::less<T>());
    if (op.relation == Relation::equal) return each_element<T, T>(operands, std::equal_to<T>());
    return each_element<T, T>(operands, std::less_equal<T>());
  });
  kernel.precision = precision_of(dtype);
  return kernel;
}

Kernel build_where(const WhereOp& /*op*/, Operands& operands, const Target& /*target*/) {
  operands.inputs[2] = operands.inputs[2].to(operands.output().dtype, operands.where);
  return with_bits_of(operands.output().dtype, [&]<class T>(T) {
    return each_element<uint8_t, T, T>(operands,
                                       [](uint8_t holds, T a, T b) { return holds != 0 ? a : b; });
  });
}

}  // namespace

RewriteRule make_slope_rule() {
  return [](Rewriter& graph, const GraphNode& node) -> Tensor {
    const auto gate = match<ActivationOp>(node);
    if (!gate || gate.op->activation != Activation::hard_sigmoid || graph.uses(node.inputs[0]) != 1)
      return {};
    const auto product = graph.producer<ArithmeticOp>(node.inputs[0]);
    if (!product || product.op->arithmetic != Arithmetic::multiply ||
        type_of(product.inputs[0]) != node.output()) {
      return {};
    }
    const std::optional<float> factor = scalar_of(product.inputs[1]);
    if (!factor) return {};
    const GraphNode scaling = graph.mapped_producer(node.inputs[0]);
    const auto op = std::make_shared<SlopedHardSigmoidOp>();
    op->factor = *factor;
    op->results = node.results;
    op->add_cost(scaling.cost());
    op->add_cost(node.cost());
    GraphNode fused = graph.mapped(node);
    fused.op = op;
    fused.inputs = {scaling.inputs[0]};
    fused.absorbed.push_back(scaling.origin);
    return graph.emit(std::move(fused));
  };
}

void add_elementwise(Algorithms& table, std::string_view rows) {
  using enum Accepts;
  table.add<ActivationOp>({rows, build_activation});
  table.add<FunctionOp>({"simd", build_function});
  table.add<SlopedHardSigmoidOp>({rows, build_sloped});
  table.add<ClampOp>({"simd", build_clamp});
  table.add<RotaryOp>({"rotary", build_rotary});
  table.add<RandomOp>({"scalar", build_random, numbers});
  table.add<ArithmeticOp>({rows, build_float_arithmetic, floats, on_floats});
  table.add<ArithmeticOp>({"scalar", build_integer_arithmetic, numbers, on_integers});
  table.add<CompareOp>({"scalar", build_compare, anything});
  table.add<WhereOp>({"scalar", build_where, anything});
}

}  // namespace tenscope::detail::cpu
