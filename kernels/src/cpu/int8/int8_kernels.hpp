// The int8 routines that are compiled once for each SIMD target. The rest of this folder is plain
// C++ that cuts the work into blocks for them.
//
// Every product is a sum of dot products of 32-bit words, which hold four 8-bit values or two
// 16-bit ones. Nothing saturates, so the sums are the same on every target.
#pragma once

#include <array>
#include <span>
#include <string_view>
#include <vector>

#include "cpu/row_kernels.hpp"
#include "tenscope/detail/ops/quantized.hpp"

namespace tenscope::detail::cpu {

/// From u8 to what an instruction multiplies: u8, or the value less 128 as i8 or as i16.
enum class Conversion : uint8_t { copy, flip, widen };

constexpr int64_t value_bytes(Conversion conversion) {
  return conversion == Conversion::widen ? 2 : 1;
}
constexpr int32_t offset_of(Conversion conversion) {
  return conversion == Conversion::copy ? 0 : 128;
}

inline constexpr int64_t kWordBytes = 4;
/// MR: the rows of a register tile.
inline constexpr int64_t kInt8TileRows = 6;
/// The columns whose sums go through the epilogue together. Every panel width divides it.
inline constexpr int64_t kInt8BlockColumns = 64;
/// What a routine may read past the end of a buffer of words.
inline constexpr int64_t kOverreadBytes = kInt8BlockColumns * kWordBytes;

/// What `Int8ProductOp` does after its sums, for a block of them.
struct Int8Epilogue {
  int64_t rows = 0;
  int64_t columns = 0;
  /// May be overwritten.
  int32_t* sums = nullptr;
  int64_t sums_stride = 0;
  /// One for each column, padded to whole vectors. Null scales are 1, and null biases 0.
  const float* scales = nullptr;
  const float* biases = nullptr;
  const int32_t* column_sums = nullptr;
  /// A's scale, unless each row has its own. Zero points of rows are not in the sums yet.
  float scale = 1;
  const float* row_scales = nullptr;
  const uint8_t* row_zeros = nullptr;

  /// If set, the row of `out` for each row of sums, or -1 for none.
  const int64_t* positions = nullptr;
  DType result = DType::f32;
  void* out = nullptr;
  int64_t out_stride = 0;
  Quantization output;
  /// At most one. It is laid out like `out`, which it may be.
  const float* float_residual = nullptr;
  const uint8_t* byte_residual = nullptr;
  Quantization residual;
  Activation activation = Activation::none;
  /// For the activations that are no clamp.
  const RowKernels* float_rows = nullptr;

  /// The usual one between two convolutions.
  bool is_calibrated() const {
    using enum Activation;
    return result == DType::u8 && row_scales == nullptr && row_zeros == nullptr &&
           float_residual == nullptr &&
           (activation == none || activation == relu || activation == relu6);
  }
};

/// sums = (A - zero) times one panel of B, for whole vectors of columns.
struct Int8Block {
  int64_t rows = 0;
  int64_t columns = 0;
  /// Segment s of row r has `words` words, from a[r] + a_offset + segments[s] on.
  const std::byte* const* a = nullptr;
  int64_t a_offset = 0;
  std::span<const int64_t> segments;
  int64_t words = 0;
  /// In a depthwise product each column has a word of its own, and the next ones lie this far on.
  int64_t word_stride = kWordBytes;

  /// For each word of depth, `panel_step` bytes that hold the values of each column in turn.
  const std::byte* panel = nullptr;
  int64_t panel_step = 0;
  /// Needed unless `zero` is 0.
  const int32_t* column_sums = nullptr;
  int32_t zero = 0;

  int32_t* sums = nullptr;
  int64_t sums_stride = 0;
  /// If set, it takes the sums from the registers, as its columns from `epilogue_column` on. It
  /// must be calibrated, and the format one of bytes.
  const Int8Epilogue* epilogue = nullptr;
  int64_t epilogue_column = 0;

  /// Prefetched, this many bytes further at each word of each tile. The routine moves it on.
  uintptr_t ahead = 0;
  int64_t ahead_step = 0;
  /// Each tile also prefetches these bytes of its rows, which the epilogue is about to touch.
  const std::byte* destination = nullptr;
  int64_t destination_stride = 0;
  int64_t destination_bytes = 0;
};

/// One pair of operand types, and the routines for it.
struct Int8Format {
  Conversion a;
  /// Of a weight in a panel: 1 or 2. Where A is wider, weights are widened as they are loaded.
  int64_t weight_bytes;
  void (*multiply)(Int8Block& block);
  void (*multiply_depthwise)(Int8Block& block);

  int64_t values_per_word() const { return kWordBytes / value_bytes(a); }
};

/// Rows of floats, each quantised to its own range.
struct DynamicRows {
  int64_t rows = 0;
  int64_t size = 0;
  const float* x = nullptr;
  int64_t x_stride = 0;
  uint8_t* out = nullptr;
  int64_t out_stride = 0;
  float* scales = nullptr;
  uint8_t* zeros = nullptr;
};

/// From the sums of queries times keys to the u8 weights of the values, for a few queries.
struct Int8Softmax {
  static constexpr int64_t kMostRows = 24;
  int64_t rows = 0;
  int64_t keys = 0;
  /// Overwritten. Arrays along the keys are padded to whole vectors.
  int32_t* sums = nullptr;
  int64_t sums_stride = 0;
  const float* query_scales = nullptr;
  const float* key_scales = nullptr;
  const float* value_scales = nullptr;
  /// Those of the first row.
  SoftmaxTerms terms;
  int64_t mask_stride = 0;

