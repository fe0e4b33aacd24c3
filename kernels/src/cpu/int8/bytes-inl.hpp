// Between floats and bytes, and bytes rearranged.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

using ByteTag = hn::ScalableTag<uint8_t>;
using QuarterTag = hn::Rebind<uint8_t, WordTag>;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

HWY_INLINE Vec as_floats(Words words) { return hn::ConvertTo(Tag(), words); }

/// The first `count` bytes, as floats.
HWY_INLINE Vec load_bytes(const uint8_t* from, int64_t count) {
  const auto whole = [](const uint8_t* bytes) HWY_ATTR {
    return as_floats(hn::PromoteTo(WordTag(), hn::LoadU(QuarterTag(), bytes)));
  };
  if (count >= kLanes) return whole(from);
#if HWY_TARGET == HWY_AVX3
  return as_floats(Words{_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((1U << count) - 1, from))});
#else
  uint8_t bytes[kLanes] = {};
  std::memcpy(bytes, from, count);
  return whole(bytes);
#endif
}

/// Rounds floats to even, adds a zero point, and stores them as bytes from `low` to `high`. NaN
/// gives `low`.
class Narrower {
 public:
  HWY_INLINE explicit Narrower(int32_t zero, int32_t low = 0, int32_t high = 255)
      : least_(splat(static_cast<float>(low - zero))),
        most_(splat(static_cast<float>(high - zero))),
        zero_(zero),
        low_(low) {}

  HWY_INLINE void operator()(Vec y, uint8_t* to, int64_t count) const {
    // The sum's lowest bits are y, rounded.
    constexpr float kRounder = 0x1.8p23F;
    const Vec raised = hn::IfThenElse(hn::Gt(y, least_), y, least_);
    const Vec sum = hn::Add(hn::Min(raised, most_), splat(kRounder));
    const Words values =
        hn::Add(hn::BitCast(WordTag(), sum), splat_word(zero_ - std::bit_cast<int32_t>(kRounder)));
#if HWY_TARGET == HWY_AVX3
    const __m128i bytes = _mm512_maskz_cvtepi32_epi8(0xFFFF, values.raw);
    if (count >= kLanes) return _mm_storeu_si128(reinterpret_cast<__m128i*>(to), bytes);
    _mm_mask_storeu_epi8(to, (1U << count) - 1, bytes);
#else
    if (count >= kLanes) return hn::StoreU(hn::DemoteTo(QuarterTag(), values), QuarterTag(), to);
    uint8_t bytes[kLanes];
    hn::StoreU(hn::DemoteTo(QuarterTag(), values), QuarterTag(), bytes);
    std::memcpy(to, bytes, count);
#endif
  }

  /// One vector, or several whole ones. Two or four take half the instructions where packing
  /// saturates.
  template <int kVectors>
  HWY_INLINE void operator()(const Vec (&y)[kVectors], uint8_t* to, int64_t count) const {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
    if constexpr (kVectors % 2 == 0) {
      const auto capped = [&](int i) HWY_ATTR { return hn::Min(most_, y[i % kVectors]); };
      const auto bytes = hn::Max(packed(capped(0), capped(1), capped(2), capped(3)),
                                 hn::Set(ByteTag(), static_cast<uint8_t>(low_)));
      const hn::Half<ByteTag> half;
      return kVectors == 4 ? hn::StoreU(bytes, ByteTag(), to)
                           : hn::StoreU(hn::LowerHalf(half, bytes), half, to);
    }
#endif
    unrolled<kVectors>([&](int i) HWY_ATTR { (*this)(y[i], to + i * kLanes, count); });
  }

  /// Stores `value(index, count)` for each vector of a row.
  template <class Value>
  HWY_INLINE void row(uint8_t* to, int64_t size, Value value) const {
    int64_t i = 0;
    for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
      Vec y[4];
      unrolled<4>([&](int v) HWY_ATTR { y[v] = value(i + v * kLanes, kLanes); });
      (*this)(y, to + i, kLanes);
    }
    if (i + 2 * kLanes <= size) {
      const Vec y[2] = {value(i, kLanes), value(i + kLanes, kLanes)};
      (*this)(y, to + i, kLanes);
      i += 2 * kLanes;
    }
    for (; i < size; i += kLanes) (*this)(value(i, size - i), to + i, size - i);
  }

 private:
#if HWY_TARGET == HWY_AVX3
  HWY_INLINE hn::Vec<ByteTag> packed(Vec a, Vec b, Vec c, Vec d) const {
    const auto halves = [&](Vec first, Vec second) HWY_ATTR {
      return _mm512_adds_epi16(
          _mm512_packs_epi32(_mm512_cvtps_epi32(first.raw), _mm512_cvtps_epi32(second.raw)),
          _mm512_set1_epi16(static_cast<int16_t>(zero_)));
    };
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return {_mm512_permutexvar_epi32(order, _mm512_packus_epi16(halves(a, b), halves(c, d)))};
  }
