// Linear layers, convolutions and matmul.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/arguments.hpp"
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
  return {.rows = operands.output().shape.elements() / weight.size(0),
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
          .d = launch.outputs[0],
          .workspace = launch.scratch,
          .c = has_epilogue ? launch.inputs[ProductOp::kResidual] : nullptr,
          .bias = has_epilogue ? launch.inputs[ProductOp::kBias] : nullptr};
}

std::optional<int> residual_of(const Product& product) {
  return product.residual_offset ? std::optional<int>(ProductOp::kResidual) : std::nullopt;
}

Kernel multiply_directly(const Product& product, const Order& order, const Target& target) {
  const Multiplier multiply(product, target.planner);
  return {.run = [multiply](
                     const Launch& launch) { multiply(stream_of(launch), arguments_of(launch)); },
          .order = order,
          .scratch_bytes = multiply.workspace_bytes(),
          .may_overwrite = residual_of(product),
          .precision = target.product_precision(product.dtype)};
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
  return {.run = run,
          .order = channels_last(),
          .scratch_bytes = scratch.bytes,
          .may_overwrite = residual_of(product),
          .precision = target.product_precision(product.dtype)};
}

Window window_of(const Conv2dOp& op, const Operands& operands) {
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  return make_window(operands.inputs[ProductOp::kX].shape(), operands.output().shape,
                     {weight[2], weight[3]}, op.options);
}

// For few channels, as in a model's first layer. The images are read as they are.
Kernel build_gathered(const Conv2dOp& op, Operands& operands, const Target& target) {
  const DType dtype = operands.output().dtype;
  const Window window = window_of(op, operands);
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  weight = weight.flatten(1, operands.where);
  const int64_t padding = round_up(weight.size(1), kTensorCoreStep) - weight.size(1);
  if (padding > 0) {
    const Tensor zeros = filled_constant({weight.size(0), padding}, 0.0F);
    weight = concat({weight, zeros.to(weight.dtype(), operands.where)}, 1, operands.where);
  }
  const Product product = as_product(op, operands, channels_last(), dtype);
  const Tensor& x = operands.inputs[ProductOp::kX];
  GatherPatches gather{.window = window,
                       .packs = Divisor(product.depth / kWideLanes),
                       .channels = x.size(1),
                       .out = {.dtype = dtype},
                       .in = {.dtype = x.dtype()}};
  std::ranges::copy(x.strides(), gather.strides);
  return multiply_patches(product, target,
                          [gather](const Launch& launch, PatchRows rows, void* to) {
                            GatherPatches bound = gather;
                            bound.rows = rows;
                            bound.out.data = to;
                            bound.in.data = launch.inputs[ProductOp::kX];
                            stream_of(launch).launch(bound);
                          });
}

// Groups are too narrow to repay a patch matrix and a product each.
Kernel build_groups(const Conv2dOp& op, Operands& operands, const Target& /*target*/) {
  const Window window = window_of(op, operands);
  const DType dtype = operands.output().dtype;
  const std::vector<Tensor>& in = operands.inputs;
  const bool depthwise = op.is_depthwise(in[ProductOp::kWeight].shape());
  require_dense(operands, ProductOp::kX, channels_last());
  operands.require(ProductOp::kWeight, {2, 3, 1, 0}, dtype);
  operands.require_row_major(ProductOp::kBias, dtype);
  operands.require(ProductOp::kResidual, channels_last(), dtype);
  const Shape& out = operands.output().shape;
  const int64_t channels = in[ProductOp::kX].size(1);
  const int64_t groups = op.options.groups;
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
    bound.out = {launch.outputs[0], dtype};
    bound.x.data = launch.inputs[ProductOp::kX];
    bound.weight = {launch.inputs[ProductOp::kWeight], dtype};
    bound.bias = {launch.inputs[ProductOp::kBias], dtype};
    bound.residual = {launch.inputs[ProductOp::kResidual], dtype};
    stream_of(launch).launch(bound);
  };
  return {.run = run, .order = channels_last(), .may_overwrite = ProductOp::kResidual};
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

Kernel build_linear(const LinearOp& op, Operands& operands, const Target& target) {
  const DType dtype = operands.output().dtype;
  const Order order = row_major(operands.output().shape.rank());
  Product product = as_product(op, operands, order, dtype);
  product.x.row_stride = require_rows(operands, ProductOp::kX, dtype);
  product.x.offset = offset_of(operands.inputs[ProductOp::kX]);
  return multiply_directly(product, order, target);
}

