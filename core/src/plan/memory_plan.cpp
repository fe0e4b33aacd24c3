#include "tenscope/detail/memory_plan.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>

#include "tenscope/detail/allocator.hpp"

namespace tenscope::detail {
namespace {

// Ranges of bytes. Those that touch are kept as one.
class Ranges {
 public:
  void add(int64_t begin, int64_t end) {
    auto range = begin_by_end_.lower_bound(begin);
    if (range != begin_by_end_.end() && range->second <= begin && range->first >= end) return;
    while (range != begin_by_end_.end() && range->second <= end) {
      begin = std::min(begin, range->second);
      end = std::max(end, range->first);
      range = begin_by_end_.erase(range);
    }
    begin_by_end_.emplace_hint(range, end, begin);
  }

  /// The lowest offset from `offset` on at which `bytes` are free.
  int64_t first_gap(int64_t offset, int64_t bytes) const {
    auto range = begin_by_end_.upper_bound(offset);
    for (; range != begin_by_end_.end() && range->second < offset + bytes; ++range) {
      offset = range->first;
    }
    return offset;
  }

 private:
  std::map<int64_t, int64_t> begin_by_end_;
};

// The bytes that are taken at each step. It is a binary tree over the steps, so a block costs the
// same however long it lives and however many live beside it.
class Occupancy {
 public:
  explicit Occupancy(size_t steps) : leaves_(std::bit_ceil(steps)), spans_(2 * leaves_) {}

  /// Takes the lowest offset that is free for the block's whole life.
  int64_t place(const Lifetime& block, int64_t bytes) {
    find_spans(block);
    int64_t offset = 0;
    for (int64_t tried = -1; tried != offset;) {
      tried = offset;
      for (const Span* span : within_) offset = span->at_some_step.first_gap(offset, bytes);
      for (const Span* span : at_ends_) offset = span->throughout.first_gap(offset, bytes);
    }
    for (Span* span : within_) {
      span->throughout.add(offset, offset + bytes);
      span->at_some_step.add(offset, offset + bytes);
    }
    for (Span* span : at_ends_) span->at_some_step.add(offset, offset + bytes);
    return offset;
  }

 private:
  // Neither holds what a span around this one has taken throughout.
  struct Span {
    Ranges throughout;
    Ranges at_some_step;
  };

  void find_spans(const Lifetime& block) {
    within_.clear();
    at_ends_.clear();
    const size_t first = leaves_ + block.first_step;
    const size_t last = leaves_ + block.last_step;
    for (size_t begin = first, end = last + 1; begin < end; begin /= 2, end /= 2) {
      if (begin % 2 == 1) within_.push_back(&spans_[begin++]);
      if (end % 2 == 1) within_.push_back(&spans_[--end]);
    }
    for (size_t left = first / 2, right = last / 2; left > 0; left /= 2, right /= 2) {
      at_ends_.push_back(&spans_[left]);
      if (right != left) at_ends_.push_back(&spans_[right]);
    }
  }

  size_t leaves_;
  /// The children of span `i` are `2 i` and `2 i + 1`.
  std::vector<Span> spans_;
  /// The fewest spans that make up a life, and those that hold its first or last step.
  std::vector<Span*> within_;
  std::vector<Span*> at_ends_;
};

}  // namespace

// The largest block goes first, so the small ones fill the gaps.
ArenaLayout plan_arena(std::span<const Lifetime> blocks) {
  std::vector<size_t> by_size(blocks.size());
  std::iota(by_size.begin(), by_size.end(), 0);
  std::ranges::stable_sort(by_size, std::greater{}, [&](size_t i) { return blocks[i].bytes; });

  int steps = 0;
  for (const Lifetime& block : blocks) steps = std::max(steps, block.last_step + 1);
  Occupancy occupancy(steps);
  ArenaLayout layout{std::vector<int64_t>(blocks.size())};
  for (const size_t index : by_size) {
    const int64_t bytes = round_up(std::max<int64_t>(blocks[index].bytes, 1), kAlignmentBytes);
    layout.offsets[index] = occupancy.place(blocks[index], bytes);
    layout.bytes = std::max(layout.bytes, layout.offsets[index] + bytes);
  }
  return layout;
}

}  // namespace tenscope::detail
