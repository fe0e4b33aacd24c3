// Copy, concat and padding: all are strided copies.
#include <cmath>
#include <cstring>
#include <numeric>

#include "cpu/algorithms.hpp"
#include "cpu/cast.hpp"
#include "cpu/element_types.hpp"
#include "cpu/transposition.hpp"
#include "tenscope/detail/ops/movement.hpp"

namespace tenscope::detail::cpu {
namespace {

// Copies a tensor into part of a dense result.
class Copier {
 public:
  Copier(const Tensor& source, const TensorType& result, const Order& order, int64_t offset = 0)
      : loop_(source.shape(), order, {source.strides(), dense_strides(result.shape, order)}),
        cast_(cast_row(source.dtype(), result.dtype)),
        in_bytes_(size_in_bytes(source.dtype())),
        out_bytes_(size_in_bytes(result.dtype)),
        offset_(offset),
        empty_(source.elements() == 0) {
    if (source.dtype() != result.dtype || in_bytes_ != 4) return;
    transposition_ =
        Transposition::of(source.shape(), source.strides(), dense_strides(result.shape, order));
  }

  void operator()(const Launch& launch, const void* source) const {
    if (empty_) return;
    if (transposition_) return (*transposition_)(launch, source, launch.output() + offset_);
    const int64_t in_step = loop_.column_strides()[0];
    const int64_t out_step = loop_.column_strides()[1];
    const int64_t most_columns = in_step > 1 ? 64 : kTaskElements;
    loop_.run(launch, most_columns, [&](const auto& at, int64_t count) {
      cast_(static_cast<const std::byte*>(source) + at[0] * in_bytes_, in_step,
            launch.output<std::byte>() + (offset_ + at[1]) * out_bytes_, out_step, count);
    });
  }

 private:
  StridedLoop<2> loop_;
  CastRow cast_;
  int64_t in_bytes_;
  int64_t out_bytes_;
  int64_t offset_;
  bool empty_;
  std::optional<Transposition> transposition_;
};

// `value` as an element. Whole numbers go through i64, which holds more of them than f32 does.
std::array<std::byte, 8> as_element(double value, DType dtype) {
  alignas(int64_t) std::array<std::byte, 8> element{};
  if (is_integer(dtype) && std::abs(value) < 0x1p63) {
    const auto whole = static_cast<int64_t>(value);
    cast_row(DType::i64, dtype)(&whole, 1, element.data(), 1, 1);
  } else {
    const auto real = static_cast<float>(value);
    cast_row(DType::f32, dtype)(&real, 1, element.data(), 1, 1);
  }
  return element;
}

Kernel make_padding(const PadOp& op, const Operands& operands, const Order& order) {
  const TensorType& type = operands.output();
  const Shape strides = dense_strides(type.shape, order);
  const Copier copy(
      operands.inputs[0], type, order,
      std::inner_product(op.before.begin(), op.before.end(), strides.begin(), int64_t{0}));
  const int64_t count = type.shape.elements();
  const Split pieces(count, 16, divide_up(count, kTaskElements));
  const auto run = [=, dtype = type.dtype,
                    element = as_element(op.value, type.dtype)](const Launch& launch) {
    with_bits_of(dtype, [&]<class Bits>(Bits filler) {
      std::memcpy(&filler, element.data(), sizeof(Bits));
      parallel_for(launch, pieces.parts(), [&](int64_t task, int /*worker*/) {
        std::fill_n(launch.output<Bits>() + pieces[task].begin, pieces[task].size(), filler);
      });
    });
    copy(launch, launch.inputs[0]);
  };
  return {run, order};
}

// A `PadOp` that changes the layout in the same pass.
struct ChannelsLastPadOp final : Op {
  explicit ChannelsLastPadOp(const Shape& border) : pad(border, border, 0) {}
  PadOp pad;

  std::string_view kind() const override { return pad.kind(); }
  std::string attributes() const override { return pad.attributes() + " channels-last"; }
  std::optional<Order> fixed_order() const override { return channels_last(); }
  ResultTypes infer(Inputs inputs) const override { return pad.infer(inputs); }
};

Kernel build_copy(const CopyOp& op, Operands& operands, const Target& /*target*/) {
  const Copier copy(operands.inputs[0], operands.output(), op.order);
  return {[copy](const Launch& launch) { copy(launch, launch.inputs[0]); }, op.order};
}

Kernel build_concat(const ConcatOp& op, Operands& operands, const Target& /*target*/) {
  const Order order = order_of(std::ranges::max(operands.inputs, {}, &Tensor::elements));
  const int64_t stride = dense_strides(operands.output().shape, order)[op.axis];
  std::vector<Copier> copies;
  int64_t position = 0;
  for (const Tensor& part : operands.inputs) {
    copies.emplace_back(part, operands.output(), order, position * stride);
    position += part.size(op.axis);
  }
  const auto run = [copies = std::move(copies)](const Launch& launch) {
    for (size_t i = 0; i < copies.size(); ++i) copies[i](launch, launch.inputs[i]);
  };
  return {run, order};
}

Kernel build_pad(const PadOp& op, Operands& operands, const Target& /*target*/) {
  return make_padding(op, operands, order_of(operands.inputs[0]));
}

Kernel build_channels_last_pad(const ChannelsLastPadOp& op, Operands& operands,
                               const Target& /*target*/) {
  return make_padding(op.pad, operands, channels_last());
}

}  // namespace

OpPtr make_pad_op(Size2d padding) {
  return std::make_shared<ChannelsLastPadOp>(Shape{0, 0, padding.height, padding.width});
}

void add_movement(Algorithms& table) {
  table.add<CopyOp>({"copy", build_copy, Accepts::anything});
  table.add<ConcatOp>({"copy", build_concat, Accepts::anything});
  table.add<PadOp>({"copy", build_pad, Accepts::anything});
  table.add<ChannelsLastPadOp>({"copy", build_channels_last_pad});
}

}  // namespace tenscope::detail::cpu
