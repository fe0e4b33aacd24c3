// The transforms of Winograd's F(4x4, 3x3), in integers that wrap. See winograd.cpp.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE void spread_line(V (&d)[6]) {
  const V outer_a = hn::Sub(d[4], d[2]);
  const V outer_b = hn::Sub(d[3], d[1]);
  const V even = hn::Sub(d[4], hn::ShiftLeft<2>(d[2]));
  const V odd = hn::Sub(d[3], hn::ShiftLeft<2>(d[1]));
  const V twice = hn::Add(outer_b, outer_b);
  d[0] = hn::Add(hn::ShiftLeft<2>(hn::Sub(d[0], d[2])), outer_a);
  d[5] = hn::Sub(hn::Sub(d[5], d[3]), hn::ShiftLeft<2>(outer_b));
  d[1] = hn::Add(even, odd);
  d[2] = hn::Sub(even, odd);
  d[3] = hn::Add(outer_a, twice);
  d[4] = hn::Sub(outer_a, twice);
}

inline void int8_winograd_input(const Int8WinogradInput& tile) {
  const Int8WinogradInput at = tile;
  const hn::ScalableTag<int16_t> halves;
  const hn::Rebind<uint8_t, decltype(halves)> bytes;
  using Halves = hn::Vec<decltype(halves)>;
  for (int64_t c = 0; c < at.channels; c += HWY_LANES(int16_t)) {
    Halves lines[6][6];
    unrolled<6>([&](int y) HWY_ATTR {
      unrolled<6>([&](int x) HWY_ATTR {
        const uint8_t* pixel = at.pixels + y * at.line_stride + x * at.channels;
        lines[y][x] = hn::PromoteTo(halves, hn::LoadU(bytes, pixel + c));
      });
      spread_line(lines[y]);
    });
    unrolled<6>([&](int x) HWY_ATTR {
      Halves column[6];
      unrolled<6>([&](int y) HWY_ATTR { column[y] = lines[y][x]; });
      spread_line(column);
      // Taking 128 from every pixel changes this position alone.
      if (x == 1) column[1] = hn::Sub(column[1], hn::Set(halves, 36 * 128));
      unrolled<6>([&](int y) HWY_ATTR {
        hn::StoreU(column[y], halves, at.values + (y * 6 + x) * at.position_stride + c);
      });
    });
  }
}

// A row of `kWinogradFactors` times three vectors, in the fewest instructions.
template <int kPoint, class V>
HWY_INLINE V at_point(V a, V b, V c) {
  const auto times = [](V x, int16_t factor)
                         HWY_ATTR { return hn::Mul(x, hn::Set(hn::DFromV<V>(), factor)); };
  if (kPoint == 0 || kPoint == 5) return times(kPoint == 0 ? a : c, 6);
  const V even = hn::Add(a, kPoint < 3 ? c : hn::ShiftLeft<2>(c));
  const V odd = kPoint < 3 ? b : hn::Add(b, b);
  const V sum = kPoint % 2 == 1 ? hn::Add(even, odd) : hn::Sub(even, odd);
  return kPoint < 3 ? times(sum, -4) : sum;
}

template <int kLine, int... kPoint>
void transform_weights(const Int8WinogradWeights& weights) {
  const Int8WinogradWeights at = weights;
  const hn::ScalableTag<int16_t> halves;
  const hn::Rebind<int8_t, decltype(halves)> bytes;
  for (int64_t i = 0; i < at.count; i += HWY_LANES(int16_t)) {
    const auto tap = [&](int index) HWY_ATTR {
      const auto* from = reinterpret_cast<const int8_t*>(at.taps + index * at.tap_stride);
      return hn::PromoteTo(halves, hn::LoadU(bytes, from + i));
    };
    const auto left = at_point<kLine>(tap(0), tap(3), tap(6));
    const auto middle = at_point<kLine>(tap(1), tap(4), tap(7));
    const auto right = at_point<kLine>(tap(2), tap(5), tap(8));
    (hn::StoreU(at_point<kPoint>(left, middle, right), halves, at.values + kPoint * at.count + i),
     ...);
  }
}

inline void int8_winograd_weights(const Int8WinogradWeights& weights) {
  static constexpr auto kByLine = []<int... kPoint>(std::integer_sequence<int, kPoint...>) {
    return std::array{transform_weights<kPoint, 0, 1, 2, 3, 4, 5>...};
  }(std::make_integer_sequence<int, kWinogradSpan>());
  kByLine[weights.line](weights);
}

// The weights of the last point are a quarter of the others' scale, to fit 16 bits.
HWY_INLINE void gather_line(const Words (&m)[6], Words (&out)[4]) {
  const Words near_sum = hn::Add(m[1], m[2]);
  const Words near_difference = hn::Sub(m[1], m[2]);
  const Words far_sum = hn::Add(m[3], m[4]);
  const Words far_difference = hn::ShiftLeft<1>(hn::Sub(m[3], m[4]));
  out[0] = hn::Add(hn::Add(m[0], near_sum), far_sum);
  out[1] = hn::Add(near_difference, far_difference);
  out[2] = hn::Add(near_sum, hn::ShiftLeft<2>(far_sum));
  out[3] = hn::Add(near_difference, hn::ShiftLeft<2>(hn::Add(far_difference, m[5])));
}

inline void int8_winograd_output(const Int8WinogradOutput& tile) {
  // The transform gives 576 = 9 * 64 times each sum. Modulo 2^32, this multiplies by a ninth.
  constexpr int32_t kNinth = 954'437'177;
  const Int8WinogradOutput at = tile;
  for (int64_t c = 0; c < at.columns; c += kLanes) {
    const Words correction =
        hn::Mul(load_words(at.column_sums + c), splat_word(128 - at.zero_point));
    Words lines[6][4];
    unrolled<6>([&](int y) HWY_ATTR {
      Words line[6];
      unrolled<6>([&](int x) HWY_ATTR {
        line[x] = load_words(at.products + (y * 6 + x) * at.position_stride + c);
      });
      gather_line(line, lines[y]);
    });
    unrolled<4>([&](int x) HWY_ATTR {
      Words column[6];
      Words sums[4];
      unrolled<6>([&](int y) HWY_ATTR { column[y] = lines[y][x]; });
      gather_line(column, sums);
      unrolled<4>([&](int y) HWY_ATTR {
        const Words sum = hn::ShiftRight<6>(hn::Mul(sums[y], splat_word(kNinth)));
        int32_t* to = at.sums + (y * 4 + x) * at.columns + c;
        store_words(hn::Add(sum, at.accumulate ? load_words(to) : correction), to);
      });
    });
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
