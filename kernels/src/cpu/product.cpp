#include "cpu/product.hpp"

namespace tenscope::detail::cpu {

Product as_product(const LinearOp& op, Operands& operands) {
  for (const size_t input : {ProductOp::kX, ProductOp::kBias, ProductOp::kResidual}) {
    operands.require_row_major(input);
  }
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  return {.rows = operands.output().shape.elements() / weight[0],
          .columns = weight[0],
          .depth = weight[1],
          .activation = op.activation,
          .order = row_major(operands.output().shape.rank())};
}

Product as_product(const MatmulOp& /*op*/, Operands& operands) {
  const Tensor b = operands.inputs[1].transpose(-1, -2);
  const int64_t batches = sub_shape(b.shape(), 0, b.rank() - 2).elements();
  operands.require_row_major(0);
  operands.inputs[1] = b.reshape({batches, b.size(-2), b.size(-1)}, operands.where);
  operands.inputs.resize(ProductOp::kResidual + 1);
  return {.batches = batches,
          .rows = operands.output().shape.elements() / (batches * b.size(-2)),
          .columns = b.size(-2),
          .depth = b.size(-1),
          .order = row_major(operands.output().shape.rank())};
}

Product as_product(const Conv2dOp& op, Operands& operands) {
  require_conv_layouts(operands);
  const Patches patches = patches_of(op, operands);
  const Shape& out = operands.output().shape;
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  const bool pointwise = op.is_pointwise(weight.shape());
  weight = weight.permute(channels_last()).flatten(1, operands.where);

  Product product{.rows = out[0] * out[2] * out[3],
                  .columns = out[1],
                  .depth = weight.size(1),
                  .activation = op.activation,
                  .order = channels_last()};
  if (!pointwise) product.patches = patches;
  return product;
}

Patches patches_of(const Conv2dOp& op, const Operands& operands) {
  const Shape& x = operands.inputs[ProductOp::kX].shape();
  const Shape& weight = operands.inputs[ProductOp::kWeight].shape();
  const Shape& out = operands.output().shape;
  return {{x[2], x[3]}, {out[2], out[3]}, {weight[2], weight[3]}, op.options, x[1]};
}

// A batch reads the weights from memory once. Charging each image with them instead makes all batch
// sizes pick one algorithm, and share its weights. That loses little if they are few.
Work convolution_work(const Operands& operands, int64_t weights, int64_t macs,
                      const Target& target) {
  const auto batch = static_cast<double>(operands.output().shape[0]);
  const bool follows_batch =
      !target.reproducible &&
      operands.inputs[ProductOp::kWeight].elements() > target.simd.tuning.small_weight_elements;
  return {2 * batch * static_cast<double>(macs),
          static_cast<double>(weights) * sizeof(float) * (follows_batch ? 1 : batch)};
}

void require_conv_layouts(Operands& operands) {
  operands.require(ProductOp::kX, channels_last());
  operands.require(ProductOp::kResidual, channels_last());
  operands.require_row_major(ProductOp::kBias);
}

AttentionLayout::AttentionLayout(const AttentionOp& op, Operands& operands)
    : zeros_if_all_masked(op.options.zeros_if_all_masked),
      masked(operands.inputs.size() > AttentionOp::kMask &&
             operands.inputs[AttentionOp::kMask].defined()) {
  for (size_t i = 0; i < 3; ++i) {
    const Tensor& input = operands.inputs[i];
    if (input.strides()[3] != 1 || input.strides()[2] < input.size(3))
      operands.require_row_major(i);
  }
  const Shape& shape = operands.output().shape;
  heads_in_all = shape[0] * shape[1];
  queries = shape[2];
  keys = operands.inputs[1].size(2);
  depth = operands.inputs[0].size(3);
  value_depth = shape[3];
  scale = op.scale_for(depth);
  q = {shape[1], operands.inputs[0].strides()};
  k = {shape[1], operands.inputs[1].strides()};
  v = {shape[1], operands.inputs[2].strides()};
  out = {shape[1], dense_strides(shape, order)};
  if (!masked) return;
  const auto mask_strides = [&] {
    return operands.inputs[AttentionOp::kMask]
        .expand({shape[0], shape[1], queries, keys})
        .strides();
  };
  if (keys > 1 && mask_strides()[3] > 1) operands.require_row_major(AttentionOp::kMask);
  mask = {shape[1], mask_strides()};
}

}  // namespace tenscope::detail::cpu
