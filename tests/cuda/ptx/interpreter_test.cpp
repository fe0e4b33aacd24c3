// The interpreter must pass right kernels, and catch each planted fault.
#include <doctest/doctest.h>

#include <numeric>

#include "interpreter/ptx.hpp"
#include "planted.hpp"
#include "support/checks.hpp"
#include "tenscope/detail/half.hpp"

namespace tenscope::testing {
namespace {

template <class Arguments>
void run_planted(const Arguments& arguments, int threads, const std::vector<ptx::Buffer>& buffers) {
  static const auto kernels = ptx::parse_file(TENSCOPE_PTX_FOLDER "/planted.ptx");
  const auto kernel = std::ranges::find_if(
      kernels, [](const ptx::Kernel& it) { return it.takes(typeid(Arguments)); });
  REQUIRE(kernel != kernels.end());
  kernel->run({.threads_per_block = threads,
               .parameter = std::as_bytes(std::span(&arguments, 1)),
               .buffers = buffers});
}

using Row = std::array<float, Reverse::kLength>;

Row reversed_with(Reverse::Fault fault) {
  alignas(16) Row in;
  Row out = {};
  std::iota(in.begin(), in.end(), 0.0F);
  run_planted(Reverse{in.data(), out.data(), fault}, Reverse::kLength,
              {{&in, sizeof in, false}, {&out, sizeof out}});
  return out;
}

}  // namespace

TEST_CASE("a kernel with its barrier gives the right values") {
  const Row out = reversed_with(Reverse::none);
  for (int i = 0; i < Reverse::kLength; ++i) CHECK(out[i] == Reverse::kLength - 1 - i);
}

TEST_CASE("planted faults are caught and named") {
  for (const auto& [planted, words] :
       {std::pair{Reverse::no_barrier, "a race in shared memory: there is no barrier since"},
        {Reverse::overrun, "out of bounds: a write of 4 bytes of global memory"},
        {Reverse::shared_overrun, "out of bounds: a write of 4 bytes of shared memory"},
        {Reverse::unawaited_copy, "has not waited for its cp.async"},
        {Reverse::misaligned, "misaligned"}}) {
    const auto message = message_of<ptx::Fault>([fault = planted] { reversed_with(fault); });
    CHECK_MESSAGE(contains(message, words), message);
  }
}

TEST_CASE("shared memory that was never written holds NaN") {
  CHECK(std::isnan(reversed_with(Reverse::unwritten).back()));
}

TEST_CASE("tensor cores multiply") {
  alignas(16) uint16_t a[16][16];
  alignas(16) uint16_t b[16][16];
  float out[16][8];
  const auto left = [](int m, int k) { return static_cast<float>((7 * m + 3 * k) % 19 - 9); };
  const auto right = [](int k, int n) { return static_cast<float>((5 * k + 11 * n) % 23 - 11); };
  for (int i = 0; i < 256; ++i) {
    a[i / 16][i % 16] = detail::float_to_f16(left(i / 16, i % 16));
    b[i / 16][i % 16] = detail::float_to_f16(right(i / 16, i % 16));
  }
  run_planted(TileProduct{a[0], b[0], out[0]}, 32,
              {{a, sizeof a}, {b, sizeof b}, {out, sizeof out}});
  for (int i = 0; i < 128; ++i) {
    float sum = 0;
    for (int k = 0; k < 16; ++k) sum += left(i / 8, k) * right(k, i % 8);
    CHECK(out[i / 8][i % 8] == sum);
  }
}

TEST_CASE("an unknown instruction is an error, and never passed over") {
  const auto kernels = ptx::parse(".entry k(.param .b8 p[1]) { .reg .b32 r; brev.b32 r, r; ret; }");
  const std::byte parameter{};
  CHECK(contains(message_of<ptx::Fault>([&] {
                   kernels.at(0).run({.parameter = {&parameter, 1}});
                 }),
                 "brev.b32 in line 1"));
}

}  // namespace tenscope::testing
