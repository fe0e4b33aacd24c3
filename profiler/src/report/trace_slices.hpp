// A trace's events, arranged so that a viewer can stack them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tenscope/detail/trace.hpp"

namespace tenscope::detail {

/// Two slices of a lane are apart, or one is inside the other. A track has one lane, and more
/// where its scopes overlap.
struct Lane {
  Track track;
  int overflow = 0;  ///< 0 for the track's own lane
};

struct Slice {
  const TraceEvent* event = nullptr;  ///< null for a layer
  uint32_t layer = 0, lane = 0;
  int64_t start_ns = 0, end_ns = 0;
};

struct SlicedTrace {
  std::vector<Lane> lanes;
  std::vector<std::string> layers;  ///< whole paths
  std::vector<Slice> slices;        ///< by start, and the enclosing one first
};

/// Every event but counters, and a slice for each layer around the ops that it ran in a row.
SlicedTrace slice(const Trace& trace);

}  // namespace tenscope::detail
