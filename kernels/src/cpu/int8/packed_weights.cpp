#include "cpu/int8/packed_weights.hpp"

#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cpu {
namespace {

using enum Int8ProductOp::MoreInput;
using Segment = PackedWeights::Segment;

std::array<int32_t, kWinogradSpan> at_points(int32_t a, int32_t b, int32_t c) {
  std::array<int32_t, kWinogradSpan> values{};
  std::ranges::transform(kWinogradFactors, values.begin(),
                         [=](const auto& by) { return by[0] * a + by[1] * b + by[2] * c; });
  return values;
}

// Writes one column of a panel, whose values are `Value`s.
template <class Value>
struct ColumnPacker {
  const PackedWeights& layout;
  const Shape& shape;
  const Shape& strides;
  const uint8_t* weight;
  /// A weight's byte, with these bits flipped and less `zero`, is its value.
  uint8_t flip;
  int32_t zero;
  Value* first;

  int32_t value(int64_t i, int64_t j, int64_t channel) const {
    return (weight[i * strides[2] + j * strides[3] + channel * strides[4]] ^ flip) - zero;
  }

  void put(int64_t segment, int64_t k, int32_t number) const {
    const int shift = layout.values_per_word == 4 ? 2 : 1;
    const int64_t word = segment * layout.words + (k >> shift);
    first[(word * layout.width << shift) + (k & (layout.values_per_word - 1))] =
        static_cast<Value>(number);
  }

  void put_winograd(int64_t c) const {
    const auto line = [&](int i) {
      return at_points(value(i, 0, c), value(i, 1, c), value(i, 2, c));
    };
    const std::array lines = {line(0), line(1), line(2)};
    for (int x = 0; x < 6; ++x) {
      const std::array<int32_t, 6> column = at_points(lines[0][x], lines[1][x], lines[2][x]);
      for (int y = 0; y < 6; ++y) put(y * 6 + x, c, column[y]);
    }
  }

  /// Returns the sum of the values. The column's group starts `skipped` channels into the panel's.
  uint32_t pack(int64_t skipped) const {
    const int64_t channels = shape[4];
    const bool winograd = layout.segment == Segment::winograd_position;
    const bool by_lines = layout.segment == Segment::window_line;
    uint32_t sum = 0;
    for (int64_t i = 0; i < shape[2]; ++i) {
      for (int64_t j = 0; j < shape[3]; ++j) {
        const int64_t segment = by_lines ? i : i * shape[3] + j;
        const int64_t start = by_lines ? j * channels : skipped;
        for (int64_t c = 0; c < channels; ++c) {
          const int32_t number = value(i, j, c);
          sum += number;
          if (!winograd) put(segment, start + c, number);
        }
      }
    }
    for (int64_t c = 0; winograd && c < channels; ++c) put_winograd(c);
    return sum;
  }
};

struct PackInt8Op final : Op {
  enum Input : uint8_t { kWeight, kZero, kScale, kBias };
  explicit PackInt8Op(const PackedWeights& value) : layout(value) {}
  PackedWeights layout;

  std::string_view kind() const override { return "pack"; }
  std::string attributes() const override {
    return fmt::format("int8 {} {} {} {} {}", static_cast<int>(layout.segment),
                       layout.group_columns, layout.values_per_word, layout.weight_bytes,
                       layout.width);
  }
  ResultTypes infer(Inputs inputs) const override {
    return {DType::u8, {inputs[kWeight].size(0), layout.batch_bytes()}};
  }
};

class PanelPacker {
 public:
  PanelPacker(const PackedWeights& layout, const Operands& operands)
      : layout_(layout),
        shape_(operands.inputs[PackInt8Op::kWeight].shape()),
        strides_(operands.inputs[PackInt8Op::kWeight].strides()),
        flip_(operands.inputs[PackInt8Op::kWeight].dtype() == DType::i8 ? 128 : 0) {
    for (size_t i = 0; i < steps_.size(); ++i) {
      const Tensor& input = operands.inputs[i];
      steps_[i] = input.defined() && input.elements() > 1 ? 1 : 0;
    }
  }

  void operator()(const Launch& launch) const {
    const int64_t panels = layout_.panels();
    for (int64_t batch = 0; batch < shape_[0]; ++batch) {
      std::memset(buffer(launch, batch), 0, layout_.header_bytes());
    }
    for_each_item(launch, shape_[0] * panels, layout_.panel_bytes(), [&](int64_t item) {
      (layout_.weight_bytes == 1 ? pack<int8_t>(launch, item / panels, item % panels)
                                 : pack<int16_t>(launch, item / panels, item % panels));
    });
  }

 private:
  std::byte* buffer(const Launch& launch, int64_t batch) const {
    return launch.output<std::byte>() + batch * layout_.batch_bytes();
  }

