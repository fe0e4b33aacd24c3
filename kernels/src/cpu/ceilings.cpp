#include "cpu/ceilings.hpp"

#include <chrono>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "cpu/cpu_queue.hpp"
#include "cpu/int8/int8_kernels.hpp"
#include "cpu/simd/simd_kernels.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/detail/system.hpp"

namespace tenscope::detail::cpu {
namespace {

// The probe's buffer stays smaller than any model, so that it never sets the process's peak
// resident size. Main memory is therefore reached by flushing the buffer, not by outgrowing a
// cache.
constexpr int64_t kMostBytes = int64_t{40} << 20;
constexpr int64_t kBytesPerThread = int64_t{12} << 20;
constexpr int64_t kLineFloats = 16;
constexpr int kBandwidthTrials = 8;

void flush_from_caches([[maybe_unused]] std::span<const float> values) {
#if defined(__x86_64__)
  // CLFLUSHOPT is many times faster, where the CPU has it.
  unsigned features = 0;
  unsigned other = 0;
  __get_cpuid_count(7, 0, &other, &features, &other, &other);
  const bool unordered = (features & bit_CLFLUSHOPT) != 0;
  for (size_t i = 0; i < values.size(); i += kLineFloats) {
    if (unordered) {  // NOLINT(bugprone-branch-clone): it cannot read assembly
      asm volatile("clflushopt %0" : : "m"(values[i]));
    } else {
      asm volatile("clflush %0" : : "m"(values[i]));
    }
  }
  asm volatile("mfence" : : : "memory");
#elif defined(__aarch64__)
  for (size_t i = 0; i < values.size(); i += kLineFloats) {
    asm volatile("dc civac, %0" : : "r"(&values[i]) : "memory");
  }
  asm volatile("dsb sy" : : : "memory");
#endif
}

class Probe {
 public:
  explicit Probe(int threads)
      : threads_(std::min(threads, pool_thread_limit())),
        share_bytes_(std::min(kBytesPerThread, kMostBytes / threads_ / 4096 * 4096)),
        queue_(make_queue(threads_)),
        buffer_(std::make_shared<Allocator>(make_host_memory())
                    ->allocate_arena(share_bytes_ * threads_)) {}

  double gflops(int64_t (*spin)(int64_t rounds)) const {
    int64_t flops = 0;
    const double seconds = best_seconds(30, {}, [&](int64_t task) {
      const int64_t done = spin(500'000);
      if (task == 0) flops = done;
    });
    return static_cast<double>(flops * threads_) / seconds / 1e9;
  }

  void measure_memory(Ceilings& ceilings) const {
    const Task flush = [&](int64_t task) { flush_from_caches(share(task, share_bytes_)); };
    ceilings.bytes_per_second = update_rate(share_bytes_, 1, flush);
    ceilings.read_bytes_per_second = read_rate(share_bytes_, 1, flush);
  }

  CacheCeiling cache(const CacheLevel& level, int64_t nearer_bytes) const {
    const int64_t total_bytes = level.size_bytes * divide_up(threads_, level.shared_by_cpus);
    // Far enough past the nearer cache that little is found there.
    const int64_t wanted = std::clamp(level.size_bytes / 2, nearer_bytes * 3 / 2,
                                      nearer_bytes > 0 ? nearer_bytes * 3 : level.size_bytes);
    const int64_t bytes = std::clamp<int64_t>(wanted, 4096, share_bytes_);
    // Milliseconds of work, so that the time a thread takes to wake does not count.
    const int64_t passes = divide_up(int64_t{128} << 20, bytes);
    return {level.level, total_bytes, update_rate(bytes, passes, {}), read_rate(bytes, passes, {})};
  }

 private:
  using Task = std::function<void(int64_t)>;

  std::span<float> share(int64_t task, int64_t bytes) const {
    return row_at(reinterpret_cast<float*>(buffer_->data() + task * share_bytes_), bytes / 4);
  }

  // Bytes read plus bytes written, as an op's bytes are counted, for the op that moves them
  // fastest: one that works in place.
  double update_rate(int64_t bytes, int64_t passes, const Task& prepare) const {
    const double seconds = best_seconds(kBandwidthTrials, prepare, [&](int64_t task) {
      const std::span<float> values = share(task, bytes);
      for (int64_t pass = 0; pass < passes; ++pass) {
        simd_.rows.activate(Activation::relu, values.data(), values);
      }
    });
    return static_cast<double>(2 * bytes * passes * threads_) / seconds;
  }

  double read_rate(int64_t bytes, int64_t passes, const Task& prepare) const {
    const double seconds = best_seconds(kBandwidthTrials, prepare, [&](int64_t task) {
      for (int64_t pass = 0; pass < passes; ++pass) {
        simd_.rows.reduce(Reduction::sum, share(task, bytes));
      }
    });
    return static_cast<double>(bytes * passes * threads_) / seconds;
  }

  double best_seconds(int trials, const Task& prepare, const Task& work) const {
    const auto on_all_threads = [&](const Task& task) {
      parallel_for({*queue_}, threads_, [&](int64_t i, int) { task(i); });
    };
    std::chrono::duration<double> best = std::chrono::hours(1);
    for (int trial = 0; trial < trials; ++trial) {
      if (prepare) on_all_threads(prepare);
      const auto start = std::chrono::steady_clock::now();
      on_all_threads(work);
      best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    return best.count();
  }

  const SimdKernels& simd_ = *supported_simd_kernels().front();
  int threads_;
  int64_t share_bytes_;
  std::unique_ptr<Queue> queue_;
  std::shared_ptr<Memory> buffer_;
};

}  // namespace

Ceilings measure_ceilings(int threads, Precision precision) {
  const Probe probe(threads);
  Ceilings ceilings{probe.gflops(supported_simd_kernels().front()->spin_multiply_adds)};
  if (precision == Precision::int8) {
    ceilings.other_precisions.push_back({"fp32", ceilings.gflops});
    ceilings.gflops = probe.gflops(supported_int8_kernels().front()->spin);
  }
  probe.measure_memory(ceilings);
  int64_t nearer_bytes = 0;
  for (const CacheLevel& level : cache_levels()) {
    ceilings.caches.push_back(probe.cache(level, nearer_bytes));
    nearer_bytes = level.size_bytes;
  }
  return ceilings;
}

}  // namespace tenscope::detail::cpu
