// Convolutions as calls of cuDNN.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/arguments.hpp"

namespace tenscope::detail::cuda {
namespace {

std::array<int64_t, 4> sizes_of(const Shape& shape) {
  return {shape[0], shape[1], shape[2], shape[3]};
}

bool has_input(const Operands& operands, size_t index) {
  return index < operands.inputs.size() && operands.inputs[index].defined();
}

template <class Kind>
Convolution describe_convolution(const Kind& op, const Operands& operands, const Target& target) {
  const auto& [dtype, shape] = operands.output();
  const auto pair = [](Size2d size) { return std::array{size.height, size.width}; };
  Convolution convolution{.x = sizes_of(operands.inputs[ProductOp::kX].shape()),
                          .weight = sizes_of(operands.inputs[ProductOp::kWeight].shape()),
                          .y = sizes_of(shape),
                          .stride = pair(op.options.stride),
                          .padding = pair(op.options.padding),
                          .dilation = pair(op.options.dilation),
                          .transposed = !std::is_same_v<Kind, Conv2dOp>,
                          .dtype = dtype,
                          .allows_tf32 = target.product_precision(dtype) == Precision::tf32,
                          .has_bias = has_input(operands, ProductOp::kBias),
                          .has_residual = has_input(operands, ProductOp::kResidual)};
  for (const Tensor& input : operands.inputs) {
    // The others are copied, to aligned memory.
    if (!input.defined() || input.dtype() != dtype ||
        !is_dense(input, input.rank() == 4 ? channels_last() : row_major(input.rank()))) {
      continue;
    }
    convolution.alignment_bytes =
        alignment_of({convolution.alignment_bytes, offset_of(input) * size_in_bytes(dtype)});
  }
  return convolution;
}

Activation activation_of(const Conv2dOp& op) { return op.activation; }
Activation activation_of(const ConvTranspose2dOp& /*op*/) { return Activation::none; }

// With as much of the epilogue as cuDNN has a plan for. Our kernel can add a bias, but no residual.
template <class Kind>
std::optional<Convolution> plannable(const Kind& op, const Operands& operands,
                                     const Target& target) {
  if constexpr (std::is_same_v<Kind, ConvTranspose2dOp>) {
    // With more, no convolution leads back from the result to x.
    const auto& [stride, padding, extra, dilation, groups] = op.options;
    if (extra.height >= stride.height || extra.width >= stride.width) return std::nullopt;
  }
  Convolution convolution = describe_convolution(op, operands, target);
  convolution.relu = activation_of(op) == Activation::relu;
  if (!target.planner.plan(convolution).empty()) return convolution;
  if (convolution.has_residual) return std::nullopt;
  convolution.has_bias = convolution.relu = false;
  return target.planner.plan(convolution).empty() ? std::nullopt : std::optional(convolution);
}

template <class Kind>
bool cudnn_has_plan(const Kind& op, const Operands& operands, const Target& target) {
  return std::ranges::none_of(
             operands.inputs,
             [](const Tensor& it) { return it.defined() && it.elements() == 0; }) &&
         plannable(op, operands, target);
}

template <class Kind>
Kernel build_cudnn(const Kind& op, Operands& operands, const Target& target) {
  const Convolution convolution = plannable(op, operands, target).value();
  const DType dtype = convolution.dtype;
  operands.require(ProductOp::kX, channels_last(), dtype);
  operands.require(ProductOp::kWeight, channels_last(), dtype);
  operands.require_row_major(ProductOp::kBias, dtype);
  if (convolution.has_residual) operands.require(ProductOp::kResidual, channels_last(), dtype);

  const auto [images, channels, height, width] = convolution.y;
  Product left{.rows = images * height * width,
               .columns = channels,
               .out_dtype = dtype,
               .activation = convolution.relu ? Activation::none : activation_of(op)};
  if (has_input(operands, ProductOp::kBias) && !convolution.has_bias) {
    left.bias_offset = offset_of(operands.inputs[ProductOp::kBias]);
  }
  const std::shared_ptr<const LibraryPlan> plan = target.planner.plan(convolution).front();
  const auto run = [plan, convolution, finish = Epilogue(left)](const Launch& launch) {
    const void* const bias = launch.inputs[ProductOp::kBias];
    stream_of(launch).convolve(
        *plan,
        {.x = launch.inputs[ProductOp::kX],
         .weight = launch.inputs[ProductOp::kWeight],
         .y = launch.outputs[0],
         .workspace = launch.scratch,
         .bias = convolution.has_bias ? bias : nullptr,
         .residual = convolution.has_residual ? launch.inputs[ProductOp::kResidual] : nullptr});
    finish(stream_of(launch), launch.outputs[0], bias);
  };
  Kernel kernel{.run = run,
                .order = channels_last(),
                .scratch_bytes = plan->workspace_bytes(),
                .precision = target.product_precision(dtype)};
  if (convolution.has_residual) kernel.may_overwrite = ProductOp::kResidual;
  return kernel;
}

}  // namespace

void add_cudnn_candidates(Algorithms& table) {
  using enum Accepts;
  table.add<Conv2dOp>({"cudnn", build_cudnn, floats, cudnn_has_plan});
  table.add<ConvTranspose2dOp>({"cudnn", build_cudnn, floats, cudnn_has_plan});
}

}  // namespace tenscope::detail::cuda
