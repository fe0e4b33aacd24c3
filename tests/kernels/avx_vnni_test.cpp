// On a CPU that lacks AVX-VNNI its kernels run all the same: each dot product traps, and a scalar
// model of that one instruction stands in.
#if defined(__x86_64__)
#include <ucontext.h>

#include <csignal>
#include <cstring>

#include "cpu/cpu_backend.hpp"
#include "cpu/int8/int8_kernels.hpp"
#include "int8_checks.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/runtime.hpp"

namespace tenscope::testing {
namespace {

// The ymm registers in a signal's XSAVE area, which keeps their halves apart.
class SavedRegisters {
 public:
  using Bytes = std::array<uint8_t, 32>;

  explicit SavedRegisters(void* area) : area_(static_cast<uint8_t*>(area)) {
    // A part that is marked as unused holds zeros, whatever is in memory.
    for (const int part : {1, 2}) {
      if ((area_[kUsedParts] >> part & 1) == 0) std::memset(half(0, part - 1), 0, 256);
      area_[kUsedParts] |= 1 << part;
    }
  }

  Bytes get(int index) const {
    Bytes bytes;
    for (const int64_t upper : {0, 1}) std::memcpy(&bytes[16 * upper], half(index, upper), 16);
    return bytes;
  }
  void set(int index, const Bytes& bytes) const {
    for (const int64_t upper : {0, 1}) std::memcpy(half(index, upper), &bytes[16 * upper], 16);
  }

 private:
  static constexpr int kUsedParts = 512;
  uint8_t* half(int64_t index, int64_t upper) const {
    return area_ + (upper != 0 ? 576 : 160) + 16 * index;
  }

  uint8_t* area_;
};

// VEX.256.66.0F38.W0 50 is vpdpbusd, and 52 vpdpwssd. Only their forms on registers are known.
void model_dot_product(int /*signal*/, siginfo_t* trap, void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
  const auto* code = static_cast<const uint8_t*>(trap->si_addr);
  if (code[0] != 0xC4 || (code[1] & 0x1F) != 2 || (code[2] & 0x87) != 5 || (code[3] | 2) != 0x52 ||
      code[4] < 0xC0) {
    std::abort();
  }
  const SavedRegisters ymm(machine.fpregs);
  const int target = (code[4] >> 3 & 7) | (~code[1] >> 4 & 8);
  const auto a = ymm.get(~code[2] >> 3 & 15);
  const auto b = ymm.get((code[4] & 7) | (~code[1] >> 2 & 8));
  auto sums = std::bit_cast<std::array<uint32_t, 8>>(ymm.get(target));
  if (code[3] == 0x50) {
    for (size_t i = 0; i < 32; ++i) sums[i / 4] += a[i] * static_cast<int8_t>(b[i]);
  } else {
    using Halves = std::array<int16_t, 16>;
    for (size_t i = 0; i < 16; ++i)
      sums[i / 2] += std::bit_cast<Halves>(a)[i] * std::bit_cast<Halves>(b)[i];
  }
  ymm.set(target, std::bit_cast<SavedRegisters::Bytes>(sums));
  machine.gregs[REG_RIP] += 5;
}

const detail::cpu::Int8Kernels* avx_vnni_kernels() {
  if (std::ranges::count(detail::simd_targets(), "avx2") == 0) return nullptr;
  const auto all = detail::cpu::compiled_int8_kernels();
  return *std::ranges::find(all, "avxvnni", &detail::cpu::Int8Kernels::name);
}

TEST_CASE("the AVX-VNNI kernels give exact sums, on any CPU that has AVX2" *
          doctest::skip(avx_vnni_kernels() == nullptr)) {
  struct sigaction model {};
  struct sigaction before {};
  model.sa_sigaction = model_dot_product;
  model.sa_flags = SA_SIGINFO;
  REQUIRE(::sigaction(SIGILL, &model, &before) == 0);
  const std::shared_ptr<void> restore(nullptr,
                                      [&](void*) { ::sigaction(SIGILL, &before, nullptr); });
  detail::Runtime runtime(detail::cpu::make_backend({.threads = 1}, *avx_vnni_kernels()));
  const detail::Runtime::Binding binding(runtime);
  for (const Int8Case& it : small_saturating_cases()) Int8Operands(it).check_sums();
}

}  // namespace
}  // namespace tenscope::testing
#endif
