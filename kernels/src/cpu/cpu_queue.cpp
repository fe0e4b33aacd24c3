#include "cpu/cpu_queue.hpp"

#include <oneapi/tbb/global_control.h>

#include <atomic>
#include <cstring>

#include "cpu/team.hpp"
#include "tenscope/detail/float_mode.hpp"

namespace tenscope::detail::cpu {
namespace {

class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(int threads) : threads_(threads), shares_(threads), team_(threads) {}

  void upload(void* device, const void* host, int64_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  void download(void* host, const void* device, int64_t bytes) override {
    std::memcpy(host, device, bytes);
  }

  // Each worker goes through its own share of the tasks in order, so that it can fetch ahead and
  // finds what it wrote in the step before in its own cache. Then it helps with the others' shares,
  // so a thread that wakes late only does less.
  void parallel_for(int64_t tasks, FunctionRef<void(int64_t, int)> body) override {
    most_tasks_ = std::max(most_tasks_, tasks);
    const auto workers = static_cast<int>(std::min<int64_t>(threads_, tasks));
    if (workers == 1) {
      // Without the atomic counters, which would wait for each store of a tiny step.
      const StandardFloatMode mode(StandardFloatMode::Subnormals::flushed);
      for (int64_t task = 0; task < tasks; ++task) body(task, 0);
      return;
    }
    for (int worker = 0; worker < workers; ++worker) {
      const Range range = Split(tasks, 1, workers)[worker];
      shares_[worker].next.store(range.begin, std::memory_order_relaxed);
      shares_[worker].end = range.end;
    }
    Recorder* const recorder = active_recorder();
    const auto work = [&](int worker) {
      const RecorderBinding session(recorder);
      const StandardFloatMode mode(StandardFloatMode::Subnormals::flushed);
      for (int i = 0; i < workers; ++i) {
        Share& share = shares_[(worker + i) % workers];
        while (const auto task = share.take()) body(*task, worker);
      }
    };
    team_.run(workers, work);
  }

  int workers() const override { return threads_; }
  int64_t most_tasks() const { return most_tasks_; }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;

    std::optional<int64_t> take() {
      if (next.load(std::memory_order_relaxed) >= end) return std::nullopt;
      const int64_t task = next.fetch_add(1, std::memory_order_relaxed);
      return task < end ? std::optional(task) : std::nullopt;
    }
  };

  int threads_;
  int64_t most_tasks_ = 0;
  std::vector<Share> shares_;
  Team team_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(int threads) { return std::make_unique<CpuQueue>(threads); }

int pool_thread_limit() {
  return static_cast<int>(
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
}

int64_t most_tasks(const Queue& queue) { return static_cast<const CpuQueue&>(queue).most_tasks(); }

void parallel_for(const Launch& launch, int64_t tasks, FunctionRef<void(int64_t, int)> body) {
  static_cast<CpuQueue&>(launch.queue).parallel_for(tasks, body);
}

}  // namespace tenscope::detail::cpu
