#include "profiler/planted.hpp"
#include "record/recorder.hpp"
#include "tenscope/detail/gpu_sampler.hpp"
#include "tenscope/detail/system.hpp"

namespace tenscope::testing {
using namespace detail;
namespace {

constexpr int64_t kMib = 1 << 20;

void plant_version2(const TempDir& root) {
  root.write("proc/self/cgroup", "0::/pod/app\n");
  root.write("proc/self/mountinfo",
             "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
             "30 21 0:26 / /sys/fs/cgroup rw,nosuid shared:9 - cgroup2 cgroup2 rw\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "150000 100000\n");
  root.write("sys/fs/cgroup/pod/cpu.stat",
             "usage_usec 9\nnr_periods 40\nnr_throttled 10\nthrottled_usec 7\n");
  root.write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
}

class PlantedGpu : public GpuSampler {
 public:
  GpuReading read() override {
    if (++reads > 2) throw std::runtime_error("the driver is gone");
    return {40.0 * reads, reads * kMib};
  }
  int reads = 0;
};

}  // namespace

TEST_CASE("cgroup version 2: a parent's limits count, and file cache is room") {
  const TempDir root;
  plant_version2(root);
  root.write("proc/meminfo", "MemTotal: 9999999 kB\nMemAvailable:    2097152 kB\n");
  CHECK(cgroup_quota_cores(root.path()) == 1.5);
  CHECK(cgroup_throttling(root.path())->throttled_ns == 7000);
  CHECK(available_memory_bytes(root.path()) == 2048 * kMib);

  root.write("sys/fs/cgroup/pod/app/memory.max", "max\n");
  root.write("sys/fs/cgroup/pod/memory.max", std::to_string(1000 * kMib));
  root.write("sys/fs/cgroup/pod/memory.current", std::to_string(900 * kMib));
  root.write("sys/fs/cgroup/pod/memory.stat",
             "anon 1\nfile 5\ninactive_file 104857600\nactive_file 52428800\n");
  CHECK(available_memory_bytes(root.path()) == 250 * kMib);

  CHECK_FALSE(unthrottled_memory_bytes(root.path()));
  root.write("sys/fs/cgroup/pod/app/memory.high", "max\n");
  root.write("sys/fs/cgroup/pod/memory.high", std::to_string(800 * kMib));
  CHECK(unthrottled_memory_bytes(root.path()) == 50 * kMib);
  CHECK(available_memory_bytes(root.path()) == 250 * kMib);

  root.write("proc/self/limits",
             "Max data size             unlimited            unlimited            bytes\n"
             "Max address space         209715200            unlimited            bytes\n");
  root.write("proc/self/status", "VmSize:\t   81920 kB\nVmHWM:\t 4096 kB\nVmRSS:\t 2048 kB\n");
  CHECK(available_memory_bytes(root.path()) == 120 * kMib);
  CHECK(resident_bytes(root.path()) == 2 * kMib);
  CHECK(peak_resident_bytes(root.path()) == 4 * kMib);
}

TEST_CASE("cgroup version 1, with a container's own group mounted as the top") {
  const TempDir root;
  root.write("proc/self/cgroup",
             "0::/\n5:cpuset:/other\n4:memory:/docker/abc/job\n3:cpu,cpuacct:/docker/abc\n");
  root.write("proc/self/mountinfo",
             "30 2 0:1 / /cg/set rw - cgroup cgroup rw,cpuset\n"
             "31 2 0:2 /docker/abc /cg/the\\040cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
             "32 2 0:3 /docker/abc /cg/memory rw - cgroup cgroup rw,memory\n");
  root.write("cg/the cpu/cpu.cfs_period_us", "100000\n");
  root.write("cg/the cpu/cpu.cfs_quota_us", "-1\n");
  CHECK_FALSE(cgroup_quota_cores(root.path()));
  CHECK(cgroup_throttling(root.path())->throttled_periods == 0);
  root.write("cg/the cpu/cpu.cfs_quota_us", "50000\n");
  root.write("cg/the cpu/cpu.stat", "nr_periods 4\nnr_throttled 3\nthrottled_time 77\n");
  CHECK(cgroup_quota_cores(root.path()) == 0.5);
  CHECK(cgroup_throttling(root.path())->throttled_ns == 77);

  root.write("cg/memory/memory.limit_in_bytes", "9223372036854771712\n");
  CHECK_FALSE(available_memory_bytes(root.path()));
  root.write("cg/memory/job/memory.limit_in_bytes", "1000\n");
  root.write("cg/memory/job/memory.usage_in_bytes", "700\n");
  root.write("cg/memory/job/memory.stat", "inactive_file 1\ntotal_inactive_file 200\n");
  CHECK(available_memory_bytes(root.path()) == 500);
}

TEST_CASE("the CPU's name and caches") {
  const TempDir root;
  CHECK(cpu_name(root.path()) == "unknown");
  root.write("proc/cpuinfo", "model\t\t: 1\nmodel name\t: Planted 9000 @ 3GHz\n");
  CHECK(cpu_name(root.path()) == "Planted 9000 @ 3GHz");
  const auto plant = [&](const std::string& index, const char* type, const char* size) {
    const std::string folder = "sys/devices/system/cpu/cpu0/cache/index" + index;
    root.write(folder + "/level", index == "2" ? "3\n" : "1\n");
    root.write(folder + "/type", type);
    root.write(folder + "/size", size);
    root.write(folder + "/shared_cpu_list", "0-3,8\n");
  };
  plant("0", "Data\n", "48K\n");
  plant("1", "Instruction\n", "32K\n");
  plant("2", "Unified\n", "32768K\n");
  const auto caches = cache_levels(root.path());
  REQUIRE(caches.size() == 2);
  CHECK(caches[0].size_bytes == 48 * 1024);
  CHECK(caches[1].level == 3);
  CHECK(caches[1].shared_by_cpus == 5);
}

TEST_CASE("this host's own figures are in range") {
  CHECK(usable_cores() >= 1);
  CHECK(usable_cores() <= static_cast<int>(std::thread::hardware_concurrency()));
  CHECK(available_memory_bytes() > 0);
  CHECK(resident_bytes() > kMib);
  CHECK(process_cpu_ns() > 0);
}

TEST_CASE("the default clock keeps the steady clock's time") {
  const Clock clock;
  const int64_t outer_start = Clock::steady_ns();
  const int64_t start = clock.now_ns();
  const int64_t inner_start = Clock::steady_ns();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const auto inner = static_cast<double>(Clock::steady_ns() - inner_start);
  const auto elapsed = static_cast<double>(clock.now_ns() - start);
  const auto outer = static_cast<double>(Clock::steady_ns() - outer_start);
  CHECK(elapsed >= 0.99 * inner);
  CHECK(elapsed <= 1.01 * outer);
}

TEST_CASE("samples show throttling, and a missing source warns once while the rest go on") {
  const TempDir root;
  plant_version2(root);
  Planted session;
  session.recorder().sampler().set_root(root.path());
  const auto gpu = std::make_shared<PlantedGpu>();
  set_gpu_sampler(session.profiler, gpu);
  for (int i = 0; i < 5; ++i, session.pass(10 * kMs)) {
    session.profiler.sample();
    root.write("sys/fs/cgroup/pod/cpu.stat", "nr_periods 60\nnr_throttled 15\nthrottled_usec 9\n");
  }
  const Result result = session.result();
  CHECK(gpu->reads == 3);
  CHECK(result.utilization.gpu_percent == 60);
  CHECK(result.timelines.gpu_memory_bytes->peak == 2 * kMib);
  CHECK(result.utilization.throttled_percent == 25);
  CHECK(warns(result, "throttled the process in 25.0%"));
  CHECK(warns(result, "the driver is gone"));
  CHECK(std::ranges::count(result.warnings,
                           "Resident memory cannot be read, and is not sampled.") == 1);
  CHECK_FALSE(result.timelines.resident_bytes);
  CHECK(result.timelines.cpu_percent->values.size() == 4);
  const auto& samples = result.trace->samples;
  const auto cpu_ns = static_cast<double>(*samples.back().cpu_ns - *samples.front().cpu_ns);
  CHECK(*result.utilization.cpu_percent == exactly(100 * cpu_ns / (40 * kMs)));
}

TEST_CASE("CPU time that arrives in ticks does not read as more cores than ran") {
  const auto trace = std::make_shared<Trace>();
  for (int64_t i = 0; i < 40; ++i) {
    // Two busy cores, counted every 4 ms and sampled every 10.
    trace->samples.push_back({.time_ns = i * 10 * kMs, .cpu_ns = i * 10 / 4 * 8 * kMs});
  }
  Result result;
  fill_profile(result, {.trace = trace});
  CHECK(result.timelines.cpu_percent->peak <= 205);
  CHECK(result.timelines.cpu_percent->peak >= 200);
}

TEST_CASE("the sampler's thread reads at its start and at its stop, and keeps few samples") {
  Profiler profiler({.sampling_interval = std::chrono::hours(1), .max_samples = 8});
  profiler.start_sampler();
  profiler.start_sampler();
  profiler.stop_sampler();
  CHECK(snapshot(profiler).trace->samples.size() == 2);
  for (int i = 0; i < 100; ++i) profiler.sample();
  CHECK(snapshot(profiler).trace->samples.size() <= 8);
  profiler.start_sampler();  // the destructor stops it
}

}  // namespace tenscope::testing
