#include "tenscope/detail/float_mode.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tenscope::detail {
namespace {

#if defined(__x86_64__)
constexpr uint64_t kStandard = 0x1f80;   // MXCSR: all six exceptions masked
constexpr uint64_t kFlushBits = 0x8040;  // flush to zero, denormals are zero
constexpr uint64_t kFlagBits = 0x3f;     // the exceptions raised so far, which are slow to change
uint64_t read() { return _mm_getcsr(); }
void write(uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
constexpr uint64_t kStandard = 0;
constexpr uint64_t kFlushBits = uint64_t{1} << 24;  // FPCR.FZ
constexpr uint64_t kFlagBits = 0;
uint64_t read() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void write(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
constexpr uint64_t kStandard = 0, kFlushBits = 0, kFlagBits = 0;
uint64_t read() { return 0; }
void write(uint64_t /*mode*/) {}
#endif

}  // namespace

StandardFloatMode::StandardFloatMode(Subnormals subnormals) : saved_(read()) {
  write(kStandard | (saved_ & kFlagBits) | (subnormals == Subnormals::flushed ? kFlushBits : 0));
}

StandardFloatMode::~StandardFloatMode() { write(saved_); }

}  // namespace tenscope::detail
