// Attention in one kernel, on tensor cores, after Dao, "FlashAttention-2" (2023). A block takes 64
// queries of one head, 16 for each warp, and passes over the keys and values in tiles of 64. Scores
// stay in registers, in f32, and each tile rescales the softmax so far.
#pragma once

#include "cuda/elements/index.hpp"

namespace tenscope::detail::cuda {

/// q, k and v have the result's type, which has 16 bits. Their rows are contiguous and aligned to
/// 16 bytes. The result is [batch, queries, heads, value depth].
struct FusedAttention {
  static constexpr int kThreads = 128;
  static constexpr int kTileRows = 64;
  static constexpr int kMostDepth = 128;

  struct Heads {
    const void* data = nullptr;
    /// Of the batch, the head and the token.
    int64_t strides[3] = {};
    int tokens = 0;
    int depth = 0;
  };
  Heads q, k, v;
  Destination out;
  /// Of the result's type or f32, if it has data.
  Source mask;
  int64_t mask_strides[4] = {};
  int64_t batches = 0;
  Divisor heads, query_tiles;
  float scale = 1;
  bool zeros_if_all_masked = false;

  constexpr int64_t blocks() const { return batches * heads.value() * query_tiles.value(); }
};

/// Its form. Shallower heads are filled up with zeros.
template <class T, int kDepth>
struct HeadsOf {};

using AttentionKernels = KernelList<FusedAttention>;

#ifdef __CUDACC__

template <class T, int kDepth>
class AttentionBlock {
 public:
  static constexpr int kTileRows = FusedAttention::kTileRows;
  /// The 16 spare bytes put the rows that `ldmatrix` reads together into different banks.
  using Tile = T[kTileRows][kDepth + 8];

  TENSCOPE_DEVICE AttentionBlock(const FusedAttention& arguments, Tile& keys, Tile& values)
      : in_(arguments), keys_(keys), values_(values) {
    first_query_ = in_.query_tiles.split(batch_) * kTileRows;
    head_ = in_.heads.split(batch_);
  }

  TENSCOPE_DEVICE void run() {
    copy_tile(values_, in_.q, first_query_);
    copy_tile(keys_, in_.k, 0);
    finish_copies();
#pragma unroll
    for (int d = 0; d < kDepth / 16; ++d) {
      queries_[d] = load_tiles(&values_[warp_row_ + lane_ % 16][16 * d + lane_ / 16 * 8]);
    }
    int first_key = 0;
#pragma unroll 1
    for (; in_.k.tokens - first_key > 16; first_key += kTileRows) add_keys<kTileRows>(first_key);
    // As ViT's last 5 of 197 are.
    if (first_key < in_.k.tokens) add_keys<16>(first_key);
    if (has_queries()) write_results();
  }

 private:
  static constexpr int kPacksPerRow = kDepth / 8;

  TENSCOPE_DEVICE bool has_queries() const { return first_query_ + warp_row_ < in_.q.tokens; }
  /// A thread has two rows of its warp's 16, and shares each with three other threads.
  TENSCOPE_DEVICE int own_row(int half) const { return warp_row_ + lane_ / 4 + 8 * half; }
  TENSCOPE_DEVICE int own_column(int tile) const { return 8 * tile + lane_ % 4 * 2; }

  template <class Op>
  TENSCOPE_DEVICE static float across_row(Op op, float value) {
    value = op(value, __shfl_xor_sync(~0U, value, 1));
    return op(value, __shfl_xor_sync(~0U, value, 2));
  }

  TENSCOPE_DEVICE void copy_tile(Tile& tile, const FusedAttention::Heads& from, int first) const {
    constexpr int kRowsAtOnce = FusedAttention::kThreads / kPacksPerRow;
    const int column = static_cast<int>(threadIdx.x % kPacksPerRow) * 8;
    const T* const head =
        static_cast<const T*>(from.data) + batch_ * from.strides[0] + head_ * from.strides[1];
#pragma unroll
    for (int turn = 0; turn < kTileRows / kRowsAtOnce; ++turn) {
      const int row = turn * kRowsAtOnce + static_cast<int>(threadIdx.x / kPacksPerRow);
      const bool exists = first + row < from.tokens && column < from.depth;
      start_copy(&tile[row][column],
                 exists ? head + (first + row) * from.strides[2] + column : head, exists);
    }
  }

  // The values arrive while the scores are computed, and the next keys while the values are mixed.
  template <int kKeys>
  TENSCOPE_DEVICE void add_keys(int first_key) {
    float scores[kKeys / 8][4] = {};
    finish_copies();
    copy_tile(values_, in_.v, first_key);
    if (has_queries()) score(scores);
    finish_copies();
    if (first_key + kTileRows < in_.k.tokens) copy_tile(keys_, in_.k, first_key + kTileRows);
    if (!has_queries()) return;
    scale_and_mask(scores, first_key);
    weigh(scores);
    mix(scores);
  }

  template <int kTiles>
  TENSCOPE_DEVICE void score(float (&scores)[kTiles][4]) const {
#pragma unroll
    for (int d = 0; d < kDepth / 16; ++d) {
#pragma unroll
      for (int t = 0; t < kTiles; t += 2) {
        const uint4 keys =
            load_tiles(&keys_[8 * t + lane_ % 8 + lane_ / 16 * 8][16 * d + lane_ / 8 % 2 * 8]);
        multiply_add<T>(scores[t], queries_[d], keys.x, keys.y);
        multiply_add<T>(scores[t + 1], queries_[d], keys.z, keys.w);
      }
    }
  }

