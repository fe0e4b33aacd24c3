// Ops that combine many elements: norms, softmax, reductions and pooling.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/binding.hpp"
#include "tenscope/detail/ops/normalization.hpp"
#include "tenscope/detail/ops/reduction.hpp"

namespace tenscope::detail::cuda {
namespace {

// Runs a kernel that reads the op's first operand and writes its result.
template <class Element>
auto first_to_result(const Element& kernel) {
  return [kernel](const Launch& launch) {
    Element bound = kernel;
    bound.out.data = launch.outputs[0];
    bound.in.data = launch.inputs[0];
    stream_of(launch).launch(bound);
  };
}

Reduce make_reduce(const Walk& kept, const Walk& reduced, int64_t parts) {
  return {.teams = make_teams(kept.items * parts, divide_up(reduced.items, parts)),
          .kept = kept,
          .reduced = reduced,
          .parts = Divisor(parts)};
}

Walk line(int64_t count, int64_t stride) { return make_walk({count}, {0}, {{{stride}}}); }

// Few long sums would leave most of the GPU idle, and lose digits. They are done in parts.
Kernel reduce_in_two_steps(const Reduce& whole, int64_t parts, const Order& order) {
  Reduce first = make_reduce(whole.kept, whole.reduced, parts);
  first.takes_max = whole.takes_max;
  first.in = whole.in;
  Reduce second = make_reduce(line(whole.kept.items, parts), line(parts, 1), 1);
  second.takes_max = whole.takes_max;
  second.count = whole.count;
  second.out = whole.out;
  const auto run = [first, second](const Launch& launch) {
    first_to_result(first)({launch.queue, launch.inputs, {&launch.scratch, 1}, nullptr});
    const void* const partial = launch.scratch;
    first_to_result(second)({launch.queue, {&partial, 1}, launch.outputs, nullptr});
  };
  return {run, order, first.teams.rows * size_in_bytes(DType::f32)};
}

template <class Kind>
Kernel build_layer_norm(const Kind& op, Operands& operands, const Target& /*target*/) {
  const int64_t stride = require_rows(operands, 0, operands.inputs[0].dtype());
  for (size_t i = 1; i < operands.inputs.size(); ++i) operands.require_row_major(i);
  const std::vector<Tensor>& in = operands.inputs;
  const int64_t length = in[0].size(-1);
  const int widest =
      in[0].dtype() == operands.output().dtype ? widest_lanes(operands.output(), in) : 1;
  const int lanes = lanes_dividing(
      widest, {length, stride, offset_of(in[0]), offset_of(in[1]), offset_of(in.back())});
  const LayerNorm norm{.teams = make_teams(in[0].elements() / length, length / lanes),
                       .lanes = lanes,
                       .length = length,
                       .in_stride = stride,
                       .epsilon = op.epsilon,
                       .out = {.dtype = operands.output().dtype},
                       .in = {.dtype = in[0].dtype()}};
  const auto run = [norm](const Launch& launch) {
    LayerNorm bound = norm;
    bound.weight = launch.input(1);
    if constexpr (std::is_same_v<Kind, LayerNormOp>) bound.bias = launch.input(2);
    first_to_result(bound)(launch);
  };
  return {.run = run, .order = row_major(in[0].rank()), .may_overwrite = 0};
}

Kernel build_group_norm(const GroupNormOp& op, Operands& operands, const Target& /*target*/) {
  const Shape& shape = operands.output().shape;
  const bool channels_inside = has_channels_inside(operands.inputs[0]);
  const Order order = channels_inside ? channels_last(shape.rank()) : row_major(shape.rank());
  require_dense(operands, 0, order);
  operands.require_row_major(1);
  operands.require_row_major(2);
  // As [batch, groups, channels of a group, pixels].
  const int64_t size = shape[1] / op.groups;
  const int64_t pixels = sub_shape(shape, 2, shape.rank()).elements();
  const Order split = channels_inside ? Order{0, 3, 1, 2} : row_major(4);
  const Placement dense{dense_strides({shape[0], op.groups, size, pixels}, split)};
  const Placement channel{{0, size, 1, 0}};
  const GroupNorm norm{
      .teams = make_teams(shape[0] * op.groups, size * pixels),
      .groups = make_walk({shape[0], op.groups, 1, 1}, split, {dense, dense, channel}),
      .members = make_walk({1, 1, size, pixels}, split, {dense, dense, channel}),
      .epsilon = op.epsilon};
  return {.run = with_operands(norm, operands).run, .order = order, .may_overwrite = 0};
}

template <class Kind>
Kernel build_softmax(const Kind& op, Operands& operands, const Target& /*target*/) {
  const Order order = with_axis_inside(order_of(operands.inputs[0]), op.axis);
  require_dense(operands, 0, order);
  const Tensor& x = operands.inputs[0];
  const int64_t length = x.size(op.axis);
  const int lanes =
      lanes_dividing(widest_lanes(operands.output(), operands.inputs), {length, offset_of(x)});
  const Softmax softmax{.teams = make_teams(x.elements() / length, length / lanes),
                        .lanes = lanes,
                        .length = length,
                        .stride = length,
                        .out = {.dtype = operands.output().dtype},
                        .in = {.dtype = x.dtype()},
                        .logarithm = std::is_same_v<Kind, LogSoftmaxOp>};
  return {.run = first_to_result(softmax), .order = order, .may_overwrite = 0};
}

int64_t count_parts(const Operands& operands) {
  constexpr int64_t kElementsPerPart = 4096;
  return operands.inputs[0].elements() / operands.output().shape.elements() / kElementsPerPart;
}

template <bool kSeveral>
bool has_parts(const ReduceOp& /*op*/, const Operands& operands, const Target& /*target*/) {
  return (count_parts(operands) > 1) == kSeveral;
}

Kernel build_reduce(const ReduceOp& op, Operands& operands, const Target& /*target*/) {
  const Tensor& x = operands.inputs[0];
  const Order order = order_of(x);
  Shape folded = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!op.reduces(axis)) folded[axis] = 1;
  }
  const int64_t parts = count_parts(operands);
  const Walk reduced = make_walk(folded, order, {{x.strides()}});
  // A thread takes neighbouring results together, such as the channels of an average pool.
  int lanes = parts > 1 ? 1 : widest_lanes(operands.output(), operands.inputs);
  for (const Walk::Axis& axis : reduced.axes) lanes = lanes_dividing(lanes, {axis.strides.of[0]});
  Reduce reduce = make_reduce(
      make_walk(operands.output().shape, order, {{x.strides(), offset_of(x)}}, lanes), reduced, 1);
  reduce.takes_max = op.reduction == Reduction::max;
  if (op.reduction == Reduction::mean) reduce.count = static_cast<float>(folded.elements());
  reduce.out.dtype = operands.output().dtype;
  reduce.in.dtype = x.dtype();
  if (parts > 1) return reduce_in_two_steps(reduce, parts, order);
  return {first_to_result(reduce), order};
}

