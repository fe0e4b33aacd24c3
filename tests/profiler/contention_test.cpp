#include "tenscope/detail/contention.hpp"

#include "profiler/planted.hpp"

namespace tenscope::testing {
using namespace detail;
namespace {

/// One second on a machine of two CPUs. All times are in milliseconds.
struct Second {
  int cores_asked;
  int64_t own, waited, idle, stolen = 0;

  double contention() const {
    const SchedulerReading from{0, 0, {{"7", 5 * kMs}}, 0, 0, 2};
    const SchedulerReading to{1000 * kMs, own * kMs,    {{"7", 5 * kMs}, {"8", waited * kMs}},
                              idle * kMs, stolen * kMs, 2};
    return contention_between(from, to, cores_asked).value().percent();
  }
};

}  // namespace

TEST_CASE("contention is the share of the cores asked for that other work took") {
  // Three threads share two cores, and one of them is not ours.
  CHECK(Second{.cores_asked = 2, .own = 1340, .waited = 660, .idle = 0}.contention() == 33);
  // The other work has a core to itself.
  CHECK(Second{.cores_asked = 1, .own = 1000, .waited = 0, .idle = 0}.contention() == 0);
  // It has the core that our helper is too idle to want.
  CHECK(Second{.cores_asked = 2, .own = 1000, .waited = 0, .idle = 0}.contention() == 0);
  // Four threads of ours wait for each other.
  CHECK(Second{.cores_asked = 2, .own = 2000, .waited = 2000, .idle = 0}.contention() == 0);
  // Two of ours take turns on one core, while the other is idle.
  CHECK(Second{.cores_asked = 2, .own = 1000, .waited = 1000, .idle = 1000}.contention() == 0);
  // Another virtual machine has the core for a quarter of the time.
  CHECK(
      Second{.cores_asked = 1, .own = 750, .waited = 0, .idle = 1000, .stolen = 250}.contention() ==
      25);
}

TEST_CASE("the scheduler's figures are read for our threads and CPUs, or are absent") {
  const TempDir root;
  root.write("proc/self/task/7/schedstat", "0 0 0\n");
  const SchedulerReading uncounted = read_scheduler({0}, root.path());
  CHECK_FALSE(contention_between(uncounted, uncounted, 1));

  root.write("proc/self/task/7/schedstat", "900 1234 5\n");
  root.write("proc/stat",
             "cpu  9 9 9 999 9 9 9 99 0 0\ncpu0 1 1 1 100 1 1 1 7 0 0\n"
             "cpu1 1 1 1 200 2 1 1 3 0 0\ncpu10 1 1 1 400 4 1 1 1 0 0\nintr 5\n");
  const SchedulerReading reading = read_scheduler({1, 10}, root.path());
  CHECK(reading.waited_ns.at("7") == 1234);
  CHECK(reading.idle_ns == 6060 * kMs);
  CHECK(reading.stolen_ns == 40 * kMs);
  CHECK_FALSE(read_scheduler({1, 4}, root.path()).idle_ns);
}

TEST_CASE("a loss that is shorter than the kernel's ticks can show is no contention") {
  CHECK(is_contended(Result{.contention_percent = 50, .contention_ms = 20}));
  CHECK_FALSE(is_contended(Result{.contention_percent = 50, .contention_ms = 3}));
  CHECK_FALSE(is_contended(Result{}));
}

}  // namespace tenscope::testing
