#include "value_histogram.hpp"

#include <bit>
#include <cmath>

namespace tenscope::detail {
namespace {

uint32_t bin_of(float value) { return (std::bit_cast<uint32_t>(value) + 0x8000) >> 16; }
float value_of(uint32_t bin) { return std::bit_cast<float>(bin << 16); }

struct Bin {
  double value;
  double count;
};

double squared_error(std::span<const Bin> bins, double low, double high) {
  const double step = (high - low) / 255;
  double error = 0;
  for (const auto& [value, count] : bins) {
    const double clipped = value - std::clamp(value, low, high);
    error += count * (clipped * clipped + std::min(value * value, step * step / 12));
  }
  return error;
}

}  // namespace

void ValueHistogram::add(std::span<const float> values) {
  // Half of a ReLU's results are 0, which has no error and would make its bin a bottleneck.
  std::array<uint16_t, 1024> bins;
  for (size_t first = 0; first < values.size(); first += bins.size()) {
    size_t count = 0;
    for (const float value : values.subspan(first, std::min(bins.size(), values.size() - first))) {
      bins[count] = static_cast<uint16_t>(bin_of(value));
      count += value != 0 ? 1 : 0;
    }
    for (const uint16_t bin : std::span(bins).first(count)) ++counts_[bin];
  }
  for (size_t first = 0; first < values.size(); first += channel_sums_.size(), ++pixels_) {
    for (size_t c = 0; c < channel_sums_.size(); ++c) channel_sums_[c] += values[first + c];
  }
}

bool ValueHistogram::is_finite() const {
  return std::ranges::all_of(channel_sums_, [](double sum) { return std::abs(sum) < 0x1p120; });
}

Quantization ValueHistogram::best_quantization() const {
  std::vector<Bin> bins;
  std::array<double, 2> widest = {0, 0};
  for (uint32_t bin = 0; bin < counts_.size(); ++bin) {
    if (counts_[bin] == 0) continue;
    bins.push_back({value_of(bin), static_cast<double>(counts_[bin])});
    widest = {std::min(widest[0], bins.back().value), std::max(widest[1], bins.back().value)};
  }
  if (widest[1] - widest[0] < 0x1p-100) return {};
  // Each end in turn is drawn in, down to a sixteenth of the way.
  std::array<double, 2> best = widest;
  double least = squared_error(bins, best[0], best[1]);
  for (const int end : {1, 0, 1, 0}) {
    std::array<double, 2> range = best;
    for (int step = 0; widest[end] != 0 && step <= 128; ++step) {
      range[end] = widest[end] * std::exp2(-step / 32.0);
      if (const double error = squared_error(bins, range[0], range[1]); error < least) {
        least = error;
        best = range;
      }
    }
  }
  const double scale = (best[1] - best[0]) / 255;
  return {static_cast<float>(scale), static_cast<int32_t>(std::lround(-best[0] / scale))};
}

// To the precision of a bin, so that the last bits of one CPU's fp32 seldom change them.
std::vector<float> ValueHistogram::channel_means() const {
  std::vector<float> means;
  means.reserve(channel_sums_.size());
  for (const double sum : channel_sums_) {
    means.push_back(value_of(bin_of(static_cast<float>(sum / static_cast<double>(pixels_)))));
  }
  return means;
}

}  // namespace tenscope::detail