  template <int kTiles>
  TENSCOPE_DEVICE void scale_and_mask(float (&scores)[kTiles][4], int first_key) const {
    const auto change = [&](auto changed) {
#pragma unroll
      for (int t = 0; t < kTiles; ++t) {
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          scores[t][i] = changed(scores[t][i], i / 2, first_key + own_column(t) + i % 2);
        }
      }
    };
    const auto add_mask = [&](const auto* mask) {
      const int64_t* strides = in_.mask_strides;
      mask += batch_ * strides[0] + head_ * strides[1];
      change([&](float x, int half, int key) {
        const int query = min(first_query_ + own_row(half), in_.q.tokens - 1);
        return x + widen(mask[query * strides[2] + min(key, in_.k.tokens - 1) * strides[3]]);
      });
    };
    change([&](float x, int, int) { return x * in_.scale; });
    if (in_.mask.data != nullptr && in_.mask.dtype == DType::f32) {
      add_mask(static_cast<const float*>(in_.mask.data));
    } else if (in_.mask.data != nullptr) {
      add_mask(static_cast<const T*>(in_.mask.data));
    }
    if (first_key + 8 * kTiles > in_.k.tokens) {
      change([&](float x, int, int key) { return key < in_.k.tokens ? x : -INFINITY; });
    }
  }

  // Turns scores into weights. A NaN is passed over by the maximum, and reaches the sums.
  template <int kTiles>
  TENSCOPE_DEVICE void weigh(float (&scores)[kTiles][4]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float largest = largest_[half];
#pragma unroll
      for (const auto& tile : scores) {
        largest = fmaxf(largest, fmaxf(tile[2 * half], tile[2 * half + 1]));
      }
      largest = across_row([](float a, float b) { return fmaxf(a, b); }, largest);
      const float origin = largest == -INFINITY ? 0 : largest;
      const float shrink = flushed_exp(largest_[half] - origin);
      largest_[half] = largest;
      total_[half] *= shrink;
#pragma unroll
      for (int i = 2 * half; i < 2 * half + 2; ++i) {
#pragma unroll
        for (auto& tile : sums_) tile[i] *= shrink;
#pragma unroll
        for (auto& tile : scores) total_[half] += tile[i] = flushed_exp(tile[i] - origin);
      }
    }
  }

  template <int kTiles>
  TENSCOPE_DEVICE void mix(const float (&weights)[kTiles][4]) {
#pragma unroll
    for (int t = 0; t < kTiles; t += 2) {
      const auto pair = [&](int tile, int half) {
        return narrow_pair<T>(weights[tile][2 * half], weights[tile][2 * half + 1]);
      };
      const uint4 factors = {pair(t, 0), pair(t, 1), pair(t + 1, 0), pair(t + 1, 1)};
#pragma unroll
      for (int d = 0; d < kDepth / 8; d += 2) {
        const uint4 values =
            load_transposed_tiles(&values_[8 * t + lane_ % 16][8 * d + lane_ / 16 * 8]);
        multiply_add<T>(sums_[d], factors, values.x, values.y);
        multiply_add<T>(sums_[d + 1], factors, values.z, values.w);
      }
    }
  }

  // Through the warp's own rows of the keys' tile, so that each store to memory has 16 bytes.
  TENSCOPE_DEVICE void write_results() {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float total = across_row(Sum{}, total_[half]);
      const float scale = total == 0 && in_.zeros_if_all_masked ? 0 : 1 / total;
#pragma unroll
      for (int d = 0; d < kDepth / 8; ++d) {
        *reinterpret_cast<uint32_t*>(&keys_[own_row(half)][own_column(d)]) =
            narrow_pair<T>(sums_[d][2 * half] * scale, sums_[d][2 * half + 1] * scale);
      }
    }
    __syncwarp();
#pragma unroll
    for (int turn = 0; turn < 16 * kPacksPerRow / kWarpThreads; ++turn) {
      const int row = warp_row_ + (turn * kWarpThreads + lane_) / kPacksPerRow;
      const int column = lane_ % kPacksPerRow * 8;
      if (first_query_ + row >= in_.q.tokens || column >= in_.v.depth) continue;
      const int64_t token = int64_t{batch_} * in_.q.tokens + first_query_ + row;
      T* const to = static_cast<T*>(in_.out.data) +
                    (token * in_.heads.value() + head_) * in_.v.depth + column;
      *reinterpret_cast<uint4*>(to) = *reinterpret_cast<const uint4*>(&keys_[row][column]);
    }
  }

  const FusedAttention& in_;
  Tile& keys_;
  Tile& values_;
  int lane_ = static_cast<int>(threadIdx.x % kWarpThreads);
  int warp_row_ = static_cast<int>(threadIdx.x / kWarpThreads) * 16;
  int batch_ = static_cast<int>(blockIdx.x);
  int head_ = 0, first_query_ = 0;
  uint4 queries_[kDepth / 16];
  /// For the thread's two rows: the values so far, times their weights; its share of the sum of
  /// those weights; and the score that they are relative to.
  float sums_[kDepth / 8][4] = {};
  float total_[2] = {};
  float largest_[2] = {-INFINITY, -INFINITY};
};

template <class T, int kDepth>
TENSCOPE_DEVICE void run(const FusedAttention& attention, HeadsOf<T, kDepth>) {
  using Block = AttentionBlock<T, kDepth>;
  __shared__ __align__(16) typename Block::Tile keys;
  __shared__ __align__(16) typename Block::Tile values;
  Block(attention, keys, values).run();
}

#endif

}  // namespace tenscope::detail::cuda
