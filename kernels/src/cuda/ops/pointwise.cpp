// Copies, padding, scatter, activations, arithmetic and batch norm. They read any strides and
// floating type.
#include <numeric>

#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/binding.hpp"
#include "tenscope/detail/ops/indexing.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/ops/normalization.hpp"

namespace tenscope::detail::cuda {
namespace {

// Copies a tensor into part of a dense result.
class Copier {
 public:
  Copier(const Tensor& source, const TensorType& result, const Order& order, int64_t offset = 0)
      : from_(source.dtype()),
        to_(result.dtype),
        offset_bytes_(offset * size_in_bytes(to_)),
        walk_(make_walk(
            source.shape(), order,
            {{dense_strides(result.shape, order), offset}, placement_of(source, source.shape())},
            widest_lanes(result, {&source, 1}))) {}

  void operator()(const Launch& launch, const void* source) const {
    if (walk_.items == 0) return;
    const Destination out{advanced(launch.outputs[0], offset_bytes_), to_};
    if (floating()) {
      stream_of(launch).launch(Map{.walk = walk_, .out = out, .a = {source, from_}});
    } else {
      stream_of(launch).launch(Convert{walk_, out, {source, from_}});
    }
  }

 private:
  bool floating() const { return is_floating(from_) && is_floating(to_); }

  DType from_;
  DType to_;
  int64_t offset_bytes_;
  Walk walk_;
};

// The result is laid out as the first operand that is as large as it.
Kernel make_map(Map map, const Operands& operands) {
  const Shape& shape = operands.output().shape;
  const Tensor& a = operands.inputs.front();
  const Tensor& b = operands.inputs.back();
  const bool follows_b = a.shape() != shape && b.shape() == shape;
  const Tensor& leader = follows_b ? b : a;
  const Order order = leader.shape() == shape ? order_of(leader) : row_major(shape.rank());
  map.walk = make_walk(
      shape, order, {{dense_strides(shape, order)}, placement_of(a, shape), placement_of(b, shape)},
      widest_lanes(operands.output(), operands.inputs));
  map.out.dtype = operands.output().dtype;
  map.a.dtype = a.dtype();
  map.b.dtype = b.dtype();
  const auto run = [map](const Launch& launch) {
    Map bound = map;
    bound.out.data = launch.outputs[0];
    bound.a.data = launch.inputs.front();
    bound.b.data = launch.inputs.back();
    stream_of(launch).launch(bound);
  };
  return {.run = run, .order = order, .may_overwrite = follows_b ? 1 : 0};
}

Kernel build_copy(const CopyOp& op, Operands& operands, const Target& /*target*/) {
  const Copier copy(operands.inputs[0], operands.output(), op.order);
  return {[copy](const Launch& launch) { copy(launch, launch.inputs[0]); }, op.order};
}

Kernel build_concat(const ConcatOp& op, Operands& operands, const Target& /*target*/) {
  const Order order = order_of(std::ranges::max(operands.inputs, {}, &Tensor::elements));
  const TensorType result = operands.output();
  std::vector<Copier> copies;
  int64_t offset = 0;
  for (const Tensor& part : operands.inputs) {
    copies.emplace_back(part, result, order, offset);
    offset += part.size(op.axis) * dense_strides(result.shape, order)[op.axis];
  }
  const auto run = [copies = std::move(copies)](const Launch& launch) {
    for (size_t part = 0; part < copies.size(); ++part) copies[part](launch, launch.inputs[part]);
  };
  return {run, order};
}

Kernel build_pad(const PadOp& op, Operands& operands, const Target& /*target*/) {
  const Order order = order_of(operands.inputs[0]);
  const TensorType result = operands.output();
  const Shape strides = dense_strides(result.shape, order);
  const Copier copy(
      operands.inputs[0], result, order,
      std::inner_product(op.before.begin(), op.before.end(), strides.begin(), int64_t{0}));
  const auto run = [copy, result, value = op.value](const Launch& launch) {
    stream_of(launch).launch(
        Fill{result.shape.elements(), value, {launch.outputs[0], result.dtype}});
    copy(launch, launch.inputs[0]);
  };
  return {run, order};
}

Kernel build_scatter(const ScatterOp& op, Operands& operands, const Target& /*target*/) {
  for (const size_t i : {1, 2}) require_dense(operands, i, row_major(operands.inputs[i].rank()));
  const Copier copy(operands.inputs[0], operands.output(), row_major(2));
  const Scatter scatter{.combines = op.combine.has_value(),
                        .arithmetic = op.combine.value_or(Arithmetic::add),
                        .count = operands.inputs[1].elements(),
                        .width = Divisor(operands.output().shape[1])};
  const auto run = [copy, update = with_operands(scatter, operands).run,
                    count = scatter.count](const Launch& launch) {
    if (launch.inputs[0] != launch.outputs[0]) copy(launch, launch.inputs[0]);
    if (count > 0) update(launch);
  };
  return {.run = run, .order = row_major(2), .may_overwrite = 0};
}

Kernel build_activation(const ActivationOp& op, Operands& operands, const Target& /*target*/) {
  return make_map({.activation = op.activation}, operands);
}

Kernel build_float_arithmetic(const ArithmeticOp& op, Operands& operands,
                              const Target& /*target*/) {
  return make_map({.takes_b = true, .arithmetic = op.arithmetic}, operands);
}

Kernel build_batch_norm(const BatchNormOp& op, Operands& operands, const Target& /*target*/) {
  const Shape& shape = operands.output().shape;
  Placement channel{shape};
  for (int axis = 0; axis < shape.rank(); ++axis) channel.strides[axis] = axis == 1 ? 1 : 0;
  for (size_t index = BatchNormOp::kWeight; index <= BatchNormOp::kVariance; ++index) {
    operands.require_row_major(index);
    channel.offset |= offset_of(operands.inputs[index]);  // as badly aligned as the worst
  }
  const Tensor& x = operands.inputs[BatchNormOp::kX];
  const Order order = order_of(x);
  const Walk walk =
      make_walk(shape, order, {{dense_strides(shape, order)}, placement_of(x, shape), channel},
                widest_lanes(operands.output(), operands.inputs));
  const auto run = [walk, epsilon = op.epsilon, from = x.dtype(),
                    to = operands.output().dtype](const Launch& launch) {
    stream_of(launch).launch(BatchNorm{.walk = walk,
                                       .epsilon = epsilon,
                                       .out = {launch.outputs[0], to},
                                       .x = {launch.inputs[BatchNormOp::kX], from},
                                       .weight = {launch.inputs[BatchNormOp::kWeight]},
                                       .bias = {launch.inputs[BatchNormOp::kBias]},
                                       .mean = {launch.inputs[BatchNormOp::kMean]},
                                       .variance = {launch.inputs[BatchNormOp::kVariance]}});
  };
  return {.run = run, .order = order, .may_overwrite = BatchNormOp::kX};
}

}  // namespace

void add_pointwise(Algorithms& table) {
  using enum Accepts;
  table.add<CopyOp>({"copy", build_copy, anything});
  table.add<ConcatOp>({"copy", build_concat, anything});
  table.add<PadOp>({"copy", build_pad, anything});
  table.add<ScatterOp>({"scatter", build_scatter, anything});
  table.add<ActivationOp>({"map", build_activation});
  table.add<ArithmeticOp>({"map", build_float_arithmetic, floats, is_mapped});
  table.add<BatchNormOp>({"batch_norm", build_batch_norm});
}

}  // namespace tenscope::detail::cuda
