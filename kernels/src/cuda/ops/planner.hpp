// The algorithms that NVIDIA's libraries offer for a product or a convolution.
#pragma once

#include <map>
#include <mutex>

#include "cuda/driver.hpp"

namespace tenscope::detail::cuda {

/// Asks the libraries once for each different description, so that eager ops don't ask again.
class PlanCache {
 public:
  PlanCache(std::shared_ptr<Driver> driver, const DeviceFacts& facts);

  const LibraryPlans& plans(const Gemm& gemm) const;
  const LibraryPlans& plans(const Convolution& convolution) const;

 private:
  std::shared_ptr<Driver> driver_;
  int64_t most_gemm_workspace_bytes_;
  mutable std::mutex mutex_;
  mutable std::map<Gemm, LibraryPlans> gemms_;
  mutable std::map<Convolution, LibraryPlans> convolutions_;
};

/// Picks plans while one kernel is built. Variant 0 is the library's first choice.
class Planner {
 public:
  Planner(const PlanCache& cache, bool allows_tf32, size_t variant = 0)
      : cache_(cache), allows_tf32_(allows_tf32), variant_(variant) {}

  bool allows_tf32() const { return allows_tf32_; }
  /// How many variants there are of what was planned so far.
  size_t variants() const { return variants_; }

  /// The variant's plan, or none if the library has no algorithm. Variant 0 is followed by the
  /// others, to fall back on.
  template <class Description>
  LibraryPlans plan(const Description& description) const {
    const LibraryPlans& all = cache_.plans(description);
    variants_ = std::max(variants_, all.size());
    if (variant_ == 0 || all.empty()) return all;
    return {all[std::min(variant_, all.size() - 1)]};
  }

 private:
  const PlanCache& cache_;
  bool allows_tf32_;
  size_t variant_;
  mutable size_t variants_ = 1;
};

}  // namespace tenscope::detail::cuda
