#include "analysis/timelines.hpp"

#include <algorithm>

#include "units.hpp"

namespace tenscope::detail {
namespace {

/// Enough for a chart. The trace keeps the finer series.
constexpr size_t kMostPoints = 400;

/// A point for each `value_at(i)` that has a value. Where points merge, the largest stands.
template <class Point, class ValueAt>
std::optional<Timeline> timeline_of(const std::vector<Point>& points, ValueAt value_at) {
  const size_t stride = (points.size() + kMostPoints - 1) / kMostPoints;
  Timeline timeline;
  size_t seen = 0;
  for (size_t i = 0; i < points.size(); ++i) {
    const std::optional<double> value = value_at(i);
    if (!value) continue;
    if (seen++ % stride == 0) {
      timeline.time_ms.push_back(to_ms(points[i].time_ns));
      timeline.values.push_back(*value);
    }
    timeline.values.back() = std::max(timeline.values.back(), *value);
  }
  if (timeline.values.empty()) return {};
  timeline.peak = std::ranges::max(timeline.values);
  return timeline;
}

template <class Point, class Value>
std::optional<Timeline> level_timeline(const std::vector<Point>& points, Value Point::*member) {
  return timeline_of(points, [&](size_t i) { return std::optional<double>(points[i].*member); });
}

/// Each event's work is spread evenly over its time, then summed in equal spans.
std::optional<Timeline> rate_timeline(const Trace& trace, int64_t TraceEvent::*work,
                                      double unit_per_ns) {
  const auto counts = [&](const TraceEvent& e) { return e.*work > 0 && e.end_ns > e.start_ns; };
  int64_t begin = INT64_MAX;
  int64_t end = INT64_MIN;
  for (const TraceEvent& event : trace.events) {
    if (!counts(event)) continue;
    begin = std::min(begin, event.start_ns);
    end = std::max(end, event.end_ns);
  }
  if (begin > end) return {};
  const int64_t width = (end - begin - 1) / int64_t{kMostPoints} + 1;
  Timeline timeline;
  for (int64_t time = begin; time < end; time += width) timeline.time_ms.push_back(to_ms(time));
  timeline.values.resize(timeline.time_ms.size());
  for (const TraceEvent& event : trace.events) {
    if (!counts(event)) continue;
    const double rate = unit_per_ns * static_cast<double>(event.*work) /
                        static_cast<double>(event.end_ns - event.start_ns);
    for (int64_t span = (event.start_ns - begin) / width; begin + span * width < event.end_ns;
         ++span) {
      const int64_t from = begin + span * width;
      const int64_t to = std::min(from + width, end);
      const int64_t overlap = std::min(to, event.end_ns) - std::max(from, event.start_ns);
      timeline.values[span] += rate * static_cast<double>(overlap) / static_cast<double>(to - from);
    }
  }
  timeline.peak = std::ranges::max(timeline.values);
  return timeline;
}

// The kernel adds other threads' time at its ticks, up to 10 ms apart. Over a single sampling
// interval that can read as more cores than there are, so each point looks 100 ms wide.
std::optional<double> cpu_percent_around(const std::vector<Sample>& samples, size_t index) {
  constexpr int64_t kWindowNs = 100'000'000;
  size_t first = index;
  size_t last = index + 1;
  while (samples[last].time_ns - samples[first].time_ns < kWindowNs &&
         last - first + 1 < samples.size()) {
    if (first > 0) --first;
    if (last + 1 < samples.size()) ++last;
  }
  return cpu_percent_between(samples[first], samples[last]);
}

}  // namespace

std::optional<double> cpu_percent_between(const Sample& from, const Sample& to) {
  if (!from.cpu_ns || !to.cpu_ns || to.time_ns <= from.time_ns) return {};
  return percent_of(*to.cpu_ns - *from.cpu_ns, to.time_ns - from.time_ns);
}

Timelines timelines_of(const Snapshot& snapshot, int32_t device) {
  const Trace& trace = *snapshot.trace;
  const std::vector<Sample>& samples = trace.samples;
  Timelines timelines;
  for (const MemorySeries& series : trace.memory) {
    if (series.device != device) continue;
    timelines.live_bytes = level_timeline(series.points, &MemoryPoint::most_live_bytes);
    timelines.reserved_bytes = level_timeline(series.points, &MemoryPoint::reserved_bytes);
  }
  if (snapshot.tracks_compute) {
    timelines.gflops = rate_timeline(trace, &TraceEvent::executed_flops, 1);
    timelines.bytes_per_second = rate_timeline(trace, &TraceEvent::bytes, 1e9);
  }
  timelines.resident_bytes = level_timeline(samples, &Sample::resident_bytes);
  timelines.gpu_percent = level_timeline(samples, &Sample::gpu_percent);
  timelines.gpu_memory_bytes = level_timeline(samples, &Sample::gpu_memory_bytes);
  timelines.cpu_percent = timeline_of(samples, [&](size_t i) {
    return i + 1 < samples.size() ? cpu_percent_around(samples, i) : std::nullopt;
  });
  return timelines;
}

Utilization utilization_of(const std::vector<Sample>& samples) {
  if (samples.empty()) return {};
  const Sample& first = samples.front();
  const Sample& last = samples.back();
  Utilization utilization{.cpu_percent = cpu_percent_between(first, last)};
  if (samples.size() > 1 && first.periods && last.periods) {
    utilization.throttled_percent = percent_of(*last.throttled_periods - *first.throttled_periods,
                                               *last.periods - *first.periods);
  }
  double gpu_sum = 0;
  int gpu_readings = 0;
  for (const Sample& sample : samples) {
    gpu_sum += sample.gpu_percent.value_or(0);
    gpu_readings += sample.gpu_percent ? 1 : 0;
  }
  if (gpu_readings > 0) utilization.gpu_percent = gpu_sum / gpu_readings;
  return utilization;
}

}  // namespace tenscope::detail
