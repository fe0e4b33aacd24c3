#include "record/clock.hpp"

#include <cmath>

#include "host/text_files.hpp"

namespace tenscope::detail {
namespace {

#ifdef __x86_64__

struct Reading {
  uint64_t ticks = 0;
  int64_t ns = 0;
};

/// Both clocks at one moment: of several tries, the one that was disturbed least.
Reading read_both() {
  Reading best;
  uint64_t narrowest = UINT64_MAX;
  for (int tries = 0; tries < 16; ++tries) {
    const uint64_t before = __builtin_ia32_rdtsc();
    const int64_t ns = Clock::steady_ns();
    const uint64_t width = __builtin_ia32_rdtsc() - before;
    if (width >= narrowest) continue;
    narrowest = width;
    best = {before + width / 2, ns};
  }
  return best;
}

/// Each end is known to some tens of nanoseconds, so the rate is within 0.01%.
uint64_t measure_counter() {
  const auto source = read_text("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  if (trim(source.value_or("")) != "tsc") return 0;
  const Reading first = read_both();
  Reading last = first;
  while (last.ns - first.ns < 1'000'000) last = read_both();

  const double ns_per_tick =
      static_cast<double>(last.ns - first.ns) / static_cast<double>(last.ticks - first.ticks);
  return ns_per_tick < 1 ? static_cast<uint64_t>(std::ldexp(ns_per_tick, 64)) : 0;
}

#else

uint64_t measure_counter() { return 0; }

#endif

uint64_t scaled_ns_per_tick() {
  static const uint64_t measured = measure_counter();
  return measured;
}

}  // namespace

Clock::Clock() : scaled_ns_per_tick_(scaled_ns_per_tick()) {}

}  // namespace tenscope::detail
