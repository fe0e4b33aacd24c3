// The name and the tuning of the target that is being compiled.

namespace tenscope::detail::cpu::HWY_NAMESPACE {
#if HWY_TARGET == HWY_AVX3
constexpr std::string_view kName = "avx512";
constexpr Tuning kTuning = kAvx512Tuning;
#elif HWY_TARGET == HWY_AVX2
constexpr std::string_view kName = "avx2";
constexpr Tuning kTuning = kAvx2Tuning;
#elif HWY_TARGET == HWY_SSE4
constexpr std::string_view kName = "sse4";
constexpr Tuning kTuning = kSse4Tuning;
#elif HWY_TARGET == HWY_NEON
constexpr std::string_view kName = "neon";
constexpr Tuning kTuning = kNeonTuning;
#else
constexpr std::string_view kName = "portable";
constexpr Tuning kTuning = kPortableTuning;
#endif
}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
