#include "cuda/ops/planner.hpp"

namespace tenscope::detail::cuda {
namespace {

// About what a convolution's patch matrix and product may take together.
constexpr int64_t kMostConvolutionWorkspaceBytes = int64_t{128} << 20;

template <class Description>
const LibraryPlans& find_or_plan(std::map<Description, LibraryPlans>& known, Driver& driver,
                                 const Description& description, int64_t most_workspace_bytes) {
  const auto found = known.find(description);
  if (found != known.end()) return found->second;
  return known.emplace(description, driver.plan(description, most_workspace_bytes)).first->second;
}

}  // namespace

// The workspace sizes are those that cuBLAS's manual recommends.
PlanCache::PlanCache(std::shared_ptr<Driver> driver, const DeviceFacts& facts)
    : driver_(std::move(driver)),
      most_gemm_workspace_bytes_(int64_t{facts.major >= 9 ? 32 : 4} << 20) {}

const LibraryPlans& PlanCache::plans(const Gemm& gemm) const {
  const std::lock_guard lock(mutex_);
  return find_or_plan(gemms_, *driver_, gemm, most_gemm_workspace_bytes_);
}

const LibraryPlans& PlanCache::plans(const Convolution& convolution) const {
  const std::lock_guard lock(mutex_);
  return find_or_plan(convolutions_, *driver_, convolution, kMostConvolutionWorkspaceBytes);
}

}  // namespace tenscope::detail::cuda
