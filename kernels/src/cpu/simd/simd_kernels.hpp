// The routines that are compiled once for each SIMD target. All else in the tuned set is plain C++
// that cuts the work into blocks for them.
#pragma once

#include <array>
#include <limits>
#include <span>
#include <string_view>

#include "cpu/row_kernels.hpp"
#include "cpu/simd/tuning.hpp"
#include "cpu/simd/winograd_forms.hpp"

namespace tenscope::detail::cpu {

/// Only ever prefetched, so it may reach past the end of its tensor.
struct PrefetchRange {
  const float* first = nullptr;
  int64_t elements = 0;
  /// It has so many such pieces, `stride` apart.
  int64_t count = 1;
  int64_t stride = 0;
};

/// What a balanced row of A was divided by, and its sum of -x0 x1. See balance.hpp.
struct RowScale {
  float size;
  float correction;
};

inline constexpr int64_t kBalancedHeaderRows = 2;
/// The width of a balanced panel.
inline constexpr int kBalancedVectors = 2;

/// The depth of an interleaved product is a multiple of this.
inline constexpr int kInterleavedTerms = 8;

/// out = activation(a times b + bias + addend), for a block of a product that suits the caches.
struct GemmBlock {
  int64_t rows = 0;
  int64_t columns = 0;
  /// The depth is `segments` times `length`.
  int64_t segments = 1;
  int64_t length = 0;

  /// A is not packed. Either its rows are `a_stride` apart, or, with `a_table`, segment s of row r
  /// starts at a_table[s * rows + r] + a_offset.
  const float* a = nullptr;
  int64_t a_stride = 0;
  const float* const* a_table = nullptr;
  int64_t a_offset = 0;
  /// If set, a row's elements are not neighbours, but lie this far from its start.
  const int64_t* a_offsets = nullptr;
  /// If set, A is from `balance_rows` and B is balanced, for the fast inner product.
  const RowScale* row_scales = nullptr;
  /// If set, each row of B holds two terms of each column, side by side. See `Tuning::interleaves`.
  bool interleaved = false;

  /// B is packed: see `Packing`. The columns end where a panel does.
  const float* panels = nullptr;
  int64_t panel_stride = 0;
  /// The rows of each panel that come before this block's.
  int64_t panel_row = 0;
  /// The first panel of the block that comes next. It is fetched while the last one here is used.
  const float* next_panel = nullptr;
  RowStreams row_streams;

  float* out = nullptr;
  int64_t out_stride = 0;
  /// Spares the tiles prefetching it.
  bool out_is_cached = false;
  const float* bias = nullptr;
  /// Laid out like `out`, which it may be.
  const float* addend = nullptr;
  Activation activation = Activation::none;

