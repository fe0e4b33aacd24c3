// Grouped and transposed convolutions, summed directly. Groups are too narrow to repay a patch
// matrix and a product each.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/arguments.hpp"

namespace tenscope::detail::cuda {
namespace {

// The weight has its layout by now. `convolution` has its window, activation and direction.
Kernel sum_directly(DirectConvolution convolution, int64_t groups, Operands& operands) {
  const auto& [dtype, out] = operands.output();
  const std::vector<Tensor>& in = operands.inputs;
  const bool may_have_residual = in.size() > ProductOp::kResidual;
  require_dense(operands, ProductOp::kX, channels_last());
  operands.require_row_major(ProductOp::kBias, dtype);
  if (may_have_residual) operands.require(ProductOp::kResidual, channels_last(), dtype);
  convolution.channels = in[ProductOp::kX].size(1);
  convolution.depthwise = convolution.channels == groups && out[1] == groups;
  int lanes = convolution.window.suits_32_bits() ? widest_lanes(operands.output(), in) : 1;
  lanes = lanes_dividing(lanes, {convolution.depthwise ? groups : out[1] / groups});
  for (const Tensor& input : in) lanes = lanes_dividing(lanes, {offset_of(input)});
  convolution.lanes = lanes;
  convolution.packs = Divisor(out[1] / lanes);
  convolution.group_outputs = Divisor(out[1] / groups);
  convolution.group_channels = convolution.channels / groups;
  convolution.pixels = out[0] * out[2] * out[3];
  convolution.out.dtype = dtype;
  convolution.x.dtype = in[ProductOp::kX].dtype();
  const auto run = [convolution, may_have_residual](const Launch& launch) {
    DirectConvolution bound = convolution;
    bound.out.data = launch.outputs[0];
    bound.x.data = launch.inputs[ProductOp::kX];
    bound.weight = {launch.inputs[ProductOp::kWeight], bound.out.dtype};
    bound.bias = {launch.inputs[ProductOp::kBias], bound.out.dtype};
    if (may_have_residual) bound.residual = {launch.inputs[ProductOp::kResidual], bound.out.dtype};
    stream_of(launch).launch(bound);
  };
  Kernel kernel{.run = run, .order = channels_last()};
  if (may_have_residual) kernel.may_overwrite = ProductOp::kResidual;
  return kernel;
}

Kernel build_groups(const Conv2dOp& op, Operands& operands, const Target& /*target*/) {
  const Shape weight = operands.inputs[ProductOp::kWeight].shape();
  const Window window = make_window(operands.inputs[ProductOp::kX].shape(), operands.output().shape,
                                    {weight[2], weight[3]}, op.options);
  operands.require(ProductOp::kWeight, {2, 3, 1, 0}, operands.output().dtype);
  return sum_directly({.window = window, .activation = op.activation}, op.options.groups, operands);
}

Kernel build_transposed(const ConvTranspose2dOp& op, Operands& operands, const Target& /*target*/) {
  const ConvTranspose2dOptions& options = op.options;
  Tensor& weight = operands.inputs[ConvTranspose2dOp::kWeight];
  const Shape sizes = weight.shape();
  const Window window =
      make_window(operands.inputs[ConvTranspose2dOp::kX].shape(), operands.output().shape,
                  {sizes[2], sizes[3]}, {options.stride, options.padding, options.dilation});
  weight = weight.reshape({options.groups, -1, sizes[1], sizes[2], sizes[3]}, operands.where);
  operands.require(ConvTranspose2dOp::kWeight, {3, 4, 1, 0, 2}, operands.output().dtype);
  return sum_directly({.window = window, .transposed = true}, options.groups, operands);
}

}  // namespace

void add_direct_convolutions(Algorithms& table) {
  using enum Accepts;
  table.add<Conv2dOp>({"depthwise", build_groups, floats, is_depthwise});
  table.add<Conv2dOp>({"grouped", build_groups, floats, has_groups});
  table.add<ConvTranspose2dOp>({"transposed", build_transposed});
}

}  // namespace tenscope::detail::cuda
