#include "step_sites.hpp"

namespace tenscope::detail {
namespace {

template <class Visit>
void for_each_number(const GraphNode& node, const LoweredNode& lowered, Visit visit) {
  const Cost cost = node.cost();
  const Kernel& kernel = lowered.kernel;
  visit(cost.macs);
  visit(cost.elementwise_flops);
  visit(kernel.executed_flops.value_or(-1));
  visit(reinterpret_cast<intptr_t>(kernel.name.data()));
  visit(reinterpret_cast<intptr_t>(node.origin.where.file_name()));
  visit(node.origin.where.line());
  for (const Tensor& input : node.inputs) {
    visit(input.defined() ? input.rank() << 8 | static_cast<int>(input.dtype()) : -1);
    for (int axis = 0; axis < input.rank(); ++axis) {
      visit(input.shape()[axis] * 2 + int64_t{input.strides()[axis] == 0});
    }
  }
  for (const TensorType& result : lowered.results) {
    visit(result.shape.rank() << 8 | static_cast<int>(result.dtype));
    for (const int64_t size : result.shape) visit(size);
  }
}

}  // namespace

const OpSite& StepSites::find(const GraphNode& node, const LoweredNode& lowered, int32_t step) {
  const auto index = static_cast<size_t>(int64_t{step} + 1);
  if (index >= steps_.size()) steps_.resize(index + 1);
  Known& known = steps_[index];
  const std::span<const int64_t> numbers = known.numbers;
  size_t count = 0;
  int64_t differences = 0;
  for_each_number(node, lowered, [&](int64_t number) {
    if (count < numbers.size()) differences |= numbers[count] ^ number;
    ++count;
  });
  if (differences != 0 || count != numbers.size() || known.origin.kind != node.origin.kind ||
      known.origin.layer != node.origin.layer || known.origin.node != node.origin.node) {
    Known fresh{{}, node.origin, site_of(node, lowered, step)};
    for_each_number(node, lowered, [&](int64_t number) { fresh.numbers.push_back(number); });
    known = std::move(fresh);
  }
  return *known.site;
}

}  // namespace tenscope::detail
