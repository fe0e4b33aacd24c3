// Linear layers, matmul and convolutions as calls of cuBLASLt.
#include "cuda/ops/algorithms.hpp"
#include "cuda/ops/arguments.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cuda {
namespace {

// Bounds a convolution's scratch whatever the batch, and still gives a large GPU enough to do.
constexpr int64_t kMostPatchBytes = int64_t{64} << 20;

// For a weight that is [columns, depth], as if all operands were dense.
Product dense_linear(const Operands& operands, DType dtype) {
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
          .residual_offset = offset_if_given(ProductOp::kResidual)};
}

// x is left to the caller.
Product as_product(const ProductOp& op, Operands& operands, const Order& order, DType dtype) {
  operands.require_row_major(ProductOp::kWeight, dtype);
  operands.require_row_major(ProductOp::kBias, dtype);
  operands.require(ProductOp::kResidual, order, dtype);
  Product product = dense_linear(operands, dtype);
  product.activation = op.activation;
  return product;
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

// A tile of patches, and the numbers of all rows, must suit 32-bit indices too.
int patch_lanes(const Window& window, const Product& product, const Operands& operands) {
  const int64_t most = std::max(product.rows, 2 * kAlignmentBytes * product.depth);
  return window.suits_32_bits() ? widest_lanes({product.dtype, {most}}, operands.inputs) : 1;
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
  const int lanes = patch_lanes(window, product, operands);
  GatherPatches gather{.window = window,
                       .lanes = lanes,
                       .packs = Divisor(product.depth / lanes),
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

template <bool kFusesGelu>
Kernel build_linear(const LinearOp& op, Operands& operands, const Target& target) {
  const DType dtype = operands.output().dtype;
  const Order order = row_major(operands.output().shape.rank());
  Product product = as_product(op, operands, order, dtype);
  product.x.row_stride = require_rows(operands, ProductOp::kX, dtype);
  product.x.offset = offset_of(operands.inputs[ProductOp::kX]);
  product.fuses_gelu = kFusesGelu;
  return multiply_directly(product, order, target);
}

// The tanh GELU differs from the exact one by under 5e-4, about the rounding of 16 bits. cuBLASLt
// has it only for operands that suit tensor cores.
bool can_fuse_gelu(const LinearOp& op, const Operands& operands, const Target& target) {
  const auto& [dtype, shape] = operands.output();
  const bool is_gelu = op.activation == Activation::gelu || op.activation == Activation::gelu_tanh;
  if (!is_gelu || size_in_bytes(dtype) != 2) return false;
  int64_t counts = shape[-1] | operands.inputs[ProductOp::kX].size(-1);
  for (const Tensor& input : operands.inputs) {
    if (!input.defined()) continue;
    counts |= offset_of(input);
    for (const int64_t stride : input.strides()) counts |= stride > 1 ? stride : 0;
  }
  if (counts % kTensorCoreStep != 0) return false;
  Product product = dense_linear(operands, dtype);
  product.rows = std::min(product.rows, Multiplier::kMostRows);
  product.fuses_gelu = true;
  return !target.planner.plan(describe(product, false)).empty();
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
  const int lanes = patch_lanes(window, product, operands);
  const Divisor packs(operands.inputs[ProductOp::kX].size(1) / lanes);
  const DType dtype = product.dtype;
  return multiply_patches(product, target, [=](const Launch& launch, PatchRows rows, void* to) {
    stream_of(launch).launch(CopyPatches{
        window, rows, lanes, packs, {to, dtype}, {launch.inputs[ProductOp::kX], dtype}});
  });
}

// Whether each pixel can be copied in whole, aligned packs.
bool has_whole_packs(const Conv2dOp& op, const Operands& operands, const Target& /*target*/) {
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
  table.add<LinearOp>({"cublaslt", build_linear<false>});
  table.add<MatmulOp>({"cublaslt", build_matmul});
  table.add<Conv2dOp>({"cublaslt", build_pointwise, floats, is_one_product});
  table.add<Conv2dOp>(
      {"im2col_cublaslt", build_im2col, floats, has_whole_packs, estimate_patches<2>});
  table.add<Conv2dOp>(
      {"gather_cublaslt", build_gathered, floats, has_one_group, estimate_patches<3>});
}

void add_product_candidates(Algorithms& table) {
  table.add<LinearOp>({"cublaslt_gelu_tanh", build_linear<true>, Accepts::floats, can_fuse_gelu});
}

}  // namespace tenscope::detail::cuda