#elif HWY_TARGET == HWY_AVX2
  HWY_INLINE hn::Vec<ByteTag> packed(Vec a, Vec b, Vec c, Vec d) const {
    const auto halves = [&](Vec first, Vec second) HWY_ATTR {
      return _mm256_adds_epi16(
          _mm256_packs_epi32(_mm256_cvtps_epi32(first.raw), _mm256_cvtps_epi32(second.raw)),
          _mm256_set1_epi16(static_cast<int16_t>(zero_)));
    };
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    return {_mm256_permutevar8x32_epi32(_mm256_packus_epi16(halves(a, b), halves(c, d)), order)};
  }
#endif

  Vec least_;
  Vec most_;
  int32_t zero_;
  [[maybe_unused]] int32_t low_;
};

inline void quantize_values(const float* x, Quantization quantization, std::span<uint8_t> out) {
  const Vec scale = splat(quantization.scale);
  Narrower(quantization.zero_point)
      .row(out.data(), std::ssize(out), [=](int64_t i, int64_t count) HWY_ATTR {
        return hn::Div(load_some(x + i, count), scale);
      });
}

HWY_INLINE Vec dequantized(const uint8_t* x, int64_t count, Quantization quantization) {
  const Vec zero = splat(static_cast<float>(quantization.zero_point));
  return hn::Mul(hn::Sub(load_bytes(x, count), zero), splat(quantization.scale));
}

inline void dequantize_values(const uint8_t* x, Quantization quantization, std::span<float> out) {
  for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
    store_some(dequantized(x + i, count, quantization), &out[i], count);
  });
}

inline void add_bytes(const Int8AddOp& op, const uint8_t* a, const uint8_t* b,
                      std::span<uint8_t> out) {
  const Quantization first{op.terms[0].scale / op.output.scale, op.terms[0].zero_point};
  const Quantization second{op.terms[1].scale / op.output.scale, op.terms[1].zero_point};
  Narrower(op.output.zero_point)
      .row(out.data(), std::ssize(out), [=](int64_t i, int64_t count) HWY_ATTR {
        return hn::Add(dequantized(a + i, count, first), dequantized(b + i, count, second));
      });
}

HWY_INLINE ValueRange range_of_row(const float* x, int64_t size) {
  // Floats with their signs cleared are ordered as integers are, with infinity and NaN on top.
  Words top = splat_word(0);
  Vec low[2] = {splat(0), splat(0)};
  Vec high[2] = {splat(0), splat(0)};
  const auto take = [&](Vec value, int chain) HWY_ATTR {
    low[chain] = hn::Min(low[chain], value);
    high[chain] = hn::Max(high[chain], value);
    top = hn::Max(top, hn::BitCast(WordTag(), hn::Abs(value)));
  };
  int64_t i = 0;
  for (; i + 2 * kLanes <= size; i += 2 * kLanes) {
    take(load(x + i), 0);
    take(load(x + i + kLanes), 1);
  }
  for (; i < size; i += kLanes) take(load_some(x + i, size - i), 0);
  if (!hn::AllTrue(Tag(), hn::IsFinite(hn::BitCast(Tag(), top)))) return {kNaN, kNaN};
  return {-hn::GetLane(largest_lane(hn::Neg(hn::Min(low[0], low[1])))),
          hn::GetLane(largest_lane(hn::Max(high[0], high[1])))};
}

inline ValueRange range_of_values(std::span<const float> x) {
  return range_of_row(x.data(), std::ssize(x));
}

inline void quantize_rows(const DynamicRows& rows) {
  const DynamicRows at = rows;
  for (int64_t r = 0; r < at.rows; ++r) {
    const float* x = at.x + r * at.x_stride;
    const Quantization found = quantization_for(range_of_row(x, at.size));
    at.scales[r] = found.scale;
    at.zeros[r] = static_cast<uint8_t>(found.zero_point);
    const Vec inverse = splat(1 / found.scale);
    Narrower(found.zero_point)
        .row(at.out + r * at.out_stride, at.size, [=](int64_t i, int64_t count) HWY_ATTR {
          return hn::Mul(load_some(x + i, count), inverse);
        });
  }
}

// The rows are short and far apart. They go through each pass several at a time, so that none waits
// for memory or for its own scale.
inline void quantize_tokens(const DynamicRows& rows) {
  constexpr int64_t kGroup = 16;
  const DynamicRows at = rows;
  const Narrower narrow(128);
  for (int64_t first = 0; first < at.rows; first += kGroup) {
    const int64_t count = std::min(kGroup, at.rows - first);
    float inverses[kGroup] = {};
    for (int64_t r = 0; r < count; ++r) {
      const float* x = at.x + (first + r) * at.x_stride;
      Words top = splat_word(std::bit_cast<int32_t>(0x1p-100F));
      for_each_vector(at.size, [&](int64_t i, auto lanes) HWY_ATTR {
        __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(x + i) +
                                                         kGroup * at.x_stride * sizeof(float)));
        top = hn::Max(top, hn::BitCast(WordTag(), hn::Abs(load_some(x + i, lanes))));
      });
      inverses[r] = std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(WordTag(), top)));
    }
    for (int64_t r = 0; r < count; r += kLanes) {
      const Vec largest = load(inverses + r);
      store_some(hn::IfThenElse(hn::IsFinite(largest), hn::Div(largest, splat(127)), splat(kNaN)),
                 at.scales + first + r, count - r);
      store(hn::Div(splat(127), largest), inverses + r);
    }
    for (int64_t r = 0; r < count; ++r) {
      const float* x = at.x + (first + r) * at.x_stride;
      const Vec inverse = splat(inverses[r]);
      narrow.row(at.out + (first + r) * at.out_stride, at.size,
                 [=](int64_t i, int64_t lanes)
                     HWY_ATTR { return hn::Mul(load_some(x + i, lanes), inverse); });
    }
  }
}

