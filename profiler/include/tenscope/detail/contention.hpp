// The time that other work takes from a measurement. `root` stands for "/", as in system.hpp.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenscope/result.hpp"

namespace tenscope::detail {

/// The kernel's running totals at one moment.
struct SchedulerReading {
  int64_t wall_ns = 0;
  int64_t process_cpu_ns = 0;
  /// How long each of the process's threads has been ready to run but had no core, by its id.
  std::map<std::string, int64_t> waited_ns;
  /// Over the `cpus` that the process may use. Stolen time went to another virtual machine.
  std::optional<int64_t> idle_ns, stolen_ns;
  int cpus = 0;
};

SchedulerReading read_scheduler(const std::vector<int>& cpus,
                                const std::filesystem::path& root = "/");

/// The calling thread's total, which is lost when it ends.
int64_t thread_waited_ns();

/// Both are summed over the cores asked for.
struct Contention {
  double asked_ms = 0;
  double lost_ms = 0;

  double percent() const { return asked_ms > 0 ? 100 * lost_ms / asked_ms : 0; }
};

/// Threads that outnumber the cores wait for each other too. So a wait counts only as far as the
/// process fell short of `cores`, and as far as something else ran. `ended_threads_waited_ns` is
/// for those in neither reading. Empty if the kernel does not count waits.
std::optional<Contention> contention_between(const SchedulerReading& from,
                                             const SchedulerReading& to, int cores,
                                             int64_t ended_threads_waited_ns = 0);

/// Contention from now on, for `threads` busy threads.
class ContentionMeter {
 public:
  explicit ContentionMeter(int threads);
  std::optional<Contention> read(int64_t ended_threads_waited_ns = 0) const;

 private:
  int cores_;
  std::vector<int> cpus_;
  SchedulerReading start_;
};

/// The no-ops that this core issues in the time of one dependent multiply, whatever its clock. Work
/// on the core's other hardware thread takes issue slots, and no scheduler here need see it: it may
/// be another virtual machine's. Takes 10 us. Empty on a CPU other than x86-64.
std::optional<double> probe_issue_rate();

/// Whether a core of this `issue_rate` was shared more than one of `other_rate`.
inline bool is_more_shared(double issue_rate, double other_rate) {
  return issue_rate <
         0.93 * other_rate;  // an Ice Lake core by itself varies by 2%, and loses 20 to 50%
}

/// From this share on, timings say more about the other work than about the model.
inline constexpr double kContendedPercent = 10;

/// The `contention_percent` of the untraced runs, or 0 if the time lost is too short to be sure of.
std::optional<double> latency_contention(const Result& result);
/// The larger of that and the same for the traced runs.
std::optional<double> worst_contention(const Result& result);
bool is_contended(const Result& result);
bool is_contended(const Ceilings& ceilings);

}  // namespace tenscope::detail
