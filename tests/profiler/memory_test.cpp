#include <map>
#include <random>

#include "profiler/planted.hpp"

namespace tenscope::testing {
using namespace detail;
using Source = MemoryBlock::Source;

TEST_CASE("the peak is split, and its blocks named, as they were at that moment") {
  Planted session;
  const std::vector<int64_t> shape = {1, 75};
  const OpSite& first = intern_op({.kind = "first", .output_shape = shape});
  const OpSite& second = intern_op({.kind = "second"});
  session.alive({address(1), 1000, MemoryUse::weights});
  session.alive({address(2), 300, MemoryUse::activations, &first});
  session.alive({address(3), 500, MemoryUse::scratch, &first, Source::cache});
  session.op(first, kMs);
  session.dead(3);
  session.alive({address(4), 400, MemoryUse::activations, &second});
  session.op(second, 3 * kMs);
  session.dead(2);
  session.dead(4);
  session.dead(99);
  record_reserved(session.recorder(), 2400, -1);
  session.pass(4 * kMs);

  const Result result = session.result();
  CHECK(result.memory_bytes->peak == 1800);
  CHECK(result.memory_bytes->weights == 1000);
  CHECK(result.memory_bytes->activations == 300);
  CHECK(result.memory_bytes->scratch == 500);
  CHECK(result.memory_bytes->reserved == 2400);
  CHECK(result.ops.at(0).live_bytes == 1800);
  CHECK(result.ops.at(0).allocated_bytes == 800);
  CHECK(result.ops.at(1).live_bytes == 1700);

  const MemoryProfile& memory = *result.memory;
  CHECK(memory.current_bytes == 1000);
  CHECK(*memory.average_bytes == exactly((1800 + 3 * 1700 + 4 * 1000) / 8.0));
  CHECK(memory.cache_hit_percent == 25);
  CHECK(memory.fragmentation_percent == 25);
  CHECK(memory.leaks.empty());
  REQUIRE(memory.at_peak.size() == 3);
  CHECK(memory.at_peak[1].use == "scratch");
  CHECK(memory.at_peak[2].origin == "first");
  CHECK(memory.at_peak[2].shape == shape);
  REQUIRE(memory.sizes.size() == 2);
  CHECK(memory.sizes[0].up_to_bytes == 512);
  CHECK(memory.sizes[0].blocks == 3);
  CHECK(result.timelines.live_bytes->peak == 1800);
}

TEST_CASE("a reset keeps what is alive and the most reserved, and restarts the peak") {
  Planted session;
  record_reserved(session.recorder(), 9000, -1);
  session.alive({address(1), 1000, MemoryUse::weights});
  session.alive({address(2), 5000});
  session.alive({address(3), 10});
  session.profiler.disable();
  session.dead(2);
  record_reserved(session.recorder(), -5000, -1);
  session.profiler.enable();
  session.profiler.reset();
  for (const int64_t bytes : {100, 300}) {
    const Profiler::Run run(session.profiler);
    session.alive({address(4), bytes, MemoryUse::activations, nullptr, Source::plan});
    session.dead(4);
  }
  const Result result = session.result();
  CHECK(result.memory_bytes->peak == 1310);
  CHECK(result.memory_bytes->weights == 1000);
  CHECK(result.memory_bytes->reserved == 9000);
  CHECK(result.memory->mean_run_peak_bytes == 1210);
  CHECK(result.memory->leaks.empty());
  CHECK(result.allocations_per_run == 0);

  {
    const Profiler::Run run(session.profiler);
    for (uintptr_t i = 10; i < 16; ++i) session.alive({address(i), 1});
  }
  CHECK(session.result().allocations_per_run == 2);
}

TEST_CASE("each device has its own ledger") {
  Planted session;
  session.alive({address(1), 100});
  session.alive({.address = address(1), .bytes = 70, .device = 2});
  session.dead(1, 2);
  const Report report = session.profiler.report();
  REQUIRE(report.results.size() == 2);
  CHECK(report.results[0].device == "cuda:2");
  CHECK(report.results[0].memory_bytes->peak == 70);
  CHECK(report.results[0].memory->current_bytes == 0);
  CHECK(report.results[1].memory->current_bytes == 100);
}

TEST_CASE("a retained recorder takes a block's death after its session is gone") {
  std::shared_ptr<Recorder> recorder;
  std::weak_ptr<Recorder> watch;
  {
    const Profiler profiler;
    watch = recorder = retain(recorder_of(profiler));
    record_block_alive(*recorder, {address(1), 8});
  }
  record_block_dead(*recorder, address(1), -1);
  recorder.reset();
  CHECK(watch.expired());
}

TEST_CASE("the ledger agrees with a plain map over random births and deaths") {
  Planted session({.max_samples = 16});
  std::mt19937 random(1);
  std::multimap<uintptr_t, int64_t> live;  // equal addresses stay in the order of their births
  int64_t bytes = 0;
  int64_t peak = 0;
  size_t blocks_at_peak = 0;
  for (int i = 0; i < 50'000; ++i, session.pass(kUs)) {
    const uintptr_t number = random() % 700;
    const auto oldest = live.lower_bound(number);
    if (oldest != live.end() && oldest->first == number && random() % 8 != 0) {
      session.dead(number);
      bytes -= oldest->second;
      live.erase(oldest);
      continue;
    }
    const auto size = static_cast<int64_t>(1 + random() % 1000);
    session.alive({address(number), size});
    live.emplace(number, size);
    bytes += size;
    if (bytes > peak) {
      peak = bytes;
      blocks_at_peak = live.size();
    }
  }
  const Result result = session.result();
  CHECK(result.memory->current_bytes == bytes);
  CHECK(result.memory_bytes->peak == peak);
  CHECK(result.memory->at_peak.at(0).bytes == peak);
  CHECK(result.memory->at_peak.at(0).blocks == blocks_at_peak);
  CHECK(result.memory->leaks.at(0).blocks == live.size());
  const Timeline& timeline = *result.timelines.live_bytes;
  CHECK(timeline.values.size() <= 16);
  CHECK(timeline.peak == peak);
  CHECK(timeline.time_ms.back() > 40);
}

}  // namespace tenscope::testing
