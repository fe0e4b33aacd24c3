// The caching allocator and the arena's layout.
#include <doctest/doctest.h>

#include <thread>

#include "core/planted.hpp"
#include "support/dice.hpp"
#include "tenscope/detail/memory_plan.hpp"
#include "tenscope/detail/runtime.hpp"
#include "tenscope/error.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

struct Pool {
  MemoryBooks books;
  std::shared_ptr<Allocator> allocator =
      std::make_shared<Allocator>(std::make_unique<LimitedMemory>(books));

  std::shared_ptr<Memory> take(int64_t bytes, MemoryUse use = MemoryUse::activations) const {
    return allocator->allocate(bytes, use);
  }
};

// Takes and frees blocks at random, and counts those that are misaligned or overlap a live one.
int churn(const Pool& pool, uint64_t seed) {
  Dice dice(seed);
  int faults = 0;
  std::array<std::pair<std::shared_ptr<Memory>, int64_t>, 20> live;
  for (int step = 0; step < 2000; ++step) {
    auto& [block, bytes] = live.at(dice.below(live.size()));
    block.reset();
    bytes = dice.below(dice.pick({2 * kKiB, 200 * kKiB, kMiB}));
    const auto next = pool.take(bytes, dice.pick({MemoryUse::weights, MemoryUse::scratch}));
    if (reinterpret_cast<uintptr_t>(next->data()) % kAlignmentBytes != 0) ++faults;
    for (const auto& [other, size] : live) {
      if (other && other->data() < next->data() + bytes && next->data() < other->data() + size) {
        ++faults;
      }
    }
    block = next;
  }
  return faults;
}

}  // namespace

TEST_CASE_FIXTURE(Pool, "blocks are aligned and apart, and all memory goes back, on any thread") {
  int other_faults = -1;
  std::thread other([&] { other_faults = churn(*this, 1); });
  CHECK(churn(*this, 2) == 0);
  other.join();
  CHECK(other_faults == 0);
  CHECK(allocator->stats().allocations == 4000);
  CHECK(allocator->stats().live_bytes == 0);
  CHECK(allocator->stats().reserved_bytes == books.held_bytes);
  allocator->trim();
  CHECK(books.held_bytes == 0);
}

TEST_CASE_FIXTURE(Pool, "a freed block is split for smaller ones, which merge again") {
  const std::byte* start = take(3 * kMiB)->data();
  std::array parts = {take(kMiB), take(kMiB), take(kMiB)};
  CHECK(parts[2]->data() == start + 2 * kMiB);
  for (const size_t part : {0, 2, 1}) parts.at(part).reset();
  CHECK(take(3 * kMiB)->data() == start);
  CHECK(books.acquisitions == 1);
}

TEST_CASE_FIXTURE(Pool, "the best-fitting piece is used") {
  std::array blocks = {take(4 * kMiB), take(2 * kMiB), take(3 * kMiB)};
  const std::byte* best = blocks[1]->data();
  blocks = {};
  CHECK(take(kMiB)->data() == best);
}

TEST_CASE_FIXTURE(Pool, "growing requests do not pile up, and trim spares what is alive") {
  for (int64_t size = 1; size <= 8; ++size) take(size * kMiB);
  CHECK(allocator->stats().peak_reserved_bytes == 8 * kMiB);
  const auto block = take(8 * kMiB);
  take(kMiB);
  allocator->trim();
  CHECK(books.held_bytes == 8 * kMiB);
}

TEST_CASE("on the host, a hole beside a live block goes back before more is taken") {
  const auto allocator = std::make_shared<Allocator>(make_host_memory());
  allocator->allocate(40 * kMiB, MemoryUse::activations);
  const auto small = allocator->allocate(4 * kMiB, MemoryUse::activations);
  std::fill_n(small->data(), 4 * kMiB, std::byte{7});
  const auto large = allocator->allocate(38 * kMiB, MemoryUse::activations);
  CHECK(allocator->stats().peak_reserved_bytes == 42 * kMiB);
  CHECK(std::count(small->data(), small->data() + 4 * kMiB, std::byte{7}) == 4 * kMiB);
}

TEST_CASE("a tensor outlives its runtime, whose memory then goes with it") {
  MemoryBooks books;
  Tensor tensor;
  {
    Runtime runtime(std::make_shared<LimitedBackend>(books));
    const Runtime::Binding binding(runtime);
    tensor = Tensor::full({kMiB}, 2);
    Tensor::empty({kMiB});
  }
  CHECK(books.held_bytes == 4 * kMiB);
  CHECK(tensor.data().back() == 2);
  tensor = {};
  CHECK(books.held_bytes == 0);
}

