// ldmatrix and mma. Both see a matrix as tiles of 8 by 8. A tile of 16-bit elements is one register
// of a warp: lane i has row i / 4, and in it the columns 2 * (i % 4) and the next.
#include <cstring>

#include "tenscope/detail/half.hpp"
#include "warp.hpp"

namespace tenscope::testing::ptx {
namespace {

constexpr int kTile = 8;

int row_of(int lane) { return lane / 4; }
int column_of(int lane) { return 2 * (lane % 4); }

void require_whole_warp(const Warp& warp) {
  if (warp.active != kAllLanes) throw Fault("it needs all 32 threads of the warp");
}

// Lanes 8 * t to 8 * t + 7 give the addresses of the rows of tile t.
Action decode_matrix_load(Statement& s) {
  const int count_log2 = s.take_one_of({"x1", "x2", "x4"});
  if (count_log2 < 0 || !s.take("m8n8") || !s.take("b16")) return {};
  const bool transposes = s.take("trans");
  const Space space = s.take_one_of({"shared", "shared::cta"}) < 0 ? Space::generic : Space::shared;
  return [=, results = s.operands(0, 1 << count_log2), address = Address(s, 1)](Warp& warp) {
    require_whole_warp(warp);
    const Lanes addresses = address.in(warp);
    int giver = 0;
    for (const Operand& result : results) {
      uint16_t tile[kTile][kTile];
      for (auto& row : tile) {
        warp.current_lane = giver;
        std::memcpy(
            row, warp.memory.locate(space, addresses[giver], sizeof row, warp.thread(giver), false),
            sizeof row);
        ++giver;
      }
      Lanes pairs;
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const auto element = [&](int column) -> uint64_t {
          return transposes ? tile[column][row_of(lane)] : tile[row_of(lane)][column];
        };
        pairs[lane] = element(column_of(lane)) | element(column_of(lane) + 1) << 16;
      }
      warp.write(result, pairs);
    }
  };
}

// D[16, 8] = A[16, depth] * B[depth, 8] + C. A's tiles go down its columns first. B's are those of
// its transpose. C and D have two tiles, each in two registers of f32.
struct MatrixProduct {
  static constexpr int kRows = 16;
  static constexpr int kMostDepth = 16;
  int depth;
  bool is_bf16;
  std::vector<Operand> d, a, b, c;

  template <class Put>
  void unpack(const Lanes& tile, Put put) const {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      for (int half = 0; half < 2; ++half) {
        const auto bits = static_cast<uint16_t>(tile[lane] >> 16 * half);
        put(row_of(lane), column_of(lane) + half,
            is_bf16 ? detail::bf16_to_float(bits) : detail::f16_to_float(bits));
      }
    }
  }

  void operator()(Warp& warp) const {
    require_whole_warp(warp);
    float left[kRows][kMostDepth];
    float right[kMostDepth][kTile];
    for (int t = 0; t < std::ssize(a); ++t) {
      unpack(warp.read(a[t]),
             [&](int m, int k, float x) { left[t % 2 * kTile + m][t / 2 * kTile + k] = x; });
    }
    for (int t = 0; t < std::ssize(b); ++t) {
      unpack(warp.read(b[t]), [&](int n, int k, float x) { right[t * kTile + k][n] = x; });
    }
    float product[kRows][kTile] = {};
    for (int m = 0; m < kRows; ++m) {
      for (int k = 0; k < depth; ++k) {
        for (int n = 0; n < kTile; ++n) product[m][n] += left[m][k] * right[k][n];
      }
    }
    std::array<Lanes, 4> sums;
    for (int i = 0; i < 4; ++i) {
      const Lanes& addends = warp.read(c[i]);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        sums[i][lane] =
            std::bit_cast<uint32_t>(std::bit_cast<float>(static_cast<uint32_t>(addends[lane])) +
                                    product[i / 2 * kTile + row_of(lane)][column_of(lane) + i % 2]);
      }
    }
    for (int i = 0; i < 4; ++i) warp.write(d[i], sums[i]);
  }
};

Action decode_matrix_product(Statement& s) {
  const int depth = kTile * (s.take_one_of({"m16n8k8", "m16n8k16"}) + 1);
  const bool is_bf16 = s.take("bf16");
  const bool has_factors = is_bf16 ? s.take("bf16") : s.take("f16") && s.take("f16");
  if (depth == 0 || !has_factors || !s.take("f32") || !s.take("f32") || !s.take("row") ||
      !s.take("col")) {
    throw Fault("only m16n8k8 and m16n8k16 are implemented, for f16 and bf16 with f32 sums");
  }
  return MatrixProduct{depth,
                       is_bf16,
                       s.operands(0, 4),
                       s.operands(1, 2 * depth / kTile),
                       s.operands(2, depth / kTile),
                       s.operands(3, 4)};
}

}  // namespace

Action decode_tensor_core(Statement& statement) {
  if (statement.name == "ldmatrix") return decode_matrix_load(statement);
  if (statement.name == "mma") return decode_matrix_product(statement);
  return {};
}

}  // namespace tenscope::testing::ptx