  /// out * out_scales is the softmax times the values' scales.
  uint8_t* out = nullptr;
  int64_t out_stride = 0;
  float* out_scales = nullptr;
};

/// A tile of Winograd's F(4x4, 3x3) has 6x6 values for each channel.
inline constexpr int64_t kWinogradSpan = 6;
inline constexpr int64_t kWinogradPositions = kWinogradSpan * kWinogradSpan;
/// What three weights in a line are multiplied by at each of the six points: the transform times
/// 24, and at the last point times 6.
inline constexpr std::array<std::array<int16_t, 3>, kWinogradSpan> kWinogradFactors = {
    {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}};

/// 6x6 pixels of u8, to i16 values that are `position_stride` apart. Works in whole vectors.
struct Int8WinogradInput {
  const uint8_t* pixels;
  int64_t line_stride;
  int64_t channels;
  int16_t* values;
  int64_t position_stride;
};

/// The nine taps of `count` i8 weights, to the i16 values of one line of six positions.
struct Int8WinogradWeights {
  const std::byte* taps;
  int64_t tap_stride;
  /// In whole vectors. The positions are this far apart.
  int64_t count;
  int64_t line;
  int16_t* values;
};

/// The products of a tile, to the sums of its 4x4 pixels. Both have `columns` in whole vectors.
struct Int8WinogradOutput {
  const int32_t* products;
  int64_t position_stride;
  int64_t columns;
  const int32_t* column_sums;
  int32_t zero_point;
  int32_t* sums;
  /// Whether `sums` hold those of earlier channels, with the zero point's share for all.
  bool accumulate;
};

/// The least and the greatest of some values and 0. Both are NaN if a value is not finite.
struct ValueRange {
  float low = 0;
  float high = 0;
};

/// As ONNX's DynamicQuantizeLinear has it.
inline Quantization quantization_for(ValueRange range) {
  const float scale = range.high - range.low < 0x1p-118F ? 1 : (range.high - range.low) / 255;
  // Adding this rounds to a whole number, with no call to the maths library.
  constexpr float kRounder = 0x1p23F;
  const float zero = -range.low / scale;
  return {scale, zero > 0 ? static_cast<int32_t>(std::min(zero, 255.0F) + kRounder - kRounder) : 0};
}

struct Int8Kernels {
  std::string_view name;
  /// The name of the `SimdKernels` that go with it.
  std::string_view float_target;
  /// Of 32 bits.
  int64_t lanes;
  /// NR: the columns of a register tile.
  int64_t panel_width;
  /// For weights with bounded pairs, which a depthwise product lacks; for any that fit 8 bits; and
  /// for those that need 16.
  Int8Format bounded;
  Int8Format narrow;
  Int8Format wide;
  /// Multiplies in the bounded format on registers alone, and returns twice the multiply-adds.
  int64_t (*spin)(int64_t rounds);

  void (*finish)(const Int8Epilogue& epilogue);
  void (*softmax)(const Int8Softmax& softmax);
  void (*winograd_input)(const Int8WinogradInput& tile);
  void (*winograd_weights)(const Int8WinogradWeights& weights);
  void (*winograd_output)(const Int8WinogradOutput& tile);

  void (*convert)(Conversion, std::span<const uint8_t> x, void* out);
  /// Word i holds value i of each line, converted. A word of 16-bit values takes two lines.
  void (*interleave)(Conversion, const std::array<const uint8_t*, 4>& lines, int64_t count,
                     void* words);
  /// Three planes, `plane_stride` apart, to pixels.
  void (*interleave_planes)(const uint8_t* planes, int64_t plane_stride, int64_t count,
                            uint8_t* pixels);
  ValueRange (*range)(std::span<const float> x);
  void (*quantize)(const float* x, Quantization quantization, std::span<uint8_t> out);
  void (*quantize_rows)(const DynamicRows& rows);
  /// With symmetric ranges and the zero point 128, so `zeros` is not written.
  void (*quantize_tokens)(const DynamicRows& rows);
  void (*dequantize)(const uint8_t* x, Quantization quantization, std::span<float> out);
  void (*add)(const Int8AddOp& op, const uint8_t* a, const uint8_t* b, std::span<uint8_t> out);
  /// Only the first row may be `out`.
  void (*maximum)(std::span<const uint8_t* const> rows, std::span<uint8_t> out);

  /// Whether one instruction sums four products of bytes.
  bool has_dot() const { return narrow.a != Conversion::widen; }
};

/// All that this build has, best first.
std::vector<const Int8Kernels*> compiled_int8_kernels();
/// Those that this CPU runs, best first. Each SIMD target has one with its own name.
std::span<const Int8Kernels* const> supported_int8_kernels();

}  // namespace tenscope::detail::cpu
