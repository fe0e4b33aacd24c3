// Ops made of multiply-adds: linear, the convolutions, matmul and attention.
#include <cmath>

#include "ops/checks.hpp"
#include "tenscope/detail/ops/matrix.hpp"
#include "tenscope/detail/ops/normalization.hpp"

namespace tenscope {
namespace detail {
namespace {

TensorType product_type(const ProductOp& op, Inputs inputs, Shape shape, int64_t groups = 1) {
  const Tensor& x = inputs[ProductOp::kX];
  const Shape& weight = inputs[ProductOp::kWeight].shape();
  const int64_t channels = saturating_product(weight[1], groups);
  if (x.rank() == 0 || x.shape()[op.channel_axis()] != channels || channels == 0) {
    reject(op.kind(), "x is {}, but weight {}{} takes {} input channels", to_string(x.shape()),
           to_string(weight), groups == 1 ? "" : fmt::format(" in {} groups", groups), channels);
  }
  if (inputs[ProductOp::kBias].defined()) {
    require_shape(op.kind(), "bias", inputs[ProductOp::kBias], {weight[0]});
  }
  shape[op.channel_axis()] = weight[0];
  return {x.dtype(), shape};
}

bool has_mask(Inputs inputs) {
  return inputs.size() > AttentionOp::kMask && inputs[AttentionOp::kMask].defined();
}

void require_mask(const Tensor& mask, const Shape& scores) {
  if (!is_floating(mask.dtype())) {
    reject("attention", "the mask holds {}, but must hold floats or bool", to_string(mask.dtype()));
  }
  if (broadcast_shape("attention", mask.shape(), scores) != scores) {
    reject("attention", "the mask is {}, but must broadcast to the scores, which are {}",
           to_string(mask.shape()), to_string(scores));
  }
}

void require_inner_sizes(const Shape& a, const Shape& b) {
  if (a[-1] != b[b.rank() == 1 ? 0 : -2] || a[-1] == 0) {
    reject("matmul", "cannot multiply {} by {}: the inner sizes must be equal and not zero",
           to_string(a), to_string(b));
  }
}

Tensor with_leading_axes(const Tensor& matrix, Shape leading) {
  leading.push_back(matrix.shape()[-2]);
  leading.push_back(matrix.shape()[-1]);
  return matrix.expand(leading);
}

}  // namespace

Cost ProductOp::cost(Inputs inputs, const Shape& output) const {
  const Shape& weight = inputs[kWeight].shape();
  const int64_t additions = int64_t{inputs[kBias].defined()} + int64_t{inputs[kResidual].defined()};
  return {saturating_product(output.elements(), sub_shape(weight, 1, weight.rank()).elements()),
          output.elements() * (additions + activation_flops(activation))};
}

ResultTypes LinearOp::infer(Inputs inputs) const {
  require_defined(kind(), "x", inputs[kX]);
  require_rank(kind(), "weight", inputs[kWeight], 2, "[out, in]");
  return product_type(*this, inputs, inputs[kX].shape());
}

ResultTypes Conv2dOp::infer(Inputs inputs) const {
  require_rank(kind(), "weight", inputs[kWeight], 4, "[out, in, height, width]");
  const Shape& weight = inputs[kWeight].shape();
  const Window window{{weight[2], weight[3]}, options.stride, options.padding, options.dilation};
  if (options.groups < 1 || weight[0] % options.groups != 0) {
    reject(kind(), "groups is {}, but must be positive and divide the {} output channels",
           options.groups, weight[0]);
  }
  return product_type(*this, inputs, windowed_shape(kind(), inputs[kX], window), options.groups);
}

std::string Conv2dOp::attributes() const {
  return fmt::format("{} {} {} {}", to_string(options.stride), to_string(options.padding),
                     to_string(options.dilation), options.groups);
}

ResultTypes ConvTranspose2dOp::infer(Inputs inputs) const {
  require_rank(kind(), "weight", inputs[kWeight], 4, "[in, out / groups, height, width]");
  const Shape& weight = inputs[kWeight].shape();
  const Window window{{weight[2], weight[3]}, options.stride, options.padding, options.dilation};
  Shape shape = transposed_windowed_shape(kind(), inputs[kX], window, options.output_padding);
  if (shape[1] != weight[0] || weight[0] == 0) {
    reject(kind(), "x is {}, but weight {} takes {} input channels", to_string(inputs[kX].shape()),
           to_string(weight), weight[0]);
  }
  if (options.groups < 1 || weight[0] % options.groups != 0) {
    reject(kind(), "groups is {}, but must be positive and divide the {} input channels",
           options.groups, weight[0]);
  }
  shape[1] = weight[1] * options.groups;
  if (inputs[kBias].defined()) require_shape(kind(), "bias", inputs[kBias], {shape[1]});
  return {inputs[kX].dtype(), shape};
}

// As in PyTorch's FLOP counter, products that land in the padding count too.
Cost ConvTranspose2dOp::cost(Inputs inputs, const Shape& output) const {
  const int64_t per_element = sub_shape(inputs[kWeight].shape(), 1, 4).elements();
  return {saturating_product(inputs[kX].elements(), per_element),
          inputs[kBias].defined() ? output.elements() : 0};
}

std::string ConvTranspose2dOp::attributes() const {
  return fmt::format("{} {} {} {} {}", to_string(options.stride), to_string(options.padding),
                     to_string(options.output_padding), to_string(options.dilation),
                     options.groups);
}

ResultTypes MatmulOp::infer(Inputs inputs) const {
  Shape shape = inputs[0].shape();
  const Shape& b = inputs[1].shape();
  require_inner_sizes(shape, b);
  shape[-1] = b[-1];
  return {inputs[0].dtype(), shape};
}

Cost MatmulOp::cost(Inputs inputs, const Shape& output) const {
  return {saturating_product(output.elements(), inputs[0].shape()[-1]), 0};
}

ResultTypes AttentionOp::infer(Inputs inputs) const {
  constexpr std::array kNames = {"q", "k", "v"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    require_rank(kind(), kNames[i], inputs[i], 4, "[batch, heads, tokens, depth]");
  }
  const Shape& q = inputs[0].shape();
  const int64_t keys = inputs[1].shape()[2];
  const int64_t value_depth = inputs[2].shape()[3];
  require_shape(kind(), "k", inputs[1], {q[0], q[1], keys, q[3]});
  require_shape(kind(), "v", inputs[2], {q[0], q[1], keys, value_depth});
  if (keys == 0 || q[3] == 0) reject(kind(), "k is empty: {}", to_string(inputs[1].shape()));
  if (has_mask(inputs)) require_mask(inputs[kMask], {q[0], q[1], q[2], keys});
  if (const auto scale = options.scale; scale && !(std::isfinite(*scale) && *scale > 0)) {
    reject(kind(), "the scale is {}, but must be positive and finite", *scale);
  }
  return {inputs[0].dtype(), {q[0], q[1], q[2], value_depth}};
}

float AttentionOp::scale_for(int64_t depth) const {
  return options.scale.value_or(1 / std::sqrt(static_cast<float>(depth)));
}

std::string AttentionOp::attributes() const {
  return fmt::format("{} {} {}", options.scale.value_or(0.0F), options.zeros_if_all_masked,
                     in_int8);
}

Cost AttentionOp::cost(Inputs inputs, const Shape& output) const {
  const int64_t scores = Shape{output[0], output[1], output[2], inputs[1].shape()[2]}.elements();
  return {saturating_product(scores, inputs[0].shape()[3] + output[3]),
          scores * (1 + int64_t{has_mask(inputs)} + SoftmaxOp::kFlopsPerElement)};
}

}  // namespace detail

using namespace detail;

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias, Where where) {
  return apply(std::make_shared<LinearOp>(), {x, weight, bias, {}}, where);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const Conv2dOptions& options, Where where) {
  return apply(std::make_shared<Conv2dOp>(options), {x, weight, bias, {}}, where);
}