// The product for channels-last images and weights.
Product as_channels_last_product(const Conv2dOp& op, Operands& operands) {
  const DType dtype = operands.output().dtype;
  operands.require(ProductOp::kX, channels_last(), dtype);
  operands.require(ProductOp::kWeight, channels_last(), dtype);
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  weight = weight.permute(channels_last()).flatten(1, operands.where);
  return as_product(op, operands, channels_last(), dtype);
}

Kernel build_pointwise(const Conv2dOp& op, Operands& operands, const Target& target) {
  Product product = as_channels_last_product(op, operands);
  product.x.offset = offset_of(operands.inputs[ProductOp::kX]);
  return multiply_directly(product, channels_last(), target);
}

Kernel build_im2col(const Conv2dOp& op, Operands& operands, const Target& target) {
  const Window window = window_of(op, operands);
  const Product product = as_channels_last_product(op, operands);
  const Divisor units(operands.inputs[ProductOp::kX].size(1) * size_in_bytes(product.dtype) /
                      CopyPatches::kUnitBytes);
  return multiply_patches(product, target, [=](const Launch& launch, PatchRows rows, void* to) {
    stream_of(launch).launch(CopyPatches{window, rows, units, to, launch.inputs[ProductOp::kX]});
  });
}

// Whether each pixel can be copied in whole, aligned units.
bool has_whole_units(const Conv2dOp& op, const Operands& operands, const Target& /*target*/) {
  const Tensor& x = operands.inputs[ProductOp::kX];
  return op.options.groups == 1 && x.size(1) % kTensorCoreStep == 0 &&
         offset_of(x) % kTensorCoreStep == 0;
}

// The patch matrix is written and read again. Gathering it also reads the images an element at a
// time, which is charged as a third pass.
template <int kPasses>
Work estimate_patches(const Conv2dOp& op, const Operands& operands, const Target& /*target*/) {
  const auto& [dtype, out] = operands.output();
  const auto macs = static_cast<double>(op.cost(operands.inputs, out).macs);
  const double elements = macs / static_cast<double>(out[1]);
  return {2 * macs, kPasses * elements * static_cast<double>(size_in_bytes(dtype))};
}

Kernel build_matmul(const MatmulOp& /*op*/, Operands& operands, const Target& target) {
  const DType dtype = operands.output().dtype;
  const Shape& shape = operands.output().shape;
  Tensor& b = operands.inputs[1];
  Product product{.batches = sub_shape(b.shape(), 0, b.rank() - 2).elements(),
                  .columns = b.size(-1),
                  .depth = b.size(-2),
                  .weight_is_transposed = b.strides()[-2] == 1 && b.strides()[-1] != 1,
                  .dtype = dtype,
                  .out_dtype = dtype};
  product.rows = shape.elements() / (product.batches * product.columns);
  product.out = {product.columns, product.rows * product.columns};
  if (product.weight_is_transposed) b = b.transpose(-1, -2);
  product.weight = require_matrices(operands, 1, product.batches, dtype);
  if (product.batches > 1) {
    product.x = require_matrices(operands, 0, product.batches, dtype);
  } else {
    product.x.row_stride = require_rows(operands, 0, dtype);
    product.x.offset = offset_of(operands.inputs[0]);
  }
  return multiply_directly(product, row_major(shape.rank()), target);
}

}  // namespace

void add_products(Algorithms& table) {
  using enum Accepts;
  table.add<LinearOp>({"cublaslt", build_linear});
  table.add<MatmulOp>({"cublaslt", build_matmul});
  table.add<Conv2dOp>({"cublaslt", build_pointwise, floats, is_one_product});
  table.add<Conv2dOp>(
      {"im2col_cublaslt", build_im2col, floats, has_whole_units, estimate_patches<2>});
  table.add<Conv2dOp>(
      {"gather_cublaslt", build_gathered, floats, has_one_group, estimate_patches<3>});
  table.add<Conv2dOp>({"depthwise", build_groups, floats, is_depthwise});
  table.add<Conv2dOp>({"grouped", build_groups, floats, has_groups});
}

}  // namespace tenscope::detail::cuda
