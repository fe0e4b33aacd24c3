#include "record/recorder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tenscope/error.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

ProfilerConfig checked(ProfilerConfig config) {
  const auto check = [](const char* name, int64_t value, int64_t least, int64_t most) {
    if (value >= least && value <= most) return;
    throw InvalidInput(fmt::format("ProfilerConfig: {} is {}, but must be from {} to {}", name,
                                   value, least, format_count(most)));
  };
  check("max_events", config.max_events, 0, 1'000'000'000);
  check("max_samples", config.max_samples, 4, 10'000'000);
  check("sampling_interval, in microseconds,", config.sampling_interval.count(), 1, 86'400'000'000);
  return config;
}

NodeReading reading_of(const Node& node) {
  const int64_t recursive_ns = node.recursive_ns.get();
  const Moments durations = node.durations_ns.read();
  return {&node,
          node.site->type == SiteType::counter ? node.values.read() : durations,
          node.first_start_ns.get(),
          static_cast<int64_t>(durations.sum) - recursive_ns,
          node.self_ns.get(),
          node.flops.get(),
          node.bytes.get(),
          node.allocated_bytes.get(),
          node.live_bytes.get()};
}

bool goes_by(const Site& site, std::string_view name) {
  if (site.type == SiteType::scope) return site.name == name;
  if (site.type != SiteType::op || name.empty()) return false;
  const bool in_layer = site.layer.starts_with(name) &&
                        (site.layer.size() == name.size() || site.layer[name.size()] == '.');
  return in_layer || site.kind == name || site.name == name;
}

}  // namespace

Recorder::Recorder(ProfilerConfig config, std::atomic<bool>* enabled)
    : config_(checked(std::move(config))),
      clock_(config_.clock ? Clock::steady() : Clock()),
      enabled_(enabled != nullptr ? *enabled : own_switch_),
      totals_{.start_ns = now_ns()},
      memory_(static_cast<size_t>(config_.max_samples), totals_.start_ns),
      sampler_(*this) {
  totals_.enabled_since_ns = totals_.start_ns;
}

ThreadLog& Recorder::attach() {
  take_thread_slot();
  const auto slot = static_cast<size_t>(thread_state.slot);
  const std::lock_guard lock(mutex_);
  if (logs_.size() <= slot) logs_.resize(slot + 1);
  if (!logs_[slot]) logs_[slot] = std::make_unique<ThreadLog>(thread_state.slot, mutex_);
  if (!events_) events_ = std::make_shared<EventBuffer>(config_.max_events);

  ThreadLog& log = *logs_[slot];
  const uint64_t epoch = epoch_.load(std::memory_order_relaxed);
  if (log.owner_serial != thread_state.serial) {
    if (log.epoch == epoch && !log.started.empty()) {
      count_misuse(
          fmt::format("A thread ended without stop_scope({}).", in_quotes(log.started[0].name)));
    }
    log.hand_over(thread_state.serial);
  }
  if (log.epoch != epoch) log.restart(epoch, totals_.start_ns, events_);
  thread_state.epoch = epoch;
  thread_state.log = &log;
  return log;
}

void Recorder::set_enabled(bool enabled) {
  const std::lock_guard lock(mutex_);
  if (enabled_.exchange(enabled) == enabled) return;
  if (enabled) {
    totals_.enabled_since_ns = now_ns();
  } else {
    totals_.enabled_ns += now_ns() - totals_.enabled_since_ns;
  }
}

void Recorder::reset() {
  const std::lock_guard lock(mutex_);
  const int64_t now = now_ns();
  totals_ = {.start_ns = now, .enabled_since_ns = now};
  events_ = nullptr;  // a thread that has not seen the reset yet goes on writing the old buffer
  epoch_.store(unique_number(), std::memory_order_relaxed);
  memory_.reset(now);
  sampler_.clear();
}

void Recorder::end_run(int64_t start_ns, int64_t end_ns) noexcept {
  bool counts = false;
  try {
    ThreadLog& thread_log = log();
    Node& node = thread_log.named_node({.type = SiteType::run, .name = "run"}, nullptr);
    const std::lock_guard lock(mutex_);
    counts = start_ns >= totals_.start_ns;
    if (counts) {
      ++totals_.runs;
      totals_.runs_ns += end_ns - start_ns;
      thread_log.record({&node, start_ns, end_ns});
      keep_run_time(to_ms(end_ns - start_ns));
    }
  } catch (const std::bad_alloc&) {
    report_misuse("Memory ran out, and a run was not recorded in full.");
  }
  memory_.end_run(counts);
}

/// Past the limit, each run so far has the same chance to be among those kept.
void Recorder::keep_run_time(double time_ms) {
  const auto most_runs = static_cast<size_t>(config_.max_samples);
  std::vector<double>& kept = totals_.run_ms;
  kept.reserve(most_runs);
  if (kept.size() < most_runs) return kept.push_back(time_ms);
  const auto runs = static_cast<uint64_t>(totals_.runs);
  if (const uint64_t draw = mix(mix(0, runs), 1) % runs; draw < most_runs) kept[draw] = time_ms;
}

void Recorder::report_misuse(std::string_view message) noexcept {
  try {
    const std::lock_guard lock(mutex_);
    count_misuse(message);
  } catch (const std::bad_alloc&) {
    return;  // there is no room to say so, and the caller may be a destructor
  }
}

void Recorder::count_misuse(std::string_view message) {
  constexpr size_t kMostMisuses = 32;
  auto& misuses = totals_.misuses;
  auto known = std::ranges::find(misuses, message, &Misuse::message);
  if (known == misuses.end() && misuses.size() >= kMostMisuses) {
    message = "The profiler was misused in further ways.";
    known = std::ranges::find(misuses, message, &Misuse::message);
  }
  ++(known != misuses.end() ? *known : misuses.emplace_back(Misuse{std::string(message)})).count;
}

template <class Visitor>
void Recorder::for_each_log(Visitor visit) const {
  for (const auto& log : logs_) {
    if (log && log->epoch == epoch_.load(std::memory_order_relaxed)) visit(*log);
  }
}

SessionReading Recorder::read() const {
  const std::lock_guard lock(mutex_);
  SessionReading reading{.events = events_,
                         .start_ns = totals_.start_ns,
                         .runs = totals_.runs,
                         .wall_ns = totals_.runs_ns,
                         .run_ms = totals_.run_ms};
  size_t nodes = 0;
  for_each_log([&](const ThreadLog& log) { nodes += log.nodes().size(); });
  reading.nodes.reserve(nodes);
  bool overflowed = false;
  for_each_log([&](const ThreadLog& log) {
    for (const Node& node : log.nodes()) reading.nodes.push_back(reading_of(node));
    reading.dropped_events += log.dropped_events();
    overflowed |= log.overflowed();
  });
  reading.now_ns = now_ns();
  reading.enabled_ns =
      totals_.enabled_ns + (enabled() ? reading.now_ns - totals_.enabled_since_ns : 0);
  if (totals_.runs == 0) reading.wall_ns = reading.enabled_ns;
  for (const auto& [message, count] : totals_.misuses) {
    reading.warnings.push_back(
        count == 1 ? message : fmt::format("{} ({} times)", message, format_count(count)));
  }
  if (overflowed) {
    reading.warnings.push_back(fmt::format("A thread used over {} names; the rest count as \"{}\".",
                                           format_count(ThreadLog::kMostNames),
                                           ThreadLog::kOverflowName));
  }
  return reading;
}

Timing Recorder::timing(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  Moments calls;
  int64_t total_ns = 0;
  for_each_log([&](const ThreadLog& log) {
    for (const Node& node : log.nodes()) {
      if (!goes_by(*node.site, name)) continue;
      const NodeReading reading = reading_of(node);
      calls.merge(reading.moments);
      total_ns += reading.total_ns;
    }
  });
  return {calls.count, to_ms(total_ns), calls.mean() / kNsPerMs};
}

}  // namespace tenscope::detail
