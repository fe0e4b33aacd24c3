#include <chrono>

#include "tenscope/detail/contention.hpp"

namespace tenscope::detail {

// The loops are aligned assembly, so that every build runs the same.
std::optional<double> probe_issue_rate() {
#if defined(__x86_64__)
  using Clock = std::chrono::steady_clock;
  constexpr int kRounds = 400;
  constexpr double kNopsPerMultiply = 64.0 / 16;
  int rounds = kRounds;
  uint64_t product = 3;
  const Clock::time_point start = Clock::now();
  asm volatile(".p2align 6\n1: .rept 16\nimul %1, %1\n.endr\ndec %0\njnz 1b"
               : "+r"(rounds), "+r"(product)
               :
               : "cc");
  const Clock::time_point middle = Clock::now();
  rounds = kRounds;
  asm volatile(".p2align 6\n1: .rept 64\nnop\n.endr\ndec %0\njnz 1b" : "+r"(rounds) : : "cc");
  const std::chrono::duration<double> nops = Clock::now() - middle;
  if (nops.count() > 0) return kNopsPerMultiply * ((middle - start) / nops);
#endif
  return {};
}

}  // namespace tenscope::detail
