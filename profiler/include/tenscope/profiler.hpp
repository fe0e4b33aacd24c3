// A profiling session. Ops, allocations and scopes report to the one bound to their thread.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <string_view>

#include "tenscope/detail/recording.hpp"
#include "tenscope/report.hpp"

namespace tenscope {

class Profiler;

namespace detail {
Recorder& recorder_of(const Profiler& profiler) noexcept;
}  // namespace detail

struct ProfilerConfig {
  std::string name = "session";
  bool track_layers = true;   ///< the times of ops and scopes
  bool track_memory = true;   ///< blocks of memory, and resident size in samples
  bool track_compute = true;  ///< CPU and GPU use in samples, and the timelines of rates
  std::chrono::microseconds sampling_interval = std::chrono::milliseconds(10);
  /// The most points of a timeline, which coarsens as it fills, and the most run times kept.
  int64_t max_samples = 2000;
  /// The most raw events kept. Later ones count as dropped, and still reach every table.
  int64_t max_events = 1 << 18;
  /// Nanoseconds that never go back, callable from any thread. Empty for the system's clock.
  std::function<int64_t()> clock = nullptr;
};

/// The finished calls of the scopes, or of the ops of a kind or layer, that have one name.
struct Timing {
  int64_t calls = 0;
  double total_ms = 0;
  double mean_ms = 0;
};

/// A handle: copies share one session. Any thread may call any member at any time.
class Profiler {
 public:
  /// A new session, enabled. Throws `InvalidInput` for a limit that makes no sense.
  explicit Profiler(ProfilerConfig config = {});
  Profiler(const Profiler&) = default;
  Profiler& operator=(const Profiler&) = default;

  /// The session of threads that have none bound. It starts disabled, and is never destroyed.
  static Profiler global();
  /// This thread's session. Bind it on a worker to credit the worker's events to it.
  static Profiler current();

  const ProfilerConfig& config() const;

  void enable();
  /// Stops recording. Blocks that the session knows are still seen to die.
  void disable();
  bool enabled() const;

  /// Forgets what was recorded, and restarts the peak from what is alive. Live blocks and the
  /// most bytes ever reserved are kept.
  void reset();

  /// The session so far, analysed, as a report. Its first result holds the figures; another follows
  /// for the memory of each further device. Recording goes on.
  Report report() const;
  Timing timing(std::string_view name) const;

  /// Starts a thread that calls `sample` at the sampling interval, while the session is enabled.
  void start_sampler();
  void stop_sampler();
  /// Reads CPU use, resident memory, throttling and the GPU once.
  void sample();

  /// The application's own memory. Unlike the free functions, these work on any thread.
  void record_alloc(const void* address, int64_t bytes, std::string_view name = {},
                    std::source_location where = std::source_location::current());
  void record_free(const void* address) noexcept;

  /// Sends this thread's events to a session for as long as it lives. Bindings nest.
  class Binding {
   public:
    explicit Binding(const Profiler& profiler);
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;

   private:
    std::shared_ptr<detail::Recorder> recorder_;
    detail::RecorderBinding binding_;
  };

  /// Marks one run, request or frame, so that figures are given per run. It binds nothing.
  class Run {
   public:
    explicit Run(const Profiler& profiler);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

   private:
    std::shared_ptr<detail::Recorder> recorder_;
    int64_t start_ns_ = 0;
  };

 private:
  explicit Profiler(std::shared_ptr<detail::Recorder> recorder);
  friend detail::Recorder& detail::recorder_of(const Profiler& profiler) noexcept;

  std::shared_ptr<detail::Recorder> recorder_;
};

}  // namespace tenscope
