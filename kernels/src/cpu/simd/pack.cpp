#include "cpu/simd/pack.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>

#include "cpu/algorithms.hpp"
#include "cpu/transposition.hpp"

namespace tenscope::detail::cpu {
namespace {

constexpr int64_t kQuad = 4;

// Up to four columns of one panel. Whole ones that lie along either axis move in vectors.
void pack_columns(const PackSource& source, int64_t column, int64_t count, float* out,
                  int64_t width) {
  const auto [data, columns, depth, column_stride, depth_stride] = source;
  const float* in = data + column * column_stride;
  int64_t k = 0;
  if (count == kQuad && column_stride == 1) {
    for (; k < depth; ++k)
      std::memcpy(out + k * width, in + k * depth_stride, kQuad * sizeof(float));
  } else if (count == kQuad && depth_stride == 1) {
    for (; k + kQuad <= depth; k += kQuad)
      transpose_quads(in + k, column_stride, out + k * width, width);
  }
  for (; k < depth; ++k) {
    for (int64_t c = 0; c < count; ++c)
      out[k * width + c] = in[c * column_stride + k * depth_stride];
  }
}

struct PackOp final : Op {
  explicit PackOp(const SimdKernels& simd) : packing(simd) {}
  Packing packing;

  std::string_view kind() const override { return "pack"; }
  std::string attributes() const override {
    return fmt::format("{} {}", packing.width, packing.lanes);
  }

  ResultTypes infer(Inputs inputs) const override {
    const Shape& x = inputs[0].shape();
    return {DType::f32, {x.rank() == 3 ? x[0] : 1, packing.padded(x[-2]) * x[-1]}};
  }

  static Kernel build(const PackOp& op, Operands& operands, const Target& /*target*/) {
    const Tensor& x = operands.inputs[0];
    const auto run = [packing = op.packing, columns = x.size(-2), depth = x.size(-1),
                      strides = x.strides(), out = operands.output().shape](const Launch& launch) {
      const int64_t panels = divide_up(columns, packing.width);
      for_each_item(launch, out[0] * panels, depth * packing.width, [&](int64_t panel) {
        const int64_t batch = panel / panels;
        const int64_t first = panel % panels * packing.width;
        pack_panels({launch.input(0) + batch * strides[0] + first * strides[-2],
                     std::min(packing.width, columns - first), depth, strides[-2], strides[-1]},
                    packing.width_at(first, columns),
                    launch.output() + batch * out[1] + first * depth);
      });
    };
    return {run, row_major(2)};
  }
};

using Taps = std::array<float, 3>;

template <FastForm kForm>
constexpr int kPoints = kForm == FastForm::f4 ? 6 : 4;

// A window's three taps at each interpolation point, scaled to suit winograd-inl.hpp.
template <FastForm kForm>
std::array<float, kPoints<kForm>> transform_taps(const Taps& g) {
  if constexpr (kForm == FastForm::f2) {
    return {g[0], (g[0] + g[2] + g[1]) / 2, (g[0] + g[2] - g[1]) / 2, g[2]};
  } else if constexpr (kForm == FastForm::f2_stride2) {
    return {g[0], g[1], g[0] + g[2], g[2]};
  } else {
    const float even_1 = g[0] + g[2];
    const float even_2 = g[0] + 4 * g[2];
    return {g[0] / 4,
            (even_1 + g[1]) * (-1.0F / 6),
            (even_1 - g[1]) * (-1.0F / 6),
            (even_2 + 2 * g[1]) * (1.0F / 24),
            (even_2 - 2 * g[1]) * (1.0F / 24),
            g[2]};
  }
}

constexpr int64_t kGroup = kWinogradChannels;

// Transforms the windows that join one input channel to `count` output channels, side by side so
// that the compiler can vectorise them.
template <FastForm kDown, FastForm kAcross = kDown>
void transform_windows(const float* first, const Shape& weight, int64_t count, float* out,
                       int64_t position_stride) {
  constexpr int kLines = kPoints<kDown>;
  constexpr int kColumns = kPoints<kAcross>;
  const int64_t window_stride = weight[1] * 9;
  float values[kLines * kColumns][kGroup];
  float windows[9][kGroup] = {};
  for (int64_t lane = 0; lane < count; ++lane) {
    for (int tap = 0; tap < 9; ++tap) windows[tap][lane] = first[lane * window_stride + tap];
  }
  for (int lane = 0; lane < kGroup; ++lane) {
    const auto line = [&](int tap) {
      return transform_taps<kAcross>(
          {windows[tap][lane], windows[tap + 1][lane], windows[tap + 2][lane]});
    };
    const std::array lines = {line(0), line(3), line(6)};
    for (int x = 0; x < kColumns; ++x) {
      const auto column = transform_taps<kDown>({lines[0][x], lines[1][x], lines[2][x]});
      for (int y = 0; y < kLines; ++y) values[y * kColumns + x][lane] = column[y];
    }
  }
  for (int p = 0; p < kLines * kColumns; ++p)
    std::copy_n(values[p], count, out + p * position_stride);
}

// The same for the first halves of the channels, each with its partner in the second.
void transform_quarters(const float* first, const Shape& weight, int64_t count, float* out,
                        int64_t position_stride) {
  const int64_t across = weight[0] / 2 * weight[1];
  const int64_t down = weight[1] / 2;
  for (int64_t lane = 0; lane < count; ++lane) {
    const auto at = [&](int64_t offset) { return first[lane * weight[1] + offset]; };
    const float b11 = at(0);
    const float b12 = at(across);
    const float b21 = at(down);
    const float b22 = at(across + down);
    const std::array terms = {b11 + b22, b11, b12 - b22, b21 - b11, b22, b11 + b12, b21 + b22};
    for (int p = 0; p < 7; ++p) out[p * position_stride + lane] = terms[p];
  }
}

struct WinogradPackOp final : Op {
  WinogradPackOp(FastForm which, const SimdKernels& simd) : form(which), packing(simd) {}
  FastForm form;
  Packing packing;

