// The state of a session.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "record/clock.hpp"
#include "record/memory_book.hpp"
#include "record/sampler.hpp"
#include "record/thread_log.hpp"
#include "record/thread_state.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::detail {

/// A node's figures at one moment.
struct NodeReading {
  const Node* node = nullptr;
  Moments moments;
  int64_t first_start_ns = 0, total_ns = 0, self_ns = 0;
  int64_t flops = 0, bytes = 0, allocated_bytes = 0, live_bytes = 0;
};

/// What the session's lock guards, copied out.
struct SessionReading {
  std::vector<NodeReading> nodes;  ///< a parent comes before its children
  std::shared_ptr<const EventBuffer> events;
  int64_t dropped_events = 0;
  int64_t start_ns = 0, now_ns = 0;
  int64_t runs = 0, wall_ns = 0, enabled_ns = 0;
  std::vector<double> run_ms;
  std::vector<std::string> warnings;
};

class Recorder : public std::enable_shared_from_this<Recorder> {
 public:
  /// `enabled` is a switch to use in place of the recorder's own.
  explicit Recorder(ProfilerConfig config, std::atomic<bool>* enabled = nullptr);

  const ProfilerConfig& config() const { return config_; }
  const std::atomic<bool>& enabled_flag() const { return enabled_; }
  bool enabled() const { return enabled_.load(std::memory_order_relaxed); }
  MemoryBook& memory() { return memory_; }
  Sampler& sampler() { return sampler_; }

  int64_t now_ns() const {
    if (config_.clock) [[unlikely]] {
      return config_.clock();
    }
    return clock_.now_ns();
  }

  /// The calling thread's.
  ThreadLog& log() {
    return thread_state.epoch == epoch_.load(std::memory_order_relaxed) ? *thread_state.log
                                                                        : attach();
  }

  void set_enabled(bool enabled);
  void reset();
  void end_run(int64_t start_ns, int64_t end_ns) noexcept;

  /// Adds a warning, or counts it if it is there. A few dozen are kept.
  void report_misuse(std::string_view message) noexcept;

  SessionReading read() const;
  Timing timing(std::string_view name) const;

 private:
  struct Misuse {
    std::string message;
    int64_t count = 0;
  };

  /// What `reset` forgets, apart from the logs.
  struct Totals {
    int64_t start_ns = 0;
    int64_t enabled_since_ns = 0, enabled_ns = 0;
    int64_t runs = 0, runs_ns = 0;
    std::vector<double> run_ms;
    std::vector<Misuse> misuses;
  };

  ThreadLog& attach();
  void keep_run_time(double time_ms);
  void count_misuse(std::string_view message);
  /// Calls `visit` with each log that has recorded since the last reset.
  template <class Visitor>
  void for_each_log(Visitor visit) const;

  const ProfilerConfig config_;
  const Clock clock_;
  std::atomic<bool> own_switch_ = true;
  std::atomic<bool>& enabled_;
  /// Unique in the process. A reset changes it, and each thread then clears its own log.
  std::atomic<uint64_t> epoch_ = unique_number();

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<ThreadLog>> logs_;  // by thread slot
  std::shared_ptr<EventBuffer> events_;           // made for the first event
  Totals totals_;

  MemoryBook memory_;
  Sampler sampler_;  // last, so that its thread ends first
};

}  // namespace tenscope::detail
