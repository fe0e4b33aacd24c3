// The dot products of words. Highway 1.0.3 has none, so each target's instruction is written out.
// The assembler takes those that the target's compiler flags leave out.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

using WordTag = hn::ScalableTag<int32_t>;
using Words = hn::Vec<WordTag>;

/// Calls `body(index)` for 0 to `kCount` - 1, unrolled, so that arrays of vectors stay in
/// registers.
template <int kCount, class Body>
HWY_INLINE void unrolled(Body body) {
  _Pragma("GCC unroll 32") for (int i = 0; i < kCount; ++i) body(i);
}

HWY_INLINE Words splat_word(int32_t word) { return hn::Set(WordTag(), word); }
HWY_INLINE Words load_words(const void* from) {
  return hn::LoadU(WordTag(), static_cast<const int32_t*>(from));
}
HWY_INLINE void store_words(Words words, void* to) {
  hn::StoreU(words, WordTag(), static_cast<int32_t*>(to));
}

/// Words of two 16-bit values, from pairs of signed bytes.
HWY_INLINE Words load_widened(const std::byte* from) {
  const auto* bytes = reinterpret_cast<const int8_t*>(from);
#if HWY_TARGET == HWY_SCALAR
  return splat_word(bytes[1] * 65536 | static_cast<uint16_t>(int16_t{bytes[0]}));
#else
  const hn::ScalableTag<int16_t> halves;
  const hn::Rebind<int8_t, decltype(halves)> narrow;
  return hn::BitCast(WordTag(), hn::PromoteTo(halves, hn::LoadU(narrow, bytes)));
#endif
}

#if HWY_TARGET == HWY_NEON
/// The first values of the words, then the second. A tile does this once for each operand.
HWY_INLINE int16x8_t unzipped(Words words) {
  const int16x8_t values = vreinterpretq_s16_s32(words.raw);
  return vuzp1q_s16(values, vrev32q_s16(values));
}
#endif

/// 16-bit values, with the instructions that every CPU of the target has.
template <int64_t kBytes>
struct PairDot {
  static constexpr Conversion kA = Conversion::widen;
  static constexpr int64_t kWeightBytes = kBytes;

  static HWY_INLINE Words load_b(const std::byte* from) {
    return kBytes == 1 ? load_widened(from) : load_words(from);
  }

  static HWY_INLINE void add(Words a, Words b, Words& sum) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    // As one statement, so that the compiler keeps one product at a time and spills no sum.
    Words product;
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(product.raw)
        : "v"(a.raw), "v"(b.raw));
#elif HWY_TARGET == HWY_SSE4
    sum = hn::Add(sum, Words{_mm_madd_epi16(a.raw, b.raw)});
#elif HWY_TARGET == HWY_NEON
    const int16x8_t left = unzipped(a);
    const int16x8_t right = unzipped(b);
    sum.raw = vmlal_s16(sum.raw, vget_low_s16(left), vget_low_s16(right));
    sum.raw = vmlal_high_s16(sum.raw, left, right);
#else
    const auto first = [](Words x) HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
    sum = hn::Add(sum, hn::Add(hn::Mul(first(a), first(b)),
                               hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b))));
#endif
  }
};

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
/// u8 times i8 without VNNI, for weights whose pairs cannot saturate `vpmaddubsw`.
struct BoundedDot {
  static constexpr Conversion kA = Conversion::copy;
  static constexpr int64_t kWeightBytes = 1;
  static HWY_INLINE Words load_b(const std::byte* from) { return load_words(from); }
  static HWY_INLINE void add(Words a, Words b, Words& sum) {
    Words product;
    // AVX2's tile leaves no register for the ones.
    asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(product.raw)
        : "v"(a.raw), "v"(b.raw), "m"(kOnes));
  }

 private:
  alignas(64) static constexpr auto kOnes = [] {
    std::array<int16_t, 2 * kLanes> ones{};
    ones.fill(1);
    return ones;
  }();
};
#else
using BoundedDot = PairDot<1>;
#endif

#undef TENSCOPE_DOT
#if HWY_TARGET == HWY_AVX3
#define TENSCOPE_DOT(name, a, b, sum) asm(name " %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b))
constexpr std::string_view kDotName = "avx512vnni";
#elif HWY_TARGET == HWY_AVX2
#define TENSCOPE_DOT(name, a, b, sum) \
  asm("%{vex%} " name " %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b))
constexpr std::string_view kDotName = "avxvnni";
#endif

#ifdef TENSCOPE_DOT
/// VNNI: u8 times i8.
struct ByteDot {
  static constexpr Conversion kA = Conversion::copy;
  static constexpr int64_t kWeightBytes = 1;
  static HWY_INLINE Words load_b(const std::byte* from) { return load_words(from); }
  static HWY_INLINE void add(Words a, Words b, Words& sum) {
    TENSCOPE_DOT("vpdpbusd", a.raw, b.raw, sum.raw);
  }
};

struct FusedPairDot : PairDot<2> {
  static HWY_INLINE void add(Words a, Words b, Words& sum) {
    TENSCOPE_DOT("vpdpwssd", a.raw, b.raw, sum.raw);
  }
};
#elif HWY_TARGET == HWY_NEON
constexpr std::string_view kDotName = "neondot";

/// SDOT: i8 times i8.
struct ByteDot {
  static constexpr Conversion kA = Conversion::flip;
  static constexpr int64_t kWeightBytes = 1;
  static HWY_INLINE Words load_b(const std::byte* from) { return load_words(from); }
  static HWY_INLINE void add(Words a, Words b, Words& sum) {
    asm(".arch armv8.2-a+crypto+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(a.raw), "w"(b.raw));
  }
};

using FusedPairDot = PairDot<2>;
#endif

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
