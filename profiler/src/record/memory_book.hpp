// A session's ledgers, one for each device, behind one lock.
#pragma once

#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "record/ledger.hpp"
#include "record/spin_lock.hpp"

namespace tenscope::detail {

class MemoryBook {
 public:
  MemoryBook(size_t most_points, int64_t start_ns)
      : most_points_(most_points), start_ns_(start_ns) {}

  /// Returns the bytes now alive on the block's device.
  int64_t add(const MemoryBlock& block, const Site* origin, int64_t now_ns) {
    const std::lock_guard lock(guard_);
    Ledger& ledger = ledger_of(block.device);
    ledger.add(block, origin, open_runs_ > 0, now_ns);
    return ledger.live_bytes();
  }

  /// False if no such block is alive.
  bool remove(const void* address, int32_t device, bool application, int64_t now_ns) noexcept {
    const std::lock_guard lock(guard_);
    Ledger* ledger = find(device);
    return ledger != nullptr && ledger->remove(address, application, now_ns);
  }

  int64_t live_bytes(int32_t device) {
    const std::lock_guard lock(guard_);
    const Ledger* ledger = find(device);
    return ledger != nullptr ? ledger->live_bytes() : 0;
  }

  /// The host's peak, and the highest of any GPU.
  std::pair<int64_t, int64_t> peak_bytes() const {
    const std::lock_guard lock(guard_);
    std::pair<int64_t, int64_t> peaks;
    for (const Ledger& ledger : ledgers_) {
      int64_t& peak = ledger.device() < 0 ? peaks.first : peaks.second;
      peak = std::max(peak, ledger.peak_bytes());
    }
    return peaks;
  }

  void change_reserved(int64_t change_bytes, int32_t device, int64_t now_ns) {
    const std::lock_guard lock(guard_);
    ledger_of(device).change_reserved(change_bytes, now_ns);
  }

  void begin_run() {
    const std::lock_guard lock(guard_);
    if (open_runs_++ > 0) return;
    for (Ledger& ledger : ledgers_) ledger.restart_run_peak();
  }

  void end_run(bool counts) {
    const std::lock_guard lock(guard_);
    --open_runs_;
    if (!counts) return;
    for (Ledger& ledger : ledgers_) ledger.end_run();
  }

  void reset(int64_t now_ns) {
    const std::lock_guard lock(guard_);
    start_ns_ = now_ns;
    for (Ledger& ledger : ledgers_) ledger.reset(now_ns);
  }

  /// A copy, so that summing up holds no recording thread back.
  std::vector<Ledger> ledgers() const {
    const std::lock_guard lock(guard_);
    return ledgers_;
  }

 private:
  Ledger* find(int32_t device) {
    for (Ledger& ledger : ledgers_) {
      if (ledger.device() == device) return &ledger;
    }
    return nullptr;
  }

  Ledger& ledger_of(int32_t device) {
    Ledger* ledger = find(device);
    return ledger != nullptr ? *ledger : ledgers_.emplace_back(device, most_points_, start_ns_);
  }

  mutable SpinLock guard_;
  std::vector<Ledger> ledgers_;
  size_t most_points_;
  int64_t start_ns_;
  int64_t open_runs_ = 0;
};

}  // namespace tenscope::detail
