#include "plan/later_programs.hpp"

#include <chrono>

namespace tenscope::detail {

std::shared_ptr<Program> LaterPrograms::find(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto known = by_key_.find(key);
  if (known == by_key_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, known->second);
  return known->second->program;
}

std::shared_ptr<Program> LaterPrograms::after(const Program& earlier, Inputs deciding,
                                              FunctionRef<std::shared_ptr<Program>()> make) {
  Key key{earlier.plan.serial(), {}};
  for (const Tensor& value : deciding) {
    key.second.append(reinterpret_cast<const char*>(address_of(value)), value.bytes());
  }
  if (auto known = find(key)) return known;
  const std::lock_guard making(make_mutex_);
  if (auto known = find(key)) return known;
  const auto start = std::chrono::steady_clock::now();
  std::shared_ptr<Program> program = make();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  constexpr int64_t kLeastWeight = 16;
  std::list<Entry> fresh{
      {key, program, kLeastWeight + program->plan.steps() + program->stage.weight}};
  std::list<Entry> stale;  // destroyed after the lock is released
  const std::lock_guard lock(mutex_);
  by_key_.emplace(std::move(key), fresh.begin());
  weight_ += fresh.front().weight;
  bytes_ += program->new_bytes;
  entries_.splice(entries_.begin(), fresh);
  // The newest is spared, since the weights would go with it.
  while ((weight_ > kMostWeight && entries_.size() > 1) ||
         (bytes_ > kMostBytes && entries_.size() > kSpared)) {
    bytes_ -= entries_.back().program->new_bytes;
    weight_ -= entries_.back().weight;
    by_key_.erase(entries_.back().key);
    stale.splice(stale.begin(), entries_, std::prev(entries_.end()));
  }
  ++planning_.plans;
  planning_.ms += time.count();
  return program;
}

LaterPlanning LaterPrograms::planning() const {
  const std::lock_guard lock(mutex_);
  return planning_;
}

}  // namespace tenscope::detail
