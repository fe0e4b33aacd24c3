// The values that a tensor takes over many samples, in constant memory.
#pragma once

#include <span>
#include <vector>

#include "tenscope/detail/ops/quantized.hpp"

namespace tenscope::detail {

/// A bin for each bf16 number, so no range has to be known first.
class ValueHistogram {
 public:
  explicit ValueHistogram(int64_t channels) : channel_sums_(channels) {}

  /// Pixels, with their channels last.
  void add(std::span<const float> values);

  bool is_finite() const;
  /// The range with the least squared error from rounding and clipping together.
  Quantization best_quantization() const;
  std::vector<float> channel_means() const;

 private:
  std::vector<int64_t> counts_ = std::vector<int64_t>(1 << 16);
  std::vector<double> channel_sums_;
  int64_t pixels_ = 0;
};

}  // namespace tenscope::detail
