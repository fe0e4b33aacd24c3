#include "networks/position_embedding.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "tenscope/detail/constant.hpp"

namespace tenscope::detail {
namespace {

// Keys' cubic convolution kernel, whose slope at 1 is `a`.
double cubic(double x, double a) {
  x = std::abs(x);
  if (x < 1) return (x - 1) * ((a + 2) * x * x - x - 1);
  return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

// The share that each of `from` samples has in sample `index` of `to`, as in PyTorch's
// interpolate(mode="bicubic").
std::vector<double> shares(int64_t index, int64_t from, int64_t to, Resampling resampling) {
  const auto real = [](int64_t value) { return static_cast<double>(value); };
  const double scale = real(from) / real(to);
  const double centre = resampling == Resampling::aligned_corners
                            ? real(index * (from - 1)) / real(std::max<int64_t>(to - 1, 1))
                            : (real(index) + 0.5) * scale - 0.5;
  std::vector<double> weights(from);
  if (resampling == Resampling::antialiased) {
    // The kernel widens when shrinking, and what lies outside the grid is left out.
    double total = 0;
    for (int64_t i = 0; i < from; ++i) {
      weights[i] = cubic((real(i) - centre) / std::max(scale, 1.0), -0.5);
      total += weights[i];
    }
    for (double& weight : weights) weight /= total;
  } else {
    // The edge repeats.
    const auto left = static_cast<int64_t>(std::floor(centre));
    for (int64_t i = left - 1; i <= left + 2; ++i) {
      weights[std::clamp<int64_t>(i, 0, from - 1)] += cubic(real(i) - centre, -0.75);
    }
  }
  return weights;
}

// Resamples the outermost axis of `in`, whose items are `item` values each.
void resample_axis(std::span<const float> in, std::span<float> out, int64_t item,
                   Resampling resampling) {
  const int64_t from = std::ssize(in) / item;
  const int64_t to = std::ssize(out) / item;
  std::ranges::fill(out, 0.0F);
  for (int64_t index = 0; index < to; ++index) {
    const std::vector<double> weights = shares(index, from, to, resampling);
    for (int64_t i = 0; i < from; ++i) {
      const auto weight = static_cast<float>(weights[i]);
      if (weight == 0) continue;
      for (int64_t k = 0; k < item; ++k) out[index * item + k] += weight * in[i * item + k];
    }
  }
}

Shape table_shape(Size2d grid, int64_t width) { return {1, 1 + grid.height * grid.width, width}; }

struct Resampler {
  Fill stored;
  Size2d from;
  Size2d to;
  int64_t width;
  Resampling resampling;

  void operator()(std::span<float> out) const {
    std::vector<float> table(table_shape(from, width).elements());
    stored(table);
    std::copy_n(table.begin(), width, out.begin());
    const int64_t old_row = from.width * width;
    const int64_t new_row = to.width * width;
    std::vector<float> rows(to.height * old_row);
    resample_axis(std::span(table).subspan(width), rows, old_row, resampling);
    for (int64_t row = 0; row < to.height; ++row) {
      resample_axis(std::span(rows).subspan(row * old_row, old_row),
                    out.subspan(width + row * new_row, new_row), width, resampling);
    }
  }
};

}  // namespace

PositionEmbedding::PositionEmbedding(const Weights& weights, Size2d grid, const VitConfig& config)
    : stored_grid_(grid),
      width_(config.width),
      resampling_(config.resampling),
      stored_(WeightsAccess::parameter(weights, "pos_embed", table_shape(grid, width_), {-1, 1})) {}

Tensor PositionEmbedding::for_grid(Size2d grid) {
  const std::lock_guard lock(mutex_);
  Tensor& table = by_grid_[{grid.height, grid.width}];
  if (!table.defined()) {
    const Resampler resampled{stored_, stored_grid_, grid, width_, resampling_};
    table = make_constant(table_shape(grid, width_), grid == stored_grid_ ? stored_ : resampled);
  }
  return table;
}

}  // namespace tenscope::detail
