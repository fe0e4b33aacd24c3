// The raw events of a session, as a trace writer needs them. Times count from the session's start.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tenscope/scope.hpp"

namespace tenscope::detail {

enum class SiteType : uint8_t { op, scope, run, instant, counter, allocation };

/// What stays the same from one event of a place in the code to the next.
struct Site {
  SiteType type = SiteType::op;
  Tag tag = Tag::none;
  std::string name;
  std::string file, function;
  int line = 0;

  // Of ops alone.
  std::string kind, layer, kernel, precision, node, node_op;
  std::vector<std::string> absorbed, absorbed_layers;
  std::vector<std::vector<int64_t>> input_shapes;
  std::vector<int64_t> output_shape;
  int64_t flops = 0, executed_flops = 0, bytes = 0;
  int32_t step = -1;
  bool fusable = false;
  std::optional<int64_t> tuned_flops;
};

/// A thread, or a GPU stream. A thread that starts after another has ended may inherit its track.
struct Track {
  bool gpu = false;
  int32_t number = 0;
};

struct TraceEvent {
  uint32_t site = 0, track = 0;  ///< indices into the trace's tables
  int64_t start_ns = 0, end_ns = 0;
  int64_t executed_flops = 0, bytes = 0;  ///< an op's, or those declared for a scope
  double value = 0;                       ///< a counter's
};

/// A ledger from this time until the next point. `live_bytes` is where the span ends.
struct MemoryPoint {
  int64_t time_ns = 0;
  int64_t live_bytes = 0, most_live_bytes = 0, reserved_bytes = 0;
};

struct MemorySeries {
  int32_t device = -1;
  std::vector<MemoryPoint> points;
};

/// One reading of the sampler. CPU time and periods are running totals.
struct Sample {
  int64_t time_ns = 0;
  std::optional<int64_t> cpu_ns, resident_bytes;
  std::optional<int64_t> periods, throttled_periods;
  std::optional<double> gpu_percent;
  std::optional<int64_t> gpu_memory_bytes;
};

struct Trace {
  std::vector<Site> sites;
  std::vector<Track> tracks;
  std::vector<TraceEvent> events;  ///< by start; of two that start together, the longer first
  std::vector<MemorySeries> memory;
  std::vector<Sample> samples;
  int64_t dropped_events = 0;
};

}  // namespace tenscope::detail
