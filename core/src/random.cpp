#include "tenscope/detail/random.hpp"

#include "tenscope/detail/float_mode.hpp"

namespace tenscope::detail {
namespace {

// The output function of the SplitMix64 generator.
uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// Not inlined, so that none of its arithmetic moves out of the mode that its caller sets.
[[gnu::noinline]] void fill(std::span<float> values, uint64_t seed, float low, float high) {
  constexpr uint64_t kIncrement = 0x9e3779b97f4a7c15;
  // In double the product is exact, so a compiler that fuses it with the sum changes nothing.
  const double step = static_cast<double>(high - low) * 0x1p-24;
  const auto draw = [&](uint64_t bits) {
    return static_cast<float>(low + step * static_cast<int32_t>(bits & 0xffffff));
  };
  uint64_t state = scramble(seed + kIncrement);
  size_t i = 0;
  for (; i + 1 < values.size(); i += 2) {
    const uint64_t bits = scramble(state += kIncrement);
    values[i] = draw(bits);
    values[i + 1] = draw(bits >> 32);
  }
  if (i < values.size()) values[i] = draw(scramble(state + kIncrement));
}

}  // namespace

void fill_uniform(std::span<float> values, uint64_t seed, float low, float high) {
  const StandardFloatMode mode;
  fill(values, seed, low, high);
}

}  // namespace tenscope::detail
