// Configurations that a sweep need not measure, since they cannot fit its budget.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "configurations.hpp"

namespace tenscope::detail {

/// A larger batch or input takes no less time and no less memory than a smaller one.
class Pruning {
 public:
  explicit Pruning(const SweepOptions& options);

  void note(const Configuration& configuration, const Result& result);
  /// Empty if it may fit.
  std::optional<std::string> why_hopeless(const Configuration& configuration) const;

 private:
  struct Miss {
    const Configuration* configuration;
    std::string_view budget;
  };

  Budget budget_;
  std::vector<Miss> misses_;
};

}  // namespace tenscope::detail
