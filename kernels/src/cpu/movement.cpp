// Copy, concat and padding: all are strided copies.
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "cpu/element_types.hpp"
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

template <class Bits>
void copy_row(const Bits* in, int64_t in_step, Bits* out, int64_t out_step, int64_t count) {
  if (in_step == 1 && out_step == 1) {
    std::memcpy(out, in, count * sizeof(Bits));
    return;
  }
  for (int64_t i = 0; i < count; ++i) out[i * out_step] = in[i * in_step];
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
    if (from_ == to_) {
      with_bits_of(to_, [&]<class Bits>(Bits) {
        loop_.run(launch, most_columns, [&](const auto& at, int64_t count) {
          copy_row(static_cast<const Bits*>(source) + at[0], in_step,
                   static_cast<Bits*>(launch.output) + offset_ + at[1], out_step, count);
        });
      });
      return;
    }
    loop_.run(launch, most_columns, [&](const auto& at, int64_t count) {
      for (int64_t i = 0; i < count; ++i) {
        store(launch.output, offset_ + at[1] + i * out_step, to_,
              load(source, at[0] + i * in_step, from_));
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

Kernel make_padding(const PadOp& op, const Operands& operands, const Order& order) {
  const TensorType& type = operands.output;
  const Shape strides = dense_strides(type.shape, order);
  const Copier copy(
      operands.inputs[0], type, order,
      std::inner_product(op.before.begin(), op.before.end(), strides.begin(), int64_t{0}));
  const int64_t count = type.shape.elements();
  const Split pieces(count, 16, divide_up(count, kTaskElements));
  const auto run = [=, dtype = type.dtype, value = op.value](const Launch& launch) {
    store(launch.output, 0, dtype, value);
    with_bits_of(dtype, [&]<class Bits>(Bits filler) {
      std::memcpy(&filler, launch.output, sizeof(Bits));
      parallel_for(launch, pieces.parts(), [&](int64_t task, int /*worker*/) {
        std::fill_n(static_cast<Bits*>(launch.output) + pieces[task].begin, pieces[task].size(),
                    filler);
      });
    });
    copy(launch, launch.inputs[0]);
  };
  return {"copy", run, order};
}

// A `PadOp` that changes the layout in the same pass.
struct ChannelsLastPadOp final : HelperOp {
  explicit ChannelsLastPadOp(const Shape& border) : pad(border, border, 0) {}
  PadOp pad;

  std::string_view kind() const override { return pad.kind(); }
  std::string attributes() const override { return pad.attributes() + " channels-last"; }
  std::optional<Order> fixed_order() const override { return channels_last(); }
  TensorType infer(Inputs inputs) const override { return pad.infer(inputs); }
  Kernel make_kernel(Operands& operands) const override {
    return make_padding(pad, operands, channels_last());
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

Kernel make_kernel(const PadOp& op, Operands& operands) {
  return make_padding(op, operands, order_of(operands.inputs[0]));
}

OpPtr make_pad_op(Size2d padding) {
  return std::make_shared<ChannelsLastPadOp>(Shape{0, 0, padding.height, padding.width});
}

}  // namespace tenscope::detail::cpu