Kernel build_pool(const Pool2dOp& op, Operands& operands, const Target& /*target*/) {
  require_dense(operands, 0, channels_last());
  const Tensor& x = operands.inputs[0];
  const Shape& out = operands.output().shape;
  const int lanes =
      lanes_dividing(widest_lanes(operands.output(), operands.inputs), {out[1], offset_of(x)});
  const Pool pool{.window = make_window(x.shape(), out, op.window, {op.stride, op.padding}),
                  .takes_max = op.reduction == Reduction::max,
                  .lanes = lanes,
                  .packs = Divisor(out[1] / lanes),
                  .pixels = out[0] * out[2] * out[3],
                  .out = {.dtype = operands.output().dtype},
                  .in = {.dtype = x.dtype()}};
  return {first_to_result(pool), channels_last()};
}

}  // namespace

void add_reductions(Algorithms& table) {
  using enum Accepts;
  table.add<LayerNormOp>({"layer_norm", build_layer_norm});
  table.add<RmsNormOp>({"rms_norm", build_layer_norm});
  table.add<GroupNormOp>({"group_norm", build_group_norm});
  table.add<LogSoftmaxOp>({"softmax", build_softmax});
  table.add<SoftmaxOp>({"softmax", build_softmax});
  table.add<ReduceOp>({"reduce", build_reduce, floats, has_parts<false>});
  table.add<ReduceOp>({"reduce_in_parts", build_reduce, floats, has_parts<true>});
  table.add<Pool2dOp>({"pool", build_pool});
}

}  // namespace tenscope::detail::cuda
