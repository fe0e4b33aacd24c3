#include "report/abridge.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "report/fields.hpp"
#include "saturating.hpp"

namespace tenscope::detail {
namespace {

/// Enough to bound a p99.9.
constexpr size_t kMostSavedSamples = 10'000;
/// For the tables of one model's default sweep, which has up to four results.
constexpr size_t kSavedTableBytes = 3'600'000;
constexpr size_t kMostSharingResults = 4;

/// The indices of `values`, smallest value first.
std::vector<size_t> rising_order(std::vector<double> values) {
  std::ranges::replace_if(
      values, [](double value) { return std::isnan(value); }, 0.0);
  std::vector<size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t i) { return values[i]; });
  return order;
}

/// In their order.
template <class Row>
void keep_only(std::vector<Row>& rows, std::vector<size_t> indices) {
  std::ranges::sort(indices);
  std::vector<Row> kept;
  kept.reserve(indices.size());
  for (const size_t i : indices) kept.push_back(std::move(rows[i]));
  rows = std::move(kept);
}

// Evenly spaced by rank, so that any percentile of those kept is within 0.01 points of the truth.
void thin(std::vector<double>& samples) {
  if (samples.size() <= kMostSavedSamples) return;
  const std::vector<size_t> order = rising_order(samples);
  std::vector<size_t> kept(kMostSavedSamples);
  for (size_t i = 0; i < kept.size(); ++i)
    kept[i] = order[i * (order.size() - 1) / (kept.size() - 1)];
  keep_only(samples, std::move(kept));
}

/// About what the value takes as JSON on one line.
template <class T>
size_t json_bytes(const T& value) {
  size_t bytes = 2;
  if constexpr (kIsA<T, std::optional>) {
    return value ? json_bytes(*value) : 4;
  } else if constexpr (std::is_same_v<T, std::string>) {
    bytes += value.size();
  } else if constexpr (std::is_floating_point_v<T>) {
    return 18;
  } else if constexpr (std::is_integral_v<T>) {
    return std::to_string(value).size();
  } else if constexpr (kIsA<T, std::vector>) {
    for (const auto& element : value) bytes += json_bytes(element) + 1;
  } else {
    for_each_field(value, [&](std::string_view name, const auto& member) {
      bytes += name.size() + 4 + json_bytes(member);
    });
  }
  return bytes;
}

/// Keeps the rows of the most `weight` that fit, and of equal ones the first: so a layer's parents
/// stay with it. Returns the bytes that are left over.
template <class Row, class Weight>
size_t keep_largest_rows(std::vector<Row>& rows, Weight Row::*weight, size_t bytes,
                         int64_t& omitted) {
  constexpr size_t kIndentBytes = 12;
  std::vector<double> lightness;
  lightness.reserve(rows.size());
  for (const Row& row : rows) lightness.push_back(-static_cast<double>(row.*weight));
  std::vector<size_t> order = rising_order(std::move(lightness));
  size_t count = 0;
  for (; count < order.size(); ++count) {
    const size_t needed = json_bytes(rows[order[count]]) + kIndentBytes;
    if (needed > bytes) break;
    bytes -= needed;
  }
  omitted = saturating_sum(omitted, static_cast<int64_t>(rows.size() - count));
  order.resize(count);
  keep_only(rows, std::move(order));
  return bytes;
}

}  // namespace

Report abridged(Report report) {
  for (Result& result : report.results) {
    thin(result.samples_ms);
    if (result.load) thin(result.load->samples_ms);
    const size_t share = kSavedTableBytes / std::min(report.results.size(), kMostSharingResults);
    const size_t all = share - std::min(share, json_bytes(result.inputs));
    OmittedRows& omitted = result.omitted;
    // Each table may use what those before it left.
    size_t left = all / 8;
    if (result.memory) {
      left = keep_largest_rows(result.memory->at_peak, &BlockGroup::bytes, left, omitted.at_peak);
    }
    left = keep_largest_rows(result.layers, &GroupStats::total_ms, left + all / 4, omitted.layers);
    keep_largest_rows(result.ops, &OpStats::percent, left + all * 5 / 8, omitted.ops);
  }
  return report;
}

}  // namespace tenscope::detail
