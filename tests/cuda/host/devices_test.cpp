// Finding and describing GPUs, and saying why there is none.
#include "tenscope/detail/devices.hpp"

#include <doctest/doctest.h>

#include "cuda/availability.hpp"
#include "cuda/monitor.hpp"
#include "stand_in.hpp"
#include "support/checks.hpp"
#include "tenscope/context.hpp"

namespace tenscope::testing {
namespace {

using namespace detail::cuda;

std::string refusal(const ContextOptions& options) {
  return message_of<Unavailable>([&] { const Context context(options); });
}

}  // namespace

TEST_CASE("each reason for having no GPU has its own words") {
  CHECK(contains(why_unusable({}), "no NVIDIA driver"));
  CHECK(contains(why_unusable({true, 12080, 13000, 0, "insufficient"}),
                 "too old: it runs CUDA up to 12.8, and this build uses 13.0"));
  CHECK(contains(why_unusable({true, 0, 13000, 0, "a stub"}), "does not start: a stub"));
  CHECK(why_unusable({true, 13000, 13000}) == "the NVIDIA driver finds no GPU");
  CHECK(contains(why_unusable({true, 13000, 13000, 0, "", "-1"}), "CUDA_VISIBLE_DEVICES=\"-1\""));
  CHECK(why_unusable({true, 12020, 12080, 1}).empty());
}

TEST_CASE_FIXTURE(FreshStandIn, "a GPU or precision that is not there is refused") {
  CHECK(refusal({.device = "cuda:2"}) ==
        "the CUDA device cuda:2 is not available: there are 2 GPUs, cuda:0 to cuda:1");
  gpu.facts.major = 7;
  CHECK(contains(refusal({.device = "cuda"}), "compute capability 7.0, and 7.5"));
  gpu.facts.minor = 5;
  CHECK(contains(refusal({.device = "cuda", .precision = "bf16"}), "has no bf16"));
  CHECK(contains(refusal({.device = "cuda", .precision = "tf32"}), "has no tf32"));
  CHECK(refusal({.device = "cuda", .precision = "fp16"}) == "no exception");
}

TEST_CASE_FIXTURE(FreshStandIn, "listing the GPUs takes nothing from them") {
  const auto devices = list_devices();
  REQUIRE(devices.size() == 3);
  CHECK(devices[2].name == "cuda:1");
  CHECK(contains(devices[2].description, "Stand-in, 1024 MiB, compute capability 9.0"));
  CHECK(gpu.calls.empty());
  gpu.devices = 0;
  CHECK_FALSE(list_devices().back().available);
}

TEST_CASE_FIXTURE(FreshStandIn, "NVML's readings reach the monitor") {
  CHECK(describe_gpu(gpu.facts, Nvml(gpu.facts.uuid, TENSCOPE_FAKE_NVML)).driver ==
        "580.1 (CUDA 13.0)");
  const auto monitor = make_monitor(std::make_unique<Nvml>(gpu.facts.uuid, TENSCOPE_FAKE_NVML));
  const detail::GpuReading reading = monitor->read();
  CHECK(reading.utilization_percent == 87);
  CHECK(reading.used_bytes == int64_t{5} << 30);
  CHECK(monitor->warnings().empty());
  monitor->read();
  CHECK(monitor->warnings() ==
        std::vector<std::string>{
            "The GPU was throttled by its power limit in 1 of 2 readings, to 1200 MHz."});
}

TEST_CASE("without NVML, its figures are absent and the reason is given") {
  for (const auto& [library, reason] : {std::pair{"libtenscope-absent.so", "cannot be loaded"},
                                        std::pair{TENSCOPE_FAKE_NVML, "does not know GPU-other"}}) {
    const auto monitor = make_monitor(std::make_unique<Nvml>("GPU-other", library));
    CHECK_FALSE(monitor->read().utilization_percent);
    CHECK(contains(monitor->warnings().at(0), reason));
  }
}

TEST_CASE("a Divisor divides as the processor does") {
  std::vector<int64_t> numbers = {1, 3, 7, 197, 641, 12544, 1000003};
  for (const int power : {1, 8, 16, 30, 31, 32, 40}) {
    for (const int off : {-1, 0, 1}) numbers.push_back((int64_t{1} << power) + off);
  }
  for (const int64_t divisor : numbers) {
    for (const int64_t number : numbers) {
      int64_t quotient = number;
      CHECK(Divisor(divisor).split(quotient) == number % divisor);
      CHECK(quotient == number / divisor);
    }
  }
}

}  // namespace tenscope::testing
