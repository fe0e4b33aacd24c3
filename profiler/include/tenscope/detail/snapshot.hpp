// What a session has recorded, as plain values, and the ways from those to a `Result`.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenscope/detail/trace.hpp"
#include "tenscope/profiler.hpp"
#include "tenscope/report.hpp"

namespace tenscope::detail {

struct DeviceMemory {
  int32_t device = -1;
  MemoryBytes bytes;
  int64_t allocations = 0;         ///< from the system or an allocator's cache
  int64_t system_allocations = 0;  ///< of those, from the system
  int64_t run_allocations = 0;     ///< of those, while a run was open
  MemoryProfile profile;
};

struct Snapshot {
  std::vector<OpStats> ops;  ///< in the order of their first calls
  std::vector<ScopeStats> scopes;
  std::vector<LineStats> lines;  ///< with totals over the whole session, and no source text
  std::vector<EventStats> events;
  std::vector<DeviceMemory> memory;

  int64_t runs = 0;
  double wall_ms = 0;          ///< of all runs together; with none, the time spent enabled
  std::vector<double> run_ms;  ///< a random `max_samples` of them, if there are more

  bool tracks_memory = true, tracks_compute = true;
  std::vector<std::string> warnings;   ///< misuse, and sources that are missing
  std::shared_ptr<const Trace> trace;  ///< never null; counts the dropped events

  std::vector<const Site*> op_sites;  ///< one for each of `ops`, only to be compared

  /// The ledger of a GPU, or of the host (-1); null if it saw nothing.
  const DeviceMemory* memory_of(int32_t device) const;
};

Snapshot snapshot(const Profiler& profiler);

/// A report with no results, and the version, time, build type, compiler, CPU and cores filled in.
Report new_report();

/// Sets `samples_ms`, `latency_ms`, `samples_per_second` and `achieved_gflops`; `batch_size`,
/// `concurrency` and `flops` must be set. `elapsed_ms` is the time in which concurrent callers
/// took the samples: without it, each counts as never idle.
void fill_latency(Result& result, std::vector<double> samples_ms,
                  std::optional<double> elapsed_ms = {});

/// Sets the tables, `traced`, `executed_flops`, the memory figures of `device`, timelines,
/// utilisation and the trace, and adds the session's warnings. Call it after `fill_latency`, which
/// gives the baseline for the overhead of tracing.
void fill_profile(Result& result, const Snapshot& snapshot, int32_t device = -1);

/// Adds the warnings of a result's checks on itself, each once. `analyze` calls this too.
void add_self_checks(Result& result, const BuildInfo& build);

}  // namespace tenscope::detail