  std::string_view kind() const override { return "winograd_pack"; }
  std::string attributes() const override {
    return fmt::format("{} {}", static_cast<int>(form), packing.width);
  }

  ResultTypes infer(Inputs inputs) const override {
    const Shape& weight = inputs[0].shape();
    const int64_t parts = form_of(form).channel_parts;
    return {DType::f32, {form_of(form).matrices, weight[0] * weight[1] / (parts * parts)}};
  }

  static Kernel build(const WinogradPackOp& op, Operands& operands, const Target& /*target*/) {
    using enum FastForm;
    operands.require_row_major(0);
    constexpr std::array kByForm = {transform_windows<f2>, transform_windows<f4>,
                                    transform_windows<f4, f2>, transform_windows<f2_stride2>,
                                    transform_quarters};
    const auto run = [transform = kByForm[static_cast<size_t>(op.form)], packing = op.packing,
                      parts = form_of(op.form).channel_parts, weight = operands.inputs[0].shape(),
                      out = operands.output().shape](const Launch& launch) {
      const int64_t columns = weight[0] / parts;
      const int64_t depth = weight[1] / parts;
      const int64_t group = std::min(packing.width, kGroup);
      parallel_for(launch, columns / group, [&](int64_t task, int /*worker*/) {
        const int64_t column = task * group;
        for (int64_t k = 0; k < depth; ++k) {
          const int64_t first = (column * weight[1] + k) * weight[2] * weight[3];
          transform(launch.input(0) + first, weight, group,
                    launch.output() + packing.offset(column, k, columns, depth), out[1]);
        }
      });
    };
    return {run, row_major(2)};
  }
};

}  // namespace

void pack_panels(const PackSource& source, int64_t width, float* panels) {
  for (int64_t first = 0; first < source.columns; first += width, panels += source.depth * width) {
    const int64_t count = std::min(width, source.columns - first);
    if (count < width) std::fill_n(panels, source.depth * width, 0.0F);
    for (int64_t c = 0; c < count; c += kQuad) {
      pack_columns(source, first + c, std::min(kQuad, count - c), panels + c, width);
    }
  }
}

void add_packing(Algorithms& table) {
  table.add<PackOp>({"pack", PackOp::build});
  table.add<WinogradPackOp>({"pack", WinogradPackOp::build});
}

OpPtr make_pack_op(const SimdKernels& simd) { return std::make_shared<PackOp>(simd); }

OpPtr make_winograd_pack_op(FastForm form, const SimdKernels& simd) {
  return std::make_shared<WinogradPackOp>(form, simd);
}

}  // namespace tenscope::detail::cpu