TEST_CASE_FIXTURE(Pool,
                  "running out of memory names the amounts, and leaves the allocator usable") {
  books.limit_bytes = 8 * kMiB;
  const auto held = take(6 * kMiB);
  CHECK_THROWS_WITH_AS(
      take(3 * kMiB),
      "not enough memory on cpu: a tensor needs 3.00 MiB, and 2.00 MiB is available", OutOfMemory);
  CHECK_THROWS_WITH_AS(
      allocator->require_room(2048 * kMiB, "the job"),
      "not enough memory on cpu: the job needs 2.00 GiB, and 2.00 MiB is available", OutOfMemory);
  CHECK(allocator->stats().live_bytes == 6 * kMiB);
  CHECK_NOTHROW(take(2 * kMiB));
}

TEST_CASE_FIXTURE(Pool, "idle memory is never the cause of running out") {
  books.limit_bytes = 8 * kMiB;
  take(8 * kMiB);
  SUBCASE("for a small block") { CHECK_NOTHROW(take(4)); }
  SUBCASE("for a weight") { CHECK_NOTHROW(take(kMiB, MemoryUse::weights)); }
  SUBCASE("for a plan") { CHECK_NOTHROW(allocator->require_room(8 * kMiB, "the plan")); }
}

TEST_CASE_FIXTURE(Pool, "the profiler sees each block's use, cache hits and what is reserved") {
  const Profiler profiler;
  std::shared_ptr<Memory> kept;
  {
    const Profiler::Binding binding(profiler);
    kept = take(kMiB, MemoryUse::weights);
    take(2 * kMiB);
    take(kMiB);
    take(kMiB, MemoryUse::scratch);
  }
  const Result result = profiler.report().results.at(0);
  CHECK(result.memory_bytes->weights == kMiB);
  CHECK(result.memory_bytes->activations == 2 * kMiB);
  CHECK(result.memory_bytes->peak == 3 * kMiB);
  CHECK(result.memory_bytes->reserved == books.held_bytes);
  CHECK(result.memory->cache_hit_percent == 50);
  CHECK(result.memory->current_bytes == kMiB);
  kept.reset();
  CHECK(profiler.report().results.at(0).memory->current_bytes == 0);
}

TEST_CASE("blocks of an arena share bytes only if no step needs both") {
  Dice dice(3);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<Lifetime> blocks(dice.below(40));
    for (Lifetime& block : blocks) {
      const int first = dice.below(30);
      block = {dice.below(5000), first, first + dice.below(dice.pick({2, 20}))};
    }
    const ArenaLayout layout = plan_arena(blocks);
    const auto end = [&](size_t i) { return layout.offsets[i] + blocks[i].bytes; };
    int faults = 0;
    for (size_t i = 0; i < blocks.size(); ++i) {
      if (layout.offsets[i] % kAlignmentBytes != 0 || end(i) > layout.bytes) ++faults;
      for (size_t j = 0; j < i; ++j) {
        const bool together = blocks[i].first_step <= blocks[j].last_step &&
                              blocks[j].first_step <= blocks[i].last_step;
        if (together && layout.offsets[i] < end(j) && layout.offsets[j] < end(i)) ++faults;
      }
    }
    CHECK(faults == 0);
  }
}

TEST_CASE(
    "blocks that are all alive at once lie side by side, and a later one takes the first gap") {
  constexpr int kBlocks = 20'000;
  std::vector<Lifetime> blocks(kBlocks);
  for (int step = 0; step < kBlocks; ++step) blocks[step] = {kKiB, step, 2 * kBlocks - step};
  blocks.push_back({kKiB / 2, 2 * kBlocks, 2 * kBlocks + 1});
  const ArenaLayout layout = plan_arena(blocks);
  CHECK(layout.bytes == kBlocks * kKiB);
  CHECK(layout.offsets.back() == kKiB);
}

TEST_CASE("a chain of steps needs room for two blocks") {
  std::vector<Lifetime> chain(10);
  for (int step = 0; step < 10; ++step) chain[step] = {kMiB, step, step + 1};
  CHECK(plan_arena(chain).bytes == 2 * kMiB);
}

}  // namespace tenscope::testing
