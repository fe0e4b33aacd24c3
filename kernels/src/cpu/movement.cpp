// Copy, concat and padding: all are strided copies.
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <limits>

#include "cpu/kernel_set.hpp"
#include "cpu/shared_ops.hpp"
#include "cpu/strided_loop.hpp"
#include "tenscope/detail/half.hpp"

namespace tenscope::detail::cpu {
namespace {

// Holds a value of any element type exactly on x86-64 and AArch64.
using Wide = long double;

Wide load(const void* base, int64_t index, DType dtype) {
  switch (dtype) {
    case DType::f32:
      return static_cast<const float*>(base)[index];
    case DType::f16:
      return f16_to_float(static_cast<const uint16_t*>(base)[index]);
    case DType::bf16:
      return bf16_to_float(static_cast<const uint16_t*>(base)[index]);
    case DType::i32:
      return static_cast<const int32_t*>(base)[index];
    case DType::i64:
      return static_cast<Wide>(static_cast<const int64_t*>(base)[index]);
    default:
      return static_cast<const uint8_t*>(base)[index] != 0 ? 1 : 0;
  }
}

// Rounds towards zero and saturates. NaN becomes 0.
template <class Integer>
Integer to_integer(Wide value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  return static_cast<Integer>(std::clamp<Wide>(value, Limits::min(), Limits::max()));
}

void store(void* base, int64_t index, DType dtype, Wide value) {
  switch (dtype) {
    case DType::f32:
      static_cast<float*>(base)[index] = static_cast<float>(value);
      return;
    case DType::f16:
      static_cast<uint16_t*>(base)[index] = float_to_f16(static_cast<float>(value));
      return;
    case DType::bf16:
      static_cast<uint16_t*>(base)[index] = float_to_bf16(static_cast<float>(value));
      return;
    case DType::i32:
      static_cast<int32_t*>(base)[index] = to_integer<int32_t>(value);
      return;
    case DType::i64:
      static_cast<int64_t*>(base)[index] = to_integer<int64_t>(value);
      return;
    default:
      static_cast<bool*>(base)[index] = value != 0;
  }
}

// Copies a tensor into part of a dense result.
class Copier {
 public:
  Copier(const Tensor& source, const TensorType& result, const Order& order, int64_t offset = 0)
      : loop_(source.shape(), order, {source.strides(), dense_strides(result.shape, order)}),
        from_(source.dtype()),
        to_(result.dtype),
        offset_(offset),
        empty_(source.elements() == 0) {}

  void operator()(const Launch& launch, const void* source) const {
    if (empty_) return;
    const int64_t in_step = loop_.column_strides()[0];
    const int64_t out_step = loop_.column_strides()[1];
    const int64_t most_columns = in_step > 1 ? 64 : kTaskElements;
    const bool plain = from_ == DType::f32 && to_ == DType::f32;
    loop_.run(launch, most_columns, [&](const auto& at, int64_t count) {
      if (!plain) {
        for (int64_t i = 0; i < count; ++i) {
          store(launch.output, offset_ + at[1] + i * out_step, to_,
                load(source, at[0] + i * in_step, from_));
        }
        return;
      }
      const float* in = static_cast<const float*>(source) + at[0];
      float* out = static_cast<float*>(launch.output) + offset_ + at[1];
      if (in_step == 1 && out_step == 1) {
        std::memcpy(out, in, count * sizeof(float));
      } else {
        for (int64_t i = 0; i < count; ++i) out[i * out_step] = in[i * in_step];
      }
    });
  }

 private:
  StridedLoop<2> loop_;
  DType from_;
  DType to_;
  int64_t offset_;
  bool empty_;
};

struct PadOp final : HelperOp {
  explicit PadOp(Size2d value) : padding(value) {}
  Size2d padding;

  std::string_view kind() const override { return "pad"; }
  std::string attributes() const override {
    return fmt::format("{} {}", padding.height, padding.width);
  }
  std::optional<Order> fixed_order() const override { return channels_last(); }

  TensorType infer(Inputs inputs) const override {
    const Shape& x = inputs[0].shape();
    return {DType::f32, {x[0], x[1], x[2] + 2 * padding.height, x[3] + 2 * padding.width}};
  }

  Kernel make_kernel(Operands& operands) const override {
    const Shape& out = operands.output.shape;
    const int64_t line = out[3] * out[1];
    const Copier copy(operands.inputs[0], operands.output, channels_last(),
                      padding.height * line + padding.width * out[1]);
    const auto run = [copy, line, lines = out[0] * out[2]](const Launch& launch) {
      for_each_item(launch, lines, line, [&](int64_t i) {
        std::fill_n(static_cast<float*>(launch.output) + i * line, line, 0.0F);
      });
      copy(launch, launch.inputs[0]);
    };
    return {"copy", run, channels_last()};
  }
};

}  // namespace

Kernel make_kernel(const CopyOp& op, Operands& operands) {
  const Copier copy(operands.inputs[0], operands.output, op.order);
  return {"copy", [copy](const Launch& launch) { copy(launch, launch.inputs[0]); }, op.order};
}

Kernel make_kernel(const ConcatOp& op, Operands& operands) {
  const Order order = order_of(std::ranges::max(operands.inputs, {}, &Tensor::elements));
  const int64_t stride = dense_strides(operands.output.shape, order)[op.axis];
  std::vector<Copier> copies;
  int64_t position = 0;
  for (const Tensor& part : operands.inputs) {
    copies.emplace_back(part, operands.output, order, position * stride);
    position += part.size(op.axis);
  }
  const auto run = [copies = std::move(copies)](const Launch& launch) {
    for (size_t i = 0; i < copies.size(); ++i) copies[i](launch, launch.inputs[i]);
  };
  return {"copy", run, order};
}

OpPtr make_pad_op(Size2d padding) { return std::make_shared<PadOp>(padding); }

}  // namespace tenscope::detail::cpu
