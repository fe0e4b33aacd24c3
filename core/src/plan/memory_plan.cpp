#include "tenscope/detail/memory_plan.hpp"

#include <algorithm>
#include <numeric>

#include "tenscope/detail/allocator.hpp"

namespace tenscope::detail {

// The largest block goes first, each at the lowest offset that is free for its whole life, so the
// small ones fill the gaps.
ArenaLayout plan_arena(std::span<const Lifetime> blocks) {
  std::vector<size_t> by_size(blocks.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater{}, [&](size_t i) { return blocks[i].bytes; });

  int steps = 0;
  for (const Lifetime& block : blocks) steps = std::max(steps, block.last_step + 1);
  using Range = std::pair<int64_t, int64_t>;
  std::vector<std::vector<Range>> taken_at_step(steps);

  ArenaLayout layout{std::vector<int64_t>(blocks.size())};
  std::vector<Range> taken;
  for (const size_t index : by_size) {
    const Lifetime& block = blocks[index];
    const auto life =
        std::span(taken_at_step).subspan(block.first_step, block.last_step - block.first_step + 1);
    taken.clear();
    for (const auto& ranges : life) taken.insert(taken.end(), ranges.begin(), ranges.end());
    std::ranges::sort(taken);

    const int64_t bytes = round_up(std::max<int64_t>(block.bytes, 1), kAlignmentBytes);
    int64_t offset = 0;
    for (const auto& [begin, end] : taken) {
      if (begin >= offset + bytes) break;
      offset = std::max(offset, end);
    }
    for (auto& ranges : life) ranges.emplace_back(offset, offset + bytes);
    layout.offsets[index] = offset;
    layout.bytes = std::max(layout.bytes, offset + bytes);
  }
  return layout;
}

}  // namespace tenscope::detail
