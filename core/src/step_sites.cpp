#include "step_sites.hpp"

#include "tenscope/detail/prefetch.hpp"

namespace tenscope::detail {
namespace {

// Stops at the first number that `visit` refuses. Each list's length comes before it.
template <class Visit>
bool all_numbers(const GraphNode& node, const LoweredNode& lowered, Visit visit) {
  const Cost cost = node.cost();
  const Kernel& kernel = lowered.kernel;
  if (!visit(std::ssize(node.inputs) << 32 | std::ssize(lowered.results)) || !visit(cost.macs) ||
      !visit(cost.elementwise_flops) || !visit(kernel.executed_flops.value_or(-1)) ||
      !visit(reinterpret_cast<intptr_t>(kernel.name.data())) ||
      !visit(reinterpret_cast<intptr_t>(node.origin.where.file_name())) ||
      !visit(node.origin.where.line())) {
    return false;
  }
  for (const Tensor& input : node.inputs) {
    if (!visit(input.defined() ? input.rank() << 8 | static_cast<int>(input.dtype()) : -1)) {
      return false;
    }
    const int64_t* stride = input.strides().begin();
    for (const int64_t size : input.shape()) {
      if (!visit(*stride++ == 0 ? ~size : size)) return false;
    }
  }
  for (const TensorType& result : lowered.results) {
    if (!visit(result.shape.rank() << 8 | static_cast<int>(result.dtype))) return false;
    for (const int64_t size : result.shape) {
      if (!visit(size)) return false;
    }
  }
  return true;
}

}  // namespace

const OpSite& StepSites::find(const GraphNode& node, const LoweredNode& lowered, int32_t step) {
  const auto index = static_cast<size_t>(int64_t{step} + 1);
  if (index >= steps_.size()) steps_.resize(index + 1);
  Known& known = steps_[index];
  const int64_t* next = known.numbers.data();
  if (known.numbers.empty() ||
      !all_numbers(node, lowered, [&](int64_t number) { return *next++ == number; }) ||
      known.origin.kind != node.origin.kind || known.origin.layer != node.origin.layer ||
      known.origin.node != node.origin.node) [[unlikely]] {
    Known fresh{{}, node.origin, site_of(node, lowered, step)};
    all_numbers(node, lowered, [&](int64_t number) {
      fresh.numbers.push_back(number);
      return true;
    });
    known = std::move(fresh);
  }
  if (index + 2 < steps_.size()) {
    constexpr size_t kUsualNumbers = 20;
    prefetch<kUsualNumbers * sizeof(int64_t)>(steps_[index + 1].numbers.data());
    prefetch<sizeof(Known)>(&steps_[index + 2]);
  }
  return *known.site;
}

}  // namespace tenscope::detail
