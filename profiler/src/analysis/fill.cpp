// From raw timings and a snapshot to the fields of a result.
#include <map>
#include <system_error>

#include "analysis/groups.hpp"
#include "analysis/timelines.hpp"
#include "host/text_files.hpp"
#include "tenscope/detail/snapshot.hpp"
#include "tenscope/detail/statistics.hpp"
#include "tenscope/detail/system.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

class SourceFiles {
 public:
  std::optional<std::string> line(const std::string& path, int number) {
    const auto [entry, is_new] = files_.try_emplace(path);
    File& file = entry->second;
    if (std::error_code ignored; is_new && std::filesystem::is_regular_file(path, ignored)) {
      file.text = read_text(path).value_or("");
      if (file.text.starts_with("\xEF\xBB\xBF")) file.text.erase(0, 3);
      if (!file.text.empty()) file.lines = split(file.text, '\n');
    }
    if (number < 1 || number > std::ssize(file.lines)) return {};
    return std::string(trim(file.lines[number - 1]));
  }

 private:
  struct File {
    std::string text;
    std::vector<std::string_view> lines;
  };
  std::map<std::string, File> files_;
};

void set_op_shares(Result& result) {
  const double all_ms = all_ops(result).total_ms;
  for (OpStats& op : result.ops) op.percent = percent_of(ms_per_run(op, result), all_ms);
}

/// The snapshot's lines have their ops' whole time, in place of their medians.
std::vector<LineStats> lines_per_run(std::vector<LineStats> lines, const Result& result) {
  std::map<std::pair<std::string_view, int>, double> excess_ms;
  for (const OpStats& op : result.ops) {
    excess_ms[{op.file, op.line}] +=
        (op.time_ms.mean - ms_per_call(op, result)) * static_cast<double>(op.calls);
  }
  double all_ms = 0;
  for (LineStats& line : lines) {
    line.total_ms -= excess_ms[{line.file, line.line}];
    all_ms += line.total_ms;
  }
  const int64_t runs = run_count(result);
  SourceFiles sources;
  for (LineStats& line : lines) {
    line.percent = percent_of(line.total_ms, all_ms);
    if (line.hits > 0) line.per_hit_ms = line.total_ms / static_cast<double>(line.hits);
    line.total_ms /= static_cast<double>(runs);
    line.allocated_bytes /= runs;
    line.source = sources.line(line.file, line.line);
  }
  return lines;
}

void fill_memory(Result& result, const Snapshot& snapshot, int32_t device) {
  if (!snapshot.tracks_memory) return;
  const DeviceMemory* seen = snapshot.memory_of(device);
  const DeviceMemory memory = seen != nullptr ? *seen : DeviceMemory{};
  result.memory_bytes = memory.bytes;
  result.memory_bytes->process_peak_rss = peak_resident_bytes();
  result.memory = memory.profile;
  if (snapshot.runs > 0) {
    result.allocations_per_run =
        static_cast<double>(memory.run_allocations) / static_cast<double>(snapshot.runs);
  }
}

}  // namespace

void fill_latency(Result& result, std::vector<double> samples_ms,
                  std::optional<double> elapsed_ms) {
  result.samples_ms = std::move(samples_ms);
  result.latency_ms.reset();
  result.samples_per_second.reset();
  result.achieved_gflops.reset();
  if (result.samples_ms.empty()) return;
  const LatencyStats& latency = result.latency_ms.emplace(latency_stats(result.samples_ms));
  const double ms_per_batch = elapsed_ms ? *elapsed_ms / static_cast<double>(latency.samples)
                                         : latency.mean / result.concurrency;
  if (ms_per_batch > 0) {
    result.samples_per_second = static_cast<double>(result.batch_size) * 1000 / ms_per_batch;
  }
  if (latency.p50 > 0) result.achieved_gflops = gflops_of(result.flops, latency.p50);
}

void fill_profile(Result& result, const Snapshot& snapshot, int32_t device) {
  result.ops = snapshot.ops;
  Traced& traced = result.traced.emplace();
  traced.runs = snapshot.runs;
  traced.dropped_events = snapshot.trace->dropped_events;
  const GroupStats all = all_ops(result);
  traced.wall_ms = snapshot.wall_ms / static_cast<double>(run_count(result));
  traced.ops_ms =
      all.time_ms.mean * static_cast<double>(all.calls) / static_cast<double>(run_count(result));
  traced.unattributed_ms = traced.wall_ms - traced.ops_ms;
  if (snapshot.runs > 0 && result.latency_ms && result.latency_ms->p50 > 0) {
    // Medians, since one slow run on either side would swamp a cost this small.
    const double untraced_ms = result.latency_ms->p50;
    const double traced_ms =
        snapshot.run_ms.empty() ? traced.wall_ms : latency_stats(snapshot.run_ms).p50;
    traced.overhead_percent = percent_of(traced_ms - untraced_ms, untraced_ms);
  }
  result.executed_flops = all.executed_flops;
  set_op_shares(result);
  result.kinds = kind_table(result);
  result.layers = layer_table(result);
  result.lines = lines_per_run(snapshot.lines, result);
  result.scopes = snapshot.scopes;
  result.events = snapshot.events;
  fill_memory(result, snapshot, device);
  result.timelines = timelines_of(snapshot, device);
  result.utilization = utilization_of(snapshot.trace->samples);
  result.warnings.insert(result.warnings.end(), snapshot.warnings.begin(), snapshot.warnings.end());
  result.trace = snapshot.trace;
}

}  // namespace tenscope::detail