  template <class T>
  T parameter(const Launch& launch, size_t index, int64_t column, T absent) const {
    const T* values = launch.input<T>(index);
    return values != nullptr ? values[column * steps_[index]] : absent;
  }

  template <class Value>
  void pack(const Launch& launch, int64_t batch, int64_t panel) const {
    std::byte* values =
        buffer(launch, batch) + layout_.header_bytes() + panel * layout_.panel_bytes();
    std::memset(values, 0, layout_.panel_bytes());
    auto* sums = reinterpret_cast<uint32_t*>(buffer(launch, batch));
    float* scales = reinterpret_cast<float*>(sums) + layout_.header_columns();
    float* biases = scales + layout_.header_columns();
    const int64_t first = panel * layout_.width;
    for (int64_t c = first; c < std::min(first + layout_.width, layout_.columns); ++c) {
      const ColumnPacker<Value> packer{
          layout_,
          shape_,
          strides_,
          launch.input<uint8_t>(PackInt8Op::kWeight) + batch * strides_[0] + c * strides_[1],
          flip_,
          parameter<uint8_t>(launch, PackInt8Op::kZero, c, 0) ^ flip_,
          reinterpret_cast<Value*>(values) + (c - first) * layout_.values_per_word};
      sums[c] = packer.pack(c / layout_.group_columns * layout_.group_channels -
                            layout_.first_channel(panel));
      scales[c] = parameter(launch, PackInt8Op::kScale, c, 1.0F);
      biases[c] = parameter(launch, PackInt8Op::kBias, c, 0.0F);
    }
  }

  PackedWeights layout_;
  Shape shape_;
  Shape strides_;
  uint8_t flip_;
  std::array<int64_t, 4> steps_{};
};

Kernel build_int8_pack(const PackInt8Op& op, Operands& operands, const Target& /*target*/) {
  for (const size_t i : {PackInt8Op::kZero, PackInt8Op::kScale, PackInt8Op::kBias}) {
    if (operands.inputs[i].defined()) operands.require_row_major(i, operands.inputs[i].dtype());
  }
  return {PanelPacker(op.layout, operands), row_major(2)};
}

}  // namespace

PackedWeights::PackedWeights(const Shape& weight, Segment kind, int64_t groups,
                             const Int8Format& format, const Int8Kernels& kernels)
    : segment(kind),
      columns(weight[1]),
      group_columns(columns / groups),
      group_channels(weight[4]),
      values_per_word(format.values_per_word()),
      weight_bytes(format.weight_bytes),
      width(std::clamp(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(group_columns))),
                       kernels.lanes, kernels.panel_width)),
      segments(kind == Segment::winograd_position
                   ? kWinogradPositions
                   : weight[2] * (kind == Segment::tap ? weight[3] : 1)) {
  int64_t length = (kind == Segment::window_line ? weight[3] : 1) * group_channels;
  // The pattern in which panels meet groups repeats within `group_columns` panels.
  for (int64_t panel = 0; groups > 1 && panel < std::min(panels(), group_columns); ++panel) {
    const int64_t last_group = (std::min((panel + 1) * width, columns) - 1) / group_columns;
    length = std::max(length, (last_group + 1) * group_channels - first_channel(panel));
  }
  words = divide_up(length, values_per_word);
}

PackedWeights::View PackedWeights::in(const Launch& launch, int64_t batch) const {
  const std::byte* buffer = launch.input<std::byte>(ProductOp::kWeight) + batch * batch_bytes();
  const auto* floats = reinterpret_cast<const float*>(buffer);
  return {reinterpret_cast<const int32_t*>(buffer), floats + header_columns(),
          floats + 2 * header_columns(), buffer + header_bytes()};
}

const Int8Format& format_for(const Int8ProductOp& op, const Operands& operands,
                             const Int8Kernels& kernels) {
  if (op.bounded_pairs) return kernels.bounded;
  const float middle = operands.inputs[ProductOp::kWeight].dtype() == DType::u8 ? 128 : 0;
  const Tensor& zero = operands.inputs[kWeightZero];
  const auto is_middle = [=](float value) { return value == middle; };
  const bool centred = zero.defined()
                           ? is_known(zero) && std::ranges::all_of(zero.to_vector(), is_middle)
                           : is_middle(0);
  return centred ? kernels.narrow : kernels.wide;
}

void pack_weights(Operands& operands, const PackedWeights& layout) {
  std::vector<Tensor>& inputs = operands.inputs;
  const auto take = [&](size_t index) { return std::exchange(inputs[index], {}); };
  inputs[ProductOp::kWeight] = apply(
      std::make_shared<PackInt8Op>(layout),
      {take(ProductOp::kWeight), take(kWeightZero), take(kWeightScale), take(ProductOp::kBias)},
      operands.where);
}

void add_int8_packing(Algorithms& table) {
  table.add<PackInt8Op>({"pack", build_int8_pack, Accepts::numbers});
}

}  // namespace tenscope::detail::cpu
