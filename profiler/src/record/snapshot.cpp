#include "tenscope/detail/snapshot.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <unordered_map>

#include "record/recorder.hpp"
#include "record/tables.hpp"
#include "tenscope/detail/statistics.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

/// Turns events that point into a session into ones that stand alone.
class EventCopier {
 public:
  EventCopier(Trace& trace, int64_t start_ns) : trace_(trace), start_ns_(start_ns) {}

  void operator()(const Event& event) {
    const Site& site = *event.node->site;
    TraceEvent copy{site_index(site), track_index(event.node->track), event.start_ns - start_ns_,
                    event.end_ns - start_ns_};
    if (site.type == SiteType::counter) {
      copy.value = std::bit_cast<double>(event.flops);
    } else {
      copy.executed_flops = site.executed_flops + event.flops;
      copy.bytes = site.bytes + event.bytes;
    }
    trace_.events.push_back(copy);
  }

 private:
  uint32_t site_index(const Site& site) {
    const auto [entry, is_new] = sites_.try_emplace(&site, trace_.sites.size());
    if (is_new) trace_.sites.push_back(site);
    return entry->second;
  }

  uint32_t track_index(Track track) {
    const auto [entry, is_new] = tracks_.try_emplace({track.gpu, track.number}, tracks_.size());
    if (is_new) trace_.tracks.push_back(track);
    return entry->second;
  }

  Trace& trace_;
  int64_t start_ns_;
  std::unordered_map<const Site*, uint32_t> sites_;
  std::map<std::pair<bool, int32_t>, uint32_t> tracks_;
};

Trace trace_of(const SessionReading& session, std::vector<Sample> samples) {
  Trace trace{.samples = std::move(samples), .dropped_events = session.dropped_events};
  for (Sample& sample : trace.samples) sample.time_ns -= session.start_ns;
  if (session.events) session.events->for_each(EventCopier(trace, session.start_ns));
  // An enclosing event is recorded after those inside it, and must come first if their times tie.
  std::ranges::reverse(trace.events);
  std::ranges::stable_sort(trace.events, {}, [](const TraceEvent& event) {
    return std::pair(event.start_ns, -event.end_ns);
  });
  return trace;
}

void add_quartiles(Snapshot& snapshot, const SessionReading& session) {
  if (!session.events) return;
  std::unordered_map<const Site*, std::vector<double>> times_ms;
  session.events->for_each([&](const Event& event) {
    if (event.node->site->type != SiteType::op) return;
    times_ms[event.node->site].push_back(to_ms(event.end_ns - event.start_ns));
  });
  for (size_t i = 0; i < snapshot.ops.size(); ++i) {
    OpStats& op = snapshot.ops[i];
    std::vector<double>& times = times_ms[snapshot.op_sites[i]];
    if (std::ssize(times) < op.calls) continue;
    std::ranges::sort(times);
    op.time_ms.p25 = percentile_of(times, 25);
    op.time_ms.p50 = percentile_of(times, 50);
    op.time_ms.p75 = percentile_of(times, 75);
  }
}

}  // namespace

const DeviceMemory* Snapshot::memory_of(int32_t device) const {
  const auto found = std::ranges::find(memory, device, &DeviceMemory::device);
  return found != memory.end() ? &*found : nullptr;
}

Snapshot snapshot(const Profiler& profiler) {
  Recorder& recorder = recorder_of(profiler);
  SessionReading session = recorder.read();
  Snapshot result{.scopes = scope_table(session.nodes, to_ms(session.wall_ns)),
                  .lines = line_table(session.nodes),
                  .events = event_table(session.nodes),
                  .runs = session.runs,
                  .wall_ms = to_ms(session.wall_ns),
                  .run_ms = std::move(session.run_ms),
                  .tracks_memory = recorder.config().track_memory,
                  .tracks_compute = recorder.config().track_compute,
                  .warnings = std::move(session.warnings)};
  result.ops = op_table(session.nodes, &result.op_sites);
  add_quartiles(result, session);
  for (auto& warning : recorder.sampler().warnings()) result.warnings.push_back(std::move(warning));

  const std::vector<Ledger> ledgers = recorder.memory().ledgers();
  Trace trace = trace_of(session, recorder.sampler().samples());
  for (const Ledger& ledger : ledgers) {
    result.memory.push_back(ledger.summary(session.now_ns));
    trace.memory.push_back(ledger.series());
  }
  result.trace = std::make_shared<const Trace>(std::move(trace));
  return result;
}

}  // namespace tenscope::detail
