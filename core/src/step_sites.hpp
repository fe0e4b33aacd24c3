// The profiler's entries for the steps of an eager model's last recorded run.
#pragma once

#include "dispatch.hpp"

namespace tenscope::detail {

/// A model mostly repeats its steps, and comparing one with the last run's is cheaper than
/// describing it anew.
class StepSites {
 public:
  /// As `site_of`. It is valid until the next call.
  const OpSite& find(const GraphNode& node, const LoweredNode& lowered, int32_t step);

 private:
  struct Known {
    /// What tells one step from another, number by number.
    std::vector<int64_t> numbers;
    Origin origin;
    std::shared_ptr<const OpSite> site;
  };
  /// The first is for ops outside a run.
  std::vector<Known> steps_;
};

}  // namespace tenscope::detail
