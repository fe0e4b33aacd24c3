#include "tenscope/detail/contention.hpp"

#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "host/text_files.hpp"
#include "tenscope/detail/system.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

/// "run_ns wait_ns slices". A kernel that does not count them writes zeros.
std::optional<int64_t> wait_in(const std::filesystem::path& schedstat) {
  const std::string text = read_text(schedstat).value_or("");
  const auto fields = split(text, ' ');
  if (fields.size() < 3 || leading_integer(fields[2]) <= 0) return {};
  return leading_integer(fields[1]);
}

/// "cpu3 user nice system idle iowait irq softirq steal ...", in ticks.
void read_cpu_times(SchedulerReading& reading, const std::vector<int>& cpus,
                    const std::filesystem::path& root) {
  const std::string stat = read_text(root / "proc/stat").value_or("");
  const int64_t tick_ns = 1'000'000'000 / ::sysconf(_SC_CLK_TCK);
  int64_t idle_ns = 0;
  int64_t stolen_ns = 0;
  for (const std::string_view line : split(stat, '\n')) {
    if (!line.starts_with("cpu")) break;
    const auto fields = split(line, ' ');
    const auto cpu = leading_integer(fields[0].substr(3));
    if (!cpu || fields.size() < 9 || !std::ranges::binary_search(cpus, *cpu)) continue;
    const auto ns = [&](size_t i) { return leading_integer(fields[i]).value_or(0) * tick_ns; };
    idle_ns += ns(4) + ns(5);
    stolen_ns += ns(8);
    ++reading.cpus;
  }
  // A container may be shown CPUs under other numbers.
  if (cpus.empty() || reading.cpus != std::ssize(cpus)) return;
  reading.idle_ns = idle_ns;
  reading.stolen_ns = stolen_ns;
}

// Idle time comes in ticks of 10 ms, so a smaller loss may be the process's own doing.
std::optional<double> sure_percent(std::optional<double> percent, std::optional<double> lost_ms) {
  constexpr double kLeastLostMs = 20;
  return percent && lost_ms.value_or(kLeastLostMs) < kLeastLostMs ? 0 : percent;
}

}  // namespace

SchedulerReading read_scheduler(const std::vector<int>& cpus, const std::filesystem::path& root) {
  SchedulerReading reading;
  std::error_code error;
  for (std::filesystem::directory_iterator task(root / "proc/self/task", error), end;
       !error && task != end; task.increment(error)) {
    if (const auto ns = wait_in(task->path() / "schedstat")) {
      reading.waited_ns[task->path().filename()] = *ns;
    }
  }
  read_cpu_times(reading, cpus, root);
  reading.process_cpu_ns = process_cpu_ns().value_or(0);
  reading.wall_ns =
      std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
  return reading;
}

int64_t thread_waited_ns() { return wait_in("/proc/thread-self/schedstat").value_or(0); }

std::optional<Contention> contention_between(const SchedulerReading& from,
                                             const SchedulerReading& to, int cores,
                                             int64_t ended_threads_waited_ns) {
  if (from.waited_ns.empty() || to.waited_ns.empty()) return {};
  int64_t lost_ns = ended_threads_waited_ns;
  for (const auto& [thread, ns] : to.waited_ns) {
    const auto before = from.waited_ns.find(thread);
    lost_ns += before != from.waited_ns.end() ? std::max<int64_t>(ns - before->second, 0) : ns;
  }
  const int64_t wall_ns = to.wall_ns - from.wall_ns;
  const int64_t own_ns = to.process_cpu_ns - from.process_cpu_ns;
  if (from.idle_ns && to.idle_ns) {
    const int64_t others_ns = to.cpus * wall_ns - (*to.idle_ns - *from.idle_ns) - own_ns;
    lost_ns = std::min(lost_ns + *to.stolen_ns - *from.stolen_ns, others_ns);
  }
  lost_ns = std::max<int64_t>(0, std::min(lost_ns, cores * wall_ns - own_ns));
  return Contention{to_ms(cores * wall_ns), to_ms(lost_ns)};
}

ContentionMeter::ContentionMeter(int threads)
    : cores_(std::min(threads, usable_cores())),
      cpus_(allowed_cpus()),
      start_(read_scheduler(cpus_)) {}

std::optional<Contention> ContentionMeter::read(int64_t ended_threads_waited_ns) const {
  return contention_between(start_, read_scheduler(cpus_), cores_, ended_threads_waited_ns);
}

std::optional<double> latency_contention(const Result& result) {
  return sure_percent(result.contention_percent, result.contention_ms);
}

std::optional<double> worst_contention(const Result& result) {
  const Traced traced = result.traced.value_or(Traced{});
  return std::max(latency_contention(result),
                  sure_percent(traced.contention_percent, traced.contention_ms));
}

bool is_contended(const Result& result) { return worst_contention(result) >= kContendedPercent; }

bool is_contended(const Ceilings& ceilings) {
  return ceilings.contention_percent >= kContendedPercent;
}

}  // namespace tenscope::detail
