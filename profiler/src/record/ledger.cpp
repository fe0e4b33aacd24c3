#include "record/ledger.hpp"

#include <bit>
#include <map>

#include "units.hpp"

namespace tenscope::detail {
namespace {

using Source = MemoryBlock::Source;

size_t index_of(MemoryUse use) { return static_cast<size_t>(use); }

class BlockGrouper {
 public:
  void add(const LiveBlock& block) {
    const Site unknown{.name = block.use == MemoryUse::weights ? "(weights)" : "(outside any op)"};
    const Site& site = block.origin != nullptr ? *block.origin : unknown;
    constexpr std::array kUses = {"weights", "activations", "scratch", "application"};
    BlockGroup fresh{site.name, kUses[index_of(block.use)], site.file, site.line};
    if (block.use == MemoryUse::activations) fresh.shape = site.output_shape;
    // Each thread has its own site for a place in the code, so sites are compared by content.
    Key key{fresh.origin, fresh.use, fresh.file, fresh.line, fresh.shape};
    BlockGroup& group = groups_.try_emplace(std::move(key), std::move(fresh)).first->second;
    ++group.blocks;
    group.bytes += block.bytes;
  }

  std::vector<BlockGroup> largest_first() const {
    std::vector<BlockGroup> groups;
    groups.reserve(groups_.size());
    for (const auto& [key, group] : groups_) groups.push_back(group);
    std::ranges::stable_sort(groups, std::greater{}, &BlockGroup::bytes);
    return groups;
  }

