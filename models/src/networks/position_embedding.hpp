#pragma once

#include <map>
#include <mutex>
#include <utility>

#include "tenscope/detail/architecture.hpp"
#include "weight_source.hpp"

namespace tenscope::detail {

/// A ViT's learned "pos_embed": a row for the class token, then one for each patch of a grid.
class PositionEmbedding {
 public:
  PositionEmbedding(const Weights& weights, Size2d grid, const VitConfig& config);

  /// [1, 1 + patches, width], resampled if `grid` is not the stored one. A grid always gives the
  /// same constant, so that plans can share it. Safe to call from several threads.
  Tensor for_grid(Size2d grid);

 private:
  Size2d stored_grid_;
  int64_t width_;
  Resampling resampling_;
  Fill stored_;
  std::mutex mutex_;
  std::map<std::pair<int64_t, int64_t>, Tensor> by_grid_;
};

}  // namespace tenscope::detail
