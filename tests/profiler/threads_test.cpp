#include <malloc.h>

#include <cstdlib>
#include <thread>

#include "profiler/planted.hpp"

namespace tenscope::testing {
using namespace detail;
namespace {

template <class Work>
void on_threads(int count, Work work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int i = 0; i < count; ++i) threads.emplace_back(work, i);
}

/// Every kind of event once, through this thread's session.
void record_everything(int thread) {
  TENSCOPE_SCOPE("work");
  Recorder* recorder = active_recorder();
  if (recorder == nullptr) return;
  const OpSite& site = intern_op({.kind = "threaded", .step = thread % 3});
  record_block_alive(*recorder, {address(thread + 1), 100, MemoryUse::activations, &site});
  const int64_t start_ns = now_ns(*recorder);
  record_op(*recorder, site, {start_ns, start_ns + 1000 * int64_t{thread + 1}});
  record_block_dead(*recorder, address(thread + 1), -1);
  TENSCOPE_EVENT("thread", thread);
}

struct RecordsWhenDestroyed {
  RecordsWhenDestroyed() = default;
  RecordsWhenDestroyed(const RecordsWhenDestroyed&) = delete;
  RecordsWhenDestroyed& operator=(const RecordsWhenDestroyed&) = delete;
  ~RecordsWhenDestroyed() {
    TENSCOPE_SCOPE("destructor");
    record_everything(0);
  }
};

/// Made before anything of the profiler's, and so destroyed after it. A failure ends the suite.
const struct ScopeAtExit {
  ~ScopeAtExit() {
    Profiler::global().reset();
    Profiler::global().enable();
    { const RecordsWhenDestroyed object; }
    if (Profiler::global().timing("destructor").calls != 1) std::abort();
  }
} scope_at_exit;

size_t heap_bytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

}  // namespace

TEST_CASE("eight threads in one session give exact totals while it is being read") {
  constexpr int kCalls = 3000;
  Profiler profiler({.sampling_interval = std::chrono::microseconds(500), .max_events = 20'000});
  profiler.start_sampler();
  on_threads(9, [&](int thread) {
    const Profiler::Binding binding(profiler);
    for (int i = 0; thread < 8 && i < kCalls; ++i) {
      const Profiler::Run run(profiler);
      record_everything(thread);
    }
    for (int i = 0; thread == 8 && i < 10; ++i) profiler.report();
  });
  profiler.stop_sampler();
  const Result result = profiler.report().results.at(0);
  CHECK(result.traced->runs == 8 * kCalls);
  CHECK(result.scopes.size() == 1);
  CHECK(profiler.timing("work").calls == 8 * kCalls);
  CHECK(profiler.timing("threaded").total_ms == exactly(kCalls * 36e-3));
  CHECK(result.kinds.at(0).time_ms.std == exactly(std::sqrt(5.25) * 1e-3));
  CHECK(result.events.at(0).value->mean == exactly(3.5));
  CHECK(result.memory->current_bytes == 0);
  CHECK(result.memory_bytes->peak <= 800);
  CHECK(std::ssize(result.trace->events) + result.traced->dropped_events == 4 * 8 * kCalls);
}

TEST_CASE("a session can be reset and switched while threads record") {
  Profiler profiler({.max_events = 4096});
  std::atomic<int> working = 8;
  on_threads(9, [&](int thread) {
    const Profiler::Binding binding(profiler);
    for (int i = 0; thread < 8 && i < 5000; ++i) record_everything(thread);
    if (thread < 8) --working;
    while (thread == 8 && working > 0) {
      profiler.disable();
      profiler.enable();
      profiler.reset();
      snapshot(profiler);
    }
  });
  CHECK(profiler.report().results.at(0).memory->current_bytes == 0);
  profiler.reset();
  CHECK(profiler.timing("work").calls == 0);
}

TEST_CASE("sessions at once see only their own events, a pool thread's included") {
  const std::vector<Profiler> sessions(
      {Profiler({.name = "a"}), Profiler({.name = "b"}), Profiler({.name = "c"})});
  on_threads(3, [&](int index) {
    const Profiler::Binding binding(sessions[index]);
    for (int i = 0; i <= index; ++i) record_everything(index);
  });
  on_threads(1, [&](int) {
    for (const Profiler& session : sessions) {
      const RecorderBinding task(&recorder_of(session));
      record_everything(0);
    }
    record_everything(0);
  });
  for (int index = 0; index < 3; ++index) CHECK(sessions[index].timing("work").calls == index + 2);
}

TEST_CASE("threads that end early keep their events, and their logs are reused") {
  Profiler global = Profiler::global();
  global.reset();
  global.enable();
  for (int i = 0; i < 200; ++i) {
    on_threads(1, [](int) {
      const thread_local RecordsWhenDestroyed object;
      TENSCOPE_EVENT("alive");
      start_scope("abandoned");
    });
  }
  global.disable();
  const Result result = global.report().results.at(0);
  CHECK(global.timing("destructor").calls == 200);
  CHECK(result.trace->tracks.size() == 1);
  CHECK(warns(result, "A thread ended without stop_scope(\"abandoned\")"));
  global.reset();
}

TEST_CASE("a hundred million events leave memory bounded and the totals exact" *
          doctest::test_suite("slow")) {
  constexpr int64_t kEvents = 100'000'000;
  Planted session;
  Recorder& recorder = session.recorder();
  const OpSite& site = intern_op({.kind = "tiny"});
  record_op(recorder, site, {0, 100});
  const size_t heap_before = heap_bytes();
  for (int64_t i = 1; i < kEvents; ++i) record_op(recorder, site, {i, i + 100 + i % 2 * 50});
  CHECK(heap_bytes() == heap_before);

  const Result result = session.result();
  CHECK(result.ops.at(0).calls == kEvents);
  CHECK(session.profiler.timing("tiny").total_ms == 12'500);
  CHECK(result.ops.at(0).time_ms.std == exactly(25e-6));
  CHECK(result.traced->dropped_events == kEvents - session.profiler.config().max_events);
}

}  // namespace tenscope::testing
