// Linear layers, convolutions and matmul.
#include "cuda/ops/arguments.hpp"
#include "cuda/ops/ops.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cuda {
namespace {

// Bounds a convolution's scratch whatever the batch, and still gives a large GPU enough to do.
constexpr int64_t kMostPatchBytes = int64_t{64} << 20;

// The product for a weight that is [columns, depth] by now. x is left to the caller.
Product as_product(const ProductOp& op, Operands& operands, const Order& order, DType dtype) {
  operands.require_row_major(ProductOp::kWeight, dtype);
  operands.require_row_major(ProductOp::kBias, dtype);
  operands.require(ProductOp::kResidual, order, dtype);
  const auto offset_if_given = [&](size_t index) {
    const Tensor& input = operands.inputs[index];
    return input.defined() ? std::optional(offset_of(input)) : std::nullopt;
  };
  const Tensor& weight = operands.inputs[ProductOp::kWeight];
  return {.rows = operands.output.shape.elements() / weight.size(0),
          .columns = weight.size(0),
          .depth = weight.size(1),
          .x = {weight.size(1)},
          .weight = {weight.size(1), 0, offset_of(weight)},
          .out = {weight.size(0)},
          .dtype = dtype,
          .out_dtype = dtype,
          .bias_offset = offset_if_given(ProductOp::kBias),
          .residual_offset = offset_if_given(ProductOp::kResidual),
          .activation = op.activation};
}

GemmArguments arguments_of(const Launch& launch) {
  const bool has_epilogue = launch.inputs.size() > ProductOp::kResidual;
  return {.a = launch.inputs[ProductOp::kWeight],
          .b = launch.inputs[ProductOp::kX],
          .d = launch.output,
          .workspace = launch.scratch,
          .c = has_epilogue ? launch.inputs[ProductOp::kResidual] : nullptr,
          .bias = has_epilogue ? launch.inputs[ProductOp::kBias] : nullptr};
}

std::optional<int> residual_of(const Product& product) {
  return product.residual_offset ? std::optional<int>(ProductOp::kResidual) : std::nullopt;
}

Kernel multiply_directly(const Product& product, const Order& order, const Target& target) {
  const Multiplier multiply(product, target.planner);
  return {.name = "cublaslt",
          .run = [multiply](
                     const Launch& launch) { multiply(stream_of(launch), arguments_of(launch)); },
          .order = order,
          .scratch_bytes = multiply.workspace_bytes(),
          .may_overwrite = residual_of(product)};
}

// Writes the patch matrix to scratch a tile of rows at a time, and multiplies each tile.
// `write_tile(launch, rows, to)` hands in the kernel that writes one.
template <class WriteTile>
Kernel multiply_patches(const Product& product, const Target& target, WriteTile write_tile) {
  const int64_t size = size_in_bytes(product.dtype);
  const int64_t rows = product.rows;
  const int64_t tiles = divide_up(rows, divide_up(kMostPatchBytes, product.depth * size));
  // Whole multiples of 256 rows keep every tile of the result aligned.
  const int64_t tile_rows = std::min(rows, round_up(divide_up(rows, tiles), kAlignmentBytes));
  Product tile = product;
  tile.rows = tile_rows;
  const Multiplier full(tile, target.planner);
  tile.rows = (rows - 1) % tile_rows + 1;
  const Multiplier last(tile, target.planner);

  Scratch scratch{std::max(full.workspace_bytes(), last.workspace_bytes())};
  const int64_t patches_at = scratch.add(tile_rows * product.depth * size);
  const int64_t row_bytes = product.columns * size;
  const auto run = [=](const Launch& launch) {
    void* patches = advanced(launch.scratch, patches_at);
    for (int64_t first = 0; first < rows; first += tile_rows) {
      const int64_t count = std::min(tile_rows, rows - first);
      write_tile(launch, PatchRows{first, count}, patches);
      GemmArguments arguments = arguments_of(launch);
      arguments.b = patches;
      arguments.c = advanced(arguments.c, first * row_bytes);
      arguments.d = advanced(arguments.d, first * row_bytes);
      (count == tile_rows ? full : last)(stream_of(launch), arguments);
    }
  };
  return {.name = "im2col_cublaslt",
          .run = run,
          .order = channels_last(),
          .scratch_bytes = scratch.bytes,
          .may_overwrite = residual_of(product)};
}

// For few channels, as in a model's first layer. The images are read as they are.
Kernel convolve_gathered(const Conv2dOp& op, Operands& operands, const Window& window,
                         const Target& target) {
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  weight = weight.flatten(1, operands.where);
  const int64_t padding = round_up(weight.size(1), kTensorCoreStep) - weight.size(1);
  if (padding > 0) {
    const Tensor zeros = filled_constant({weight.size(0), padding}, 0.0F);
    weight = concat({weight, zeros.to(weight.dtype(), operands.where)}, 1, operands.where);
  }
  const Product product = as_product(op, operands, channels_last(), target.dtype);
  const Tensor& x = operands.inputs[ProductOp::kX];
  GatherPatches gather{.window = window,
                       .packs = Divisor(product.depth / kWideLanes),
                       .channels = x.size(1),
                       .out = {.dtype = target.dtype},
                       .in = {.dtype = x.dtype()}};
  std::ranges::copy(x.strides(), gather.strides);
  Kernel kernel =
      multiply_patches(product, target, [gather](const Launch& launch, PatchRows rows, void* to) {
        GatherPatches bound = gather;
        bound.rows = rows;
        bound.out.data = to;
        bound.in.data = launch.inputs[ProductOp::kX];
        stream_of(launch).launch(bound);
      });
  kernel.name = "gather_cublaslt";
  return kernel;
}

// Groups are too narrow to repay a patch matrix and a product each.
Kernel convolve_groups(const Conv2dOp& op, Operands& operands, const Window& window, DType dtype) {
  const std::vector<Tensor>& in = operands.inputs;
  require_dense(operands, ProductOp::kX, channels_last());
  operands.require(ProductOp::kWeight, {2, 3, 1, 0}, dtype);
  operands.require_row_major(ProductOp::kBias, dtype);
  operands.require(ProductOp::kResidual, channels_last(), dtype);
  const Shape& out = operands.output.shape;
  const int64_t channels = in[ProductOp::kX].size(1);
  const int64_t groups = op.options.groups;
  const bool depthwise = channels == groups && out[1] == groups;
  const int lanes = lanes_for({depthwise ? groups : out[1] / groups, offset_of(in[0]),
                               offset_of(in[1]), offset_of(in[2]), offset_of(in[3])});
  const GroupedConvolution convolution{.window = window,
                                       .activation = op.activation,
                                       .depthwise = depthwise,
                                       .lanes = lanes,
                                       .packs = Divisor(out[1] / lanes),
                                       .group_outputs = Divisor(out[1] / groups),
                                       .channels = channels,
                                       .group_channels = channels / groups,
                                       .pixels = out[0] * out[2] * out[3],
                                       .x = {.dtype = in[ProductOp::kX].dtype()}};
  const auto run = [convolution, dtype](const Launch& launch) {
    GroupedConvolution bound = convolution;
    bound.out = {launch.output, dtype};
    bound.x.data = launch.inputs[ProductOp::kX];
    bound.weight = {launch.inputs[ProductOp::kWeight], dtype};
    bound.bias = {launch.inputs[ProductOp::kBias], dtype};
    bound.residual = {launch.inputs[ProductOp::kResidual], dtype};
    stream_of(launch).launch(bound);
  };
  return {.name = depthwise ? "depthwise" : "grouped",
          .run = run,
          .order = channels_last(),
          .may_overwrite = ProductOp::kResidual};
}

// The operand as one matrix for each batch, which may be the same one.
Matrices require_matrices(Operands& operands, size_t index, int64_t batches, DType dtype) {
  const Tensor& x = operands.inputs[index];
  const Shape shape = {batches, x.size(-2), x.size(-1)};
  const std::optional<Shape> strides = reshaped_strides(x, shape);
  if (x.dtype() == dtype && strides && (*strides)[2] == 1 && (*strides)[1] >= shape[2]) {
    return {(*strides)[1], (*strides)[0], offset_of(x)};
  }
  operands.require_row_major(index, dtype);
  return {shape[2], shape[1] * shape[2], offset_of(x)};
}

}  // namespace

