#include "cpu/cpu_queue.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <cstring>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tenscope::detail::cpu {
namespace {

// Trained weights can be subnormal, which makes some CPUs many times slower. The thread's own
// floating-point mode comes back at the end of the scope.
class FlushSubnormals {
 public:
  FlushSubnormals() : saved_(read()) { write(saved_ | kFlushBits); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { write(saved_); }

 private:
#if defined(__x86_64__)
  static constexpr uint64_t kFlushBits = 0x8040;  // MXCSR: flush to zero, denormals are zero
  static uint64_t read() { return _mm_getcsr(); }
  static void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr uint64_t kFlushBits = uint64_t{1} << 24;  // FPCR.FZ
  static uint64_t read() {
    uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr uint64_t kFlushBits = 0;
  static uint64_t read() { return 0; }
  static void write(uint64_t /*mode*/) {}
#endif
  uint64_t saved_;
};

class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(int threads) : threads_(threads) {}

  void upload(void* device, const void* host, int64_t bytes) override {
    std::memcpy(device, host, bytes);
  }
  void download(void* host, const void* device, int64_t bytes) override {
    std::memcpy(host, device, bytes);
  }

  // Each worker draws tasks from one counter, so a thread that wakes late only takes fewer.
  void run(int64_t tasks, FunctionRef<void(int64_t, int)> body) {
    std::atomic<int64_t> next = 0;
    Recorder* const recorder = active_recorder();
    const auto work = [&](int worker) {
      const RecorderBinding session(recorder);
      const FlushSubnormals flush;
      for (int64_t task = 0; (task = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) {
        body(task, worker);
      }
    };
    const auto workers = static_cast<int>(std::min<int64_t>(threads_, tasks));
    if (workers <= 1) return work(0);
    // Asking oneTBB for more than its limit would make it print a warning.
    if (!arena_.is_active()) arena_.initialize(std::min(threads_, pool_thread_limit()));
    arena_.execute([&] { tbb::parallel_for(0, workers, work, tbb::simple_partitioner()); });
  }

 private:
  int threads_;
  tbb::task_arena arena_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(int threads) { return std::make_unique<CpuQueue>(threads); }

int pool_thread_limit() {
  return static_cast<int>(
      tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism));
}

void parallel_for(const Launch& launch, int64_t tasks, FunctionRef<void(int64_t, int)> body) {
  static_cast<CpuQueue&>(launch.queue).run(tasks, body);
}

}  // namespace tenscope::detail::cpu
