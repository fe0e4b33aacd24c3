// What an application reports.
#include "tenscope/scope.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "record/recorder.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace detail {

[[gnu::flatten]] void open_scope(Frame& frame, std::string_view name, Tag tag,
                                 std::source_location where) {
  Recorder& recorder = *current_recorder();
  if (!recorder.config().track_layers) return;
  ThreadLog& log = recorder.log();
  Node& node = log.named_node({SiteType::scope, tag, name, where}, log.current_scope);
  frame.node = &node;
  frame.enclosing = log.current_scope;
  frame.log_id = log.id;
  frame.outer_child_ns = node.child_ns;
  log.current_scope = &node;
  ++node.open_calls;
  node.child_ns = 0;
  frame.start_ns = recorder.now_ns();
}

namespace {

void finish(ThreadLog& log, const Frame& frame, int64_t end_ns) {
  Node& node = *frame.node;
  const int64_t duration_ns = end_ns - frame.start_ns;
  const int64_t self_ns = std::max<int64_t>(0, duration_ns - node.child_ns);
  node.child_ns = frame.outer_child_ns;
  --node.open_calls;
  // Scopes stopped by name may end in any order, so the enclosing one may have ended already.
  Node* enclosing = frame.enclosing;
  while (enclosing != nullptr && enclosing->open_calls == 0) enclosing = enclosing->parent;
  if (enclosing != nullptr) enclosing->child_ns += duration_ns;
  if (log.current_scope == &node) log.current_scope = enclosing;

  if (frame.start_ns < log.epoch_start_ns) return;  // it began before a reset
  log.record({&node, frame.start_ns, end_ns, frame.flops, frame.bytes});
  node.self_ns.add(self_ns);
  if (node.open_calls != 0) node.recursive_ns.add(duration_ns);
  if (frame.flops != 0) node.flops.add(frame.flops);
  if (frame.bytes != 0) node.bytes.add(frame.bytes);
}

void record_point(SiteType type, std::string_view name, double value, std::source_location where) {
  Recorder* recorder = active_recorder();
  if (recorder == nullptr) return;
  if (!std::isfinite(value)) {
    recorder->report_misuse(
        fmt::format("record_event({}) was given a value that is not finite.", in_quotes(name)));
    return;
  }
  ThreadLog& log = recorder->log();
  Node& node = log.named_node({type, Tag::none, name, where}, nullptr);
  const int64_t now = recorder->now_ns();
  node.values.add(value);
  log.record({&node, now, now, std::bit_cast<int64_t>(value)});
}

void record_application_block(Recorder& recorder, const void* address, int64_t bytes,
                              std::string_view name, std::source_location where) {
  if (!recorder.enabled() || !recorder.config().track_memory || address == nullptr) return;
  if (name.empty()) name = "record_alloc";
  if (bytes < 0) {
    recorder.report_misuse(
        fmt::format("record_alloc of {} was given a negative size.", in_quotes(name)));
    return;
  }
  ThreadLog& log = recorder.log();
  Node& origin = log.named_node({SiteType::allocation, Tag::none, name, where}, nullptr);
  const int64_t now = recorder.now_ns();
  if (recorder.memory().remove(address, -1, true, now)) {
    recorder.report_misuse(fmt::format(
        "record_alloc of {} was given an address that was still alive.", in_quotes(name)));
  }
  recorder.memory().add({address, bytes, MemoryUse::application}, origin.site, now);
  (log.current_scope != nullptr ? *log.current_scope : origin).allocated_bytes.add(bytes);
}

void free_application_block(Recorder& recorder, const void* address) noexcept {
  if (!recorder.config().track_memory || address == nullptr) return;
  if (recorder.memory().remove(address, -1, true, recorder.now_ns())) return;
  if (!recorder.enabled()) return;
  recorder.report_misuse(
      "record_free was given an address that is not alive: it was freed twice, or not recorded.");
}

}  // namespace

void close_scope(const Frame& frame) noexcept {
  Recorder* recorder = current_recorder();
  if (recorder == nullptr) return;
  try {
    const int64_t end_ns = recorder->now_ns();
    ThreadLog& log = recorder->log();
    // The frame's own session may be gone, so nothing of it is touched unless the log is the same.
    if (log.id == frame.log_id) return finish(log, frame, end_ns);
    recorder->report_misuse("A scope ended on another thread or session than it began in.");
  } catch (const std::bad_alloc&) {
    recorder->report_misuse("Memory ran out, and a scope was lost.");
  }
}

}  // namespace detail

void start_scope(std::string_view name, const ScopeOptions& options, std::source_location where) {
  constexpr size_t kMostStarted = 1024;
  detail::Recorder* recorder = detail::active_recorder();
  if (recorder == nullptr || !recorder->config().track_layers) return;
  auto& started = recorder->log().started;
  if (started.size() >= kMostStarted) {
    recorder->report_misuse(
        fmt::format("start_scope({}) found {} scopes not stopped.", in_quotes(name), kMostStarted));
    return;
  }
  auto& scope = started.emplace_back(detail::ThreadLog::StartedScope{
      std::string(name), {.flops = options.flops, .bytes = options.bytes}});
  try {
    detail::open_scope(scope.frame, name, options.tag, where);
  } catch (...) {
    started.pop_back();
    throw;
  }
}

void stop_scope(std::string_view name) {
  // A thread without a slot has started nothing; one with a slot may have, before a `disable`.
  const bool enabled = detail::active_recorder() != nullptr;
  if (detail::current_recorder() == nullptr) return;
  if (!enabled && detail::thread_state.serial == 0) return;
  detail::Recorder& recorder = *detail::current_recorder();
  auto& started = recorder.log().started;
  const auto scope = std::find_if(started.rbegin(), started.rend(),
                                  [&](const auto& candidate) { return candidate.name == name; });
  if (scope != started.rend()) {
    detail::close_scope(scope->frame);
    started.erase(std::next(scope).base());
  } else if (enabled && recorder.config().track_layers) {
    recorder.report_misuse(
        fmt::format("stop_scope({}) had no start on its thread.", in_quotes(name)));
  }
}

void record_event(std::string_view name, std::source_location where) {
  detail::record_point(detail::SiteType::instant, name, 0, where);
}

void record_event(std::string_view name, double value, std::source_location where) {
  detail::record_point(detail::SiteType::counter, name, value, where);
}

void record_alloc(const void* address, int64_t bytes, std::string_view name,
                  std::source_location where) {
  if (detail::Recorder* recorder = detail::active_recorder()) {
    detail::record_application_block(*recorder, address, bytes, name, where);
  }
}

void record_free(const void* address) noexcept {
  if (detail::Recorder* recorder = detail::current_recorder()) {
    detail::free_application_block(*recorder, address);
  }
}

void Profiler::record_alloc(const void* address, int64_t bytes, std::string_view name,
                            std::source_location where) {
  detail::record_application_block(*recorder_, address, bytes, name, where);
}

void Profiler::record_free(const void* address) noexcept {
  detail::free_application_block(*recorder_, address);
}

}  // namespace tenscope