Tensor conv_transpose2d(TensorRef x, const Tensor& weight, const Tensor& bias,
                        const ConvTranspose2dOptions& options, Where where) {
  return apply(std::make_shared<ConvTranspose2dOp>(options), {x.tensor, weight, bias}, where);
}

Tensor matmul(const Tensor& a, const Tensor& b, Where where) {
  if (a.rank() == 0 || b.rank() == 0) reject("matmul", "each operand needs at least one axis");
  require_inner_sizes(a.shape(), b.shape());  // while the shapes are still the caller's
  if (b.rank() == 1) return matmul(a, b.reshape({b.size(0), 1}, where), where).select(-1, 0);
  if (a.rank() == 1) return matmul(a.reshape({1, a.size(0)}, where), b, where).select(-2, 0);
  if (b.rank() == 2) return apply(std::make_shared<MatmulOp>(), {a, b}, where);
  const Shape leading = broadcast_shape("matmul", sub_shape(a.shape(), 0, a.rank() - 2),
                                        sub_shape(b.shape(), 0, b.rank() - 2));
  return apply(std::make_shared<MatmulOp>(),
               {with_leading_axes(a, leading), with_leading_axes(b, leading)}, where);
}

Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, Where where) {
  return apply(std::make_shared<AttentionOp>(), {q, k, v}, where);
}

Tensor masked_attention(TensorRef q, const Tensor& k, const Tensor& v, const Tensor& mask,
                        const AttentionOptions& options, Where where) {
  const Tensor addend = mask.dtype() == DType::boolean
                            ? tenscope::where(mask, {0.0F, where}, {-INFINITY, where})
                            : mask;
  return apply(std::make_shared<AttentionOp>(options), {q.tensor, k, v, addend}, where);
}

}  // namespace tenscope