  /// Memory that the next block needs. Each tile fetches a share of it, up to a limit.
  std::array<PrefetchRange, 2> prefetch;
};

/// The panels that a product of one row takes in step.
inline constexpr int kRowPanels = 4;

/// One Winograd tile's values: those of position p, for all channels, start at p * position_stride.
struct WinogradTile {
  float* values;
  int64_t position_stride;
  /// A multiple of `kWinogradChannels`.
  int64_t channels;
};

inline constexpr int64_t kWinogradChannels = 16;

/// Where a tile's pixels go: activation(value + bias + residual), for those inside the image.
struct WinogradOutput {
  float* out;
  const float* residual;
  const float* bias;
  Activation activation;
  int64_t line_stride;
  int64_t pixel_stride;
  Size2d inside;
};

struct WinogradKernels {
  /// `pixels` are the tile's input pixels, row by row, for each part of the channels.
  void (*transform_input)(const float* const* pixels, const WinogradTile& tile);
  void (*transform_output)(const WinogradTile& tile, const WinogradOutput& output);
};

/// The nine taps of `depth` rows of a panel, as [depth, 9, width], to one line of F(4x4, 3x3)'s
/// positions, as [6, depth, width].
struct WinogradWeights {
  const float* taps;
  int64_t depth;
  int64_t width;
  int64_t line;
  float* values;
};

/// Six products of `size` values, in whole vectors, to as many values of each of `lines` lines.
struct WinogradLinesOutput {
  const float* products;
  int64_t size;
  Activation activation;
  float* out;
  int64_t line_stride;
  int64_t lines;
};

/// F(3, 4), down the columns of an image.
struct WinogradLinesKernels {
  /// Of six lines of `size` values, in whole vectors, in place.
  void (*transform_input)(float* lines, int64_t size);
  void (*transform_output)(const WinogradLinesOutput& output);
};

/// The tokens of one head.
template <class Float>
struct TokenRows {
  Float* first;
  int64_t count;
  int64_t depth;
  int64_t stride;
};

/// Attention for up to a panel's width of queries.
struct AttentionPanel {
  TokenRows<const float> queries;
  TokenRows<const float> keys;
  TokenRows<float> out;
  /// [keys, whole vectors], in place or packed.
  const float* values;
  int64_t value_stride;
  int64_t value_panel_stride;
  /// The mask is one row for all the queries, unless it is [keys, panel width].
  SoftmaxTerms terms;
  bool mask_is_panel;
  /// Scratch memory: [depth, panel width], and [keys in whole tiles, score stride].
  float* packed_queries;
  float* scores;
  /// Fetched meanwhile, in this order, as far as the time goes.
  std::array<PrefetchRange, 4> prefetch;
};

/// The results that a depthwise tile holds side by side. Common image widths are multiples of it.
inline constexpr int64_t kDepthwisePixels = 7;

/// Whether the activation needs so few registers that a kernel can apply it to its sums. The others
/// take a pass over the result, while that is still in cache.
constexpr bool is_clamp(Activation activation) {
  return activation == Activation::none || activation == Activation::relu ||
         activation == Activation::relu6;
}

/// Those of ReLU or ReLU6, and none for any other activation.
struct ClampBounds {
  explicit constexpr ClampBounds(Activation activation)
      : low(activation != Activation::none && is_clamp(activation) ? 0 : -kNone),
        high(activation == Activation::relu6 ? 6 : kNone) {}
  static constexpr float kNone = std::numeric_limits<float>::infinity();
  float low;
  float high;
};

/// Neighbouring pixels of one line of a result, for all channels: sum + bias + residual, clamped.
struct DepthwiseTile {
  /// For each of `lines` lines of the window, the input pixels that the tile spans.
  const float* const* pixels;
  int64_t lines;
  /// [lines, window width, channels of a group, channels]
  const float* weights;
  /// A vector's lanes at least.
  int64_t channels;
  const float* bias;
  const float* residual;
  float* out;
  int64_t count;
  ClampBounds bounds;
};

/// For one width and stride of the window. Width 1 serves any window, with a line for each tap.
struct DepthwiseKernel {
  int64_t width;
  int64_t stride;
  int64_t group_channels;
  void (*run)(const DepthwiseTile& tile);
};

/// Lines of a 3x3 depthwise convolution with padding 1, for one panel of channels.
struct DepthwisePanel {
  /// The lines of the input that they span, padding included. Each is [in_width, panel width].
  const float* const* lines;
  int64_t out_lines;
  int64_t in_width;
  /// `kDepthwisePixels` at least.
  int64_t out_width;
  /// Whole vectors, up to the panel width.
  int64_t panel_channels;
  /// From one tap of the weights, or one pixel of the result, to the next.
  int64_t channels;
  const float* weights;
  const float* bias;
  float* out;
  ClampBounds bounds;
};

struct SimdKernels {
  std::string_view name;
  Tuning tuning;
  /// NR: the columns of a register tile, and so of a packed panel.
  int64_t panel_width;
  RowKernels rows;
  SharedRows shared;
  void (*gemm)(const GemmBlock& block);
  /// Copies the block's A, balanced and in the order of the tiles. Its segments are whole vectors.
  void (*balance_rows)(const GemmBlock& block, const float* factors, float* out, RowScale* scales);
  /// By `FastForm`.
  std::array<WinogradKernels, kFastForms.size()> winograd;
  void (*winograd_weights)(const WinogradWeights& weights);
  WinogradLinesKernels winograd_lines;
  void (*attend)(const AttentionPanel& panel);
  /// From one key's scores to the next's.
  int64_t score_stride;
  /// Does multiply-adds on registers alone, as fast as the core can, and returns their FLOPs.
  int64_t (*spin_multiply_adds)(int64_t rounds);
  int64_t lanes;
  std::span<const DepthwiseKernel> depthwise;
  /// For strides 1 and 2.
  std::array<void (*)(const DepthwisePanel&), 2> depthwise_panel;
};

/// The targets that this CPU runs, best first. There is always one.
std::span<const SimdKernels* const> supported_simd_kernels();

}  // namespace tenscope::detail::cpu
