#include "plan/programs.hpp"

#include <algorithm>

namespace tenscope::detail {
namespace {

using detail::type_of;
TensorType type_of(const TensorType& type) { return type; }

template <class Items>
uint64_t hash_of(const Items& inputs) {
  uint64_t hash = 0;
  for (const auto& input : inputs) {
    const TensorType type = type_of(input);
    for (const int64_t size : type.shape) hash = hash * 1'000'003 + size;
  }
  return hash;
}

}  // namespace

template <class Items>
std::shared_ptr<Program> Programs::find(const Items& inputs) {
  const uint64_t hash = hash_of(inputs);
  const auto same = [](const TensorType& known, const auto& given) {
    return known == type_of(given);
  };
  const std::lock_guard lock(mutex_);
  for (Entry& entry : entries_) {
    if (entry.hash != hash || !std::ranges::equal(entry.program->plan.inputs(), inputs, same)) {
      continue;
    }
    entry.last_use = ++uses_;
    return entry.program;
  }
  return nullptr;
}

std::shared_ptr<Program> Programs::for_tensors(Inputs inputs) {
  if (auto known = find(inputs)) return known;
  std::vector<TensorType> types;
  for (const Tensor& input : inputs) types.push_back(type_of(input));
  return for_types(types);
}

std::shared_ptr<Program> Programs::for_types(const std::vector<TensorType>& types, Tune tune) {
  if (auto known = find(types)) return known;
  const std::lock_guard making(make_mutex_);
  if (auto known = find(types)) return known;
  std::shared_ptr<Program> program = make_(types, tune);
  std::shared_ptr<Program> stale;  // destroyed after the lock is released
  const std::lock_guard lock(mutex_);
  stale = take_stalest();
  entries_.push_back({hash_of(types), ++uses_, program});
  return program;
}

void Programs::pin(const std::shared_ptr<Program>& program) {
  const std::lock_guard lock(mutex_);
  const auto entry = std::ranges::find(entries_, program, &Entry::program);
  if (entry != entries_.end()) {
    entry->pinned = true;
  } else {
    entries_.push_back({hash_of(program->plan.inputs()), ++uses_, program, true});
  }
}

// The last loaded program is spared, since the weights would go with it.
std::shared_ptr<Program> Programs::take_stalest() {
  const auto unpinned = [](const Entry& entry) { return !entry.pinned; };
  if (std::ranges::count_if(entries_, unpinned) < kMostUnpinned) return nullptr;
  const auto loaded = [](const Entry& entry) { return entry.program->loaded.load(); };
  const bool spare_loaded = std::ranges::count_if(entries_, loaded) == 1;
  const auto stalest = std::ranges::min_element(entries_, {}, [&](const Entry& entry) {
    return std::pair(!unpinned(entry) || (spare_loaded && loaded(entry)), entry.last_use);
  });
  std::shared_ptr<Program> program = std::move(stalest->program);
  entries_.erase(stalest);
  return program;
}

}  // namespace tenscope::detail