/// Calls `body(index)` for whole vectors of `lanes` that cover a row, the last of which may overlap
/// the one before. Returns false, and calls nothing, if the row is shorter than one.
template <class Body>
HWY_INLINE bool cover(int64_t size, int64_t lanes, Body body) {
  if (size < lanes) return false;
  for (int64_t i = 0; i + lanes < size; i += lanes) body(i);
  body(size - lanes);
  return true;
}

inline void maximum_of_bytes(std::span<const uint8_t* const> rows, std::span<uint8_t> out) {
  const auto in_vectors = [=](auto tag) HWY_ATTR {
    return cover(std::ssize(out), hn::Lanes(tag), [=](int64_t i) HWY_ATTR {
      auto top = hn::LoadU(tag, rows[0] + i);
      for (const uint8_t* row : rows.subspan(1)) top = hn::Max(top, hn::LoadU(tag, row + i));
      hn::StoreU(top, tag, &out[i]);
    });
  };
  if (in_vectors(ByteTag()) || in_vectors(hn::CappedTag<uint8_t, 16>())) return;
  in_vectors(hn::CappedTag<uint8_t, 1>());
}

inline void convert_bytes(Conversion conversion, std::span<const uint8_t> x, void* out) {
  const uint8_t* HWY_RESTRICT from = x.data();
  if (conversion == Conversion::widen) {
    auto* HWY_RESTRICT to = static_cast<int16_t*>(out);
    for (size_t i = 0; i < x.size(); ++i) to[i] = static_cast<int16_t>(from[i] - 128);
  } else {
    auto* HWY_RESTRICT to = static_cast<uint8_t*>(out);
    for (size_t i = 0; i < x.size(); ++i) to[i] = from[i] ^ offset_of(conversion);
  }
}

inline void interleave_lines(Conversion conversion, const std::array<const uint8_t*, 4>& lines,
                             int64_t count, void* words) {
  if (conversion == Conversion::widen) {
    auto* to = static_cast<int32_t*>(words);
    const auto in_vectors = [=](auto tag) HWY_ATTR {
      return cover(count, hn::Lanes(tag), [=](int64_t i) HWY_ATTR {
        const hn::Rebind<uint8_t, decltype(tag)> bytes;
        const auto line = [=](int j) HWY_ATTR {
          return hn::PromoteTo(tag, hn::LoadU(bytes, lines[j] + i));
        };
        // Takes 128 from each half. The lower has its sign bit set meanwhile, so it cannot borrow.
        const auto pair = hn::Add(hn::Or(line(0), hn::ShiftLeft<16>(line(1))),
                                  hn::Set(tag, -128 * 65536 + 0x8000 - 128));
        hn::StoreU(hn::Xor(pair, hn::Set(tag, 0x8000)), tag, to + i);
      });
    };
    if (!in_vectors(WordTag())) in_vectors(hn::CappedTag<int32_t, 1>());
    return;
  }
  auto* to = static_cast<uint8_t*>(words);
  const auto in_vectors = [&, lines](auto tag) HWY_ATTR {
    const auto flip = hn::Set(tag, static_cast<uint8_t>(offset_of(conversion)));
    return cover(count, hn::Lanes(tag), [&](int64_t i) HWY_ATTR {
      const auto line = [&](int j) HWY_ATTR { return hn::Xor(hn::LoadU(tag, lines[j] + i), flip); };
      hn::StoreInterleaved4(line(0), line(1), line(2), line(3), tag, to + kWordBytes * i);
    });
  };
  if (in_vectors(ByteTag()) || in_vectors(hn::CappedTag<uint8_t, 16>())) return;
  in_vectors(hn::CappedTag<uint8_t, 1>());
}

inline void interleave_planes(const uint8_t* planes, int64_t plane_stride, int64_t count,
                              uint8_t* pixels) {
  const auto in_vectors = [=](auto tag) HWY_ATTR {
    return cover(count, hn::Lanes(tag), [=](int64_t i) HWY_ATTR {
      const auto plane = [=](int j)
                             HWY_ATTR { return hn::LoadU(tag, planes + j * plane_stride + i); };
      hn::StoreInterleaved3(plane(0), plane(1), plane(2), tag, pixels + 3 * i);
    });
  };
  if (!in_vectors(hn::CappedTag<uint8_t, 32>())) in_vectors(hn::CappedTag<uint8_t, 1>());
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