 private:
  using Key = std::tuple<std::string, std::string, std::string, int, std::vector<int64_t>>;
  std::map<Key, BlockGroup> groups_;
};

}  // namespace

Ledger::Ledger(int32_t device, size_t most_points, int64_t start_ns)
    : device_(device), series_(most_points) {
  series_.reserve();
  dead_since_peak_.reserve(blocks_.capacity());
  reset(start_ns);
}

[[gnu::flatten]] void Ledger::add(const MemoryBlock& block, const Site* origin, bool in_run,
                                  int64_t now_ns) {
  if (blocks_.full()) [[unlikely]] {
    dead_since_peak_.reserve(2 * blocks_.capacity());  // so that `remove` never allocates
    blocks_.grow();
  }
  advance(now_ns);
  blocks_.vacancy(block.address) = {block.address, block.bytes, origin,
                                    ++births_,     block.use,   block.source};
  live_bytes_ += block.bytes;
  live_by_use_[index_of(block.use)] += block.bytes;
  run_peak_bytes_ = std::max(run_peak_bytes_, live_bytes_);
  if (live_bytes_ > peak_bytes_) note_peak();

  const auto size = static_cast<uint64_t>(std::max<int64_t>(block.bytes, 1));
  ++totals_.blocks_by_size[std::min<size_t>(std::bit_width(size - 1), 62)];
  if (block.source != Source::plan) {
    ++(block.source == Source::cache ? totals_.from_cache : totals_.from_system);
    totals_.from_application += block.use == MemoryUse::application ? 1 : 0;
    totals_.in_runs += in_run ? 1 : 0;
  }
  note_levels();
}

[[gnu::flatten]] bool Ledger::remove(const void* address, bool application,
                                     int64_t now_ns) noexcept {
  const LiveBlock* block = blocks_.find(address, application);
  if (block == nullptr) return false;
  advance(now_ns);
  live_bytes_ -= block->bytes;
  live_by_use_[index_of(block->use)] -= block->bytes;
  if (block->birth <= births_at_peak_) dead_since_peak_.push_back(*block);
  blocks_.erase(*block);
  note_levels();
  return true;
}

void Ledger::change_reserved(int64_t change_bytes, int64_t now_ns) noexcept {
  advance(now_ns);
  // An allocator may give back what it took before the session began.
  allocator_bytes_ = std::max<int64_t>(0, allocator_bytes_ + change_bytes);
  note_levels();
}

void Ledger::end_run() {
  ++totals_.runs;
  totals_.run_peak_sum += static_cast<double>(run_peak_bytes_);
}

void Ledger::reset(int64_t now_ns) {
  totals_ = {.start_ns = now_ns, .last_ns = now_ns, .births_before = births_};
  series_.clear();
  restart_run_peak();
  note_peak();
  note_levels();
}

/// An allocator holds at least its live blocks, even if it took them before the session began.
int64_t Ledger::reserved_bytes() const {
  return std::max(live_bytes_, allocator_bytes_ + live_by_use_[index_of(MemoryUse::application)]);
}

void Ledger::advance(int64_t now_ns) {
  if (now_ns <= totals_.last_ns) return;  // threads read the clock before they take the lock
  totals_.byte_ns +=
      static_cast<double>(live_bytes_) * static_cast<double>(now_ns - totals_.last_ns);
  totals_.last_ns = now_ns;
}

void Ledger::note_levels() {
  const int64_t reserved = reserved_bytes();
  totals_.most_reserved_bytes = std::max(totals_.most_reserved_bytes, reserved);
  most_reserved_ever_ = std::max(most_reserved_ever_, reserved);
  series_.add({totals_.last_ns - totals_.start_ns, live_bytes_, live_bytes_, reserved});
}

void Ledger::note_peak() {
  peak_bytes_ = live_bytes_;
  peak_by_use_ = live_by_use_;
  births_at_peak_ = births_;
  dead_since_peak_.clear();
}

std::vector<BlockGroup> Ledger::alive_at_peak() const {
  BlockGrouper grouper;
  for (const LiveBlock& block : dead_since_peak_) grouper.add(block);
  blocks_.for_each([&](const LiveBlock& block) {
    if (block.birth <= births_at_peak_) grouper.add(block);
  });
  return grouper.largest_first();
}

/// Weights, scratch and a plan's arena are held by the runtime for as long as a model is in use.
std::vector<BlockGroup> Ledger::leaks() const {
  BlockGrouper grouper;
  blocks_.for_each([&](const LiveBlock& block) {
    const bool held = block.use == MemoryUse::weights || block.use == MemoryUse::scratch ||
                      block.source == Source::plan;
    if (!held && block.bytes > 0 && block.birth > totals_.births_before) grouper.add(block);
  });
  return grouper.largest_first();
}

DeviceMemory Ledger::summary(int64_t now_ns) const {
  const auto& [weights, activations, scratch, application] = peak_by_use_;
  DeviceMemory memory{
      .device = device_,
      .bytes = {weights, activations, scratch, application, peak_bytes_, most_reserved_ever_},
      .allocations = totals_.from_system + totals_.from_cache,
      .system_allocations = totals_.from_system,
      .run_allocations = totals_.in_runs,
      .profile = {.current_bytes = live_bytes_, .at_peak = alive_at_peak(), .leaks = leaks()}};
  MemoryProfile& profile = memory.profile;
  if (totals_.runs > 0) {
    profile.mean_run_peak_bytes = totals_.run_peak_sum / static_cast<double>(totals_.runs);
  }
  now_ns = std::max(now_ns, totals_.last_ns);
  if (now_ns > totals_.start_ns) {
    const double since_last =
        static_cast<double>(live_bytes_) * static_cast<double>(now_ns - totals_.last_ns);
    profile.average_bytes =
        (totals_.byte_ns + since_last) / static_cast<double>(now_ns - totals_.start_ns);
  }
  if (const int64_t requests = memory.allocations - totals_.from_application; requests > 0) {
    profile.cache_hit_percent = percent_of(totals_.from_cache, requests);
  }
  if (totals_.most_reserved_bytes > 0) {
    profile.fragmentation_percent =
        percent_of(totals_.most_reserved_bytes - peak_bytes_, totals_.most_reserved_bytes);
  }
  for (size_t bits = 0; bits < totals_.blocks_by_size.size(); ++bits) {
    const int64_t blocks = totals_.blocks_by_size[bits];
    if (blocks > 0) profile.sizes.push_back({int64_t{1} << bits, blocks});
  }
  return memory;
}

}  // namespace tenscope::detail