Kernel make_kernel(const LinearOp& op, Operands& operands, const Target& target) {
  const Order order = row_major(operands.output.shape.rank());
  Product product = as_product(op, operands, order, target.dtype);
  product.x.row_stride = require_rows(operands, ProductOp::kX, target.dtype);
  product.x.offset = offset_of(operands.inputs[ProductOp::kX]);
  return multiply_directly(product, order, target);
}

Kernel make_kernel(const Conv2dOp& op, Operands& operands, const Target& target) {
  const Tensor& x = operands.inputs[ProductOp::kX];
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  const Size2d size{weight.size(2), weight.size(3)};
  const Window window = make_window(x.shape(), operands.output.shape, size, op.options);
  if (op.options.groups != 1) return convolve_groups(op, operands, window, target.dtype);
  const bool pointwise = size == 1 && op.options.stride == 1 && op.options.padding == 0;
  if (!pointwise && (x.size(1) % kTensorCoreStep != 0 || offset_of(x) % kTensorCoreStep != 0)) {
    return convolve_gathered(op, operands, window, target);
  }

  operands.require(ProductOp::kX, channels_last(), target.dtype);
  operands.require(ProductOp::kWeight, channels_last(), target.dtype);
  weight = weight.permute(channels_last()).flatten(1, operands.where);
  Product product = as_product(op, operands, channels_last(), target.dtype);
  if (pointwise) {
    product.x.offset = offset_of(x);
    return multiply_directly(product, channels_last(), target);
  }
  const Divisor units(x.size(1) * size_in_bytes(target.dtype) / CopyPatches::kUnitBytes);
  return multiply_patches(product, target, [=](const Launch& launch, PatchRows rows, void* to) {
    stream_of(launch).launch(CopyPatches{window, rows, units, to, launch.inputs[ProductOp::kX]});
  });
}

Kernel make_kernel(const MatmulOp& /*op*/, Operands& operands, const Target& target) {
  const Shape& shape = operands.output.shape;
  Tensor& b = operands.inputs[1];
  Product product{.batches = sub_shape(b.shape(), 0, b.rank() - 2).elements(),
                  .columns = b.size(-1),
                  .depth = b.size(-2),
                  .weight_is_transposed = b.strides()[-2] == 1 && b.strides()[-1] != 1,
                  .dtype = target.dtype,
                  .out_dtype = target.dtype};
  product.rows = shape.elements() / (product.batches * product.columns);
  product.out = {product.columns, product.rows * product.columns};
  if (product.weight_is_transposed) b = b.transpose(-1, -2);
  product.weight = require_matrices(operands, 1, product.batches, target.dtype);
  if (product.batches > 1) {
    product.x = require_matrices(operands, 0, product.batches, target.dtype);
  } else {
    product.x.row_stride = require_rows(operands, 0, target.dtype);
    product.x.offset = offset_of(operands.inputs[0]);
  }
  return multiply_directly(product, row_major(shape.rank()), target);
}

}  // namespace tenscope::detail::cuda
