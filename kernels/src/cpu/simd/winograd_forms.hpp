// The fast convolutions. Each transforms a tile of pixels into several positions, does a matrix
// product over the channels at each, and transforms the sums into a tile of the result.
#pragma once

#include <array>

#include "tenscope/ops.hpp"

namespace tenscope::detail::cpu {

enum class FastForm : uint8_t {
  /// Winograd's F(2x2, 3x3), F(4x4, 3x3), and between them F(4x2, 3x3), of 4 lines and 2 columns.
  f2,
  f4,
  f4x2,
  /// 3x3 with stride 2: F(2, 2) on the even pixels, and the middle tap on the odd ones. A tile
  /// takes 25 products in place of 36.
  f2_stride2,
  /// 1x1, by one level of Strassen's method on two neighbouring pixels and the halves of the
  /// channels in and out: 7 products in place of 8.
  strassen,
};

struct WinogradForm {
  /// The results of a tile, and the pixels that it reads.
  Size2d side;
  Size2d span;
  int64_t positions;
  /// The lines and columns of positions that a tile needs if it is cut short, or 0 for all.
  Size2d edge_span;
  /// The matrices of transformed weights. Positions may share one.
  int64_t matrices;
  /// A product takes one of this many parts of the channels, on either side.
  int64_t channel_parts;
  /// Of transforming one channel of a tile.
  int64_t input_flops;
  int64_t output_flops;

  int64_t matrix_at(int64_t position) const {
    constexpr std::array kOfStride2 = {0, 1, 2, 1, 3};
    return matrices == positions ? position
                                 : kOfStride2[position / 5] * 4 + kOfStride2[position % 5];
  }
};

inline constexpr std::array<WinogradForm, 5> kFastForms = {
    {{2, 4, 16, 3, 16, 1, 32, 24},
     {4, 6, 36, 5, 36, 1, 216, 130},
     {{4, 2}, {6, 4}, 24, {5, 3}, 24, 1, 96, 68},
     {2, 5, 25, 3, 16, 1, 20, 28},
     {{1, 2}, {1, 2}, 7, 0, 7, 2, 5, 8}}};

constexpr const WinogradForm& form_of(FastForm form) {
  return kFastForms[static_cast<size_t>(form)];
}

}  // namespace tenscope::detail::cpu
