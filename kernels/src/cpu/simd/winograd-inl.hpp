// The transforms of the fast convolutions, with a vector of channels in place of each number.
// F(2, 3) interpolates at 0, 1, -1 and infinity; F(4, 3) at 2 and -2 as well.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

HWY_INLINE void input_line(const Vec (&d)[4], Vec (&t)[4]) {
  t[0] = hn::Sub(d[0], d[2]);
  t[1] = hn::Add(d[1], d[2]);
  t[2] = hn::Sub(d[2], d[1]);
  t[3] = hn::Sub(d[1], d[3]);
}

HWY_INLINE void input_line(const Vec (&d)[5], Vec (&t)[5]) {
  t[0] = hn::Sub(d[0], d[2]);
  t[1] = d[1];
  t[2] = d[2];
  t[3] = d[3];
  t[4] = hn::Sub(d[4], d[2]);
}

HWY_INLINE void input_line(const Vec (&d)[6], Vec (&t)[6]) {
  const Vec four = splat(4);
  const Vec even_1 = hn::NegMulAdd(four, d[2], d[4]);
  const Vec odd_1 = hn::NegMulAdd(four, d[1], d[3]);
  const Vec even_2 = hn::Sub(d[4], d[2]);
  const Vec odd_2 = hn::Sub(d[3], d[1]);
  t[0] = hn::MulAdd(four, hn::Sub(d[0], d[2]), even_2);
  t[1] = hn::Add(even_1, odd_1);
  t[2] = hn::Sub(even_1, odd_1);
  t[3] = hn::MulAdd(splat(2), odd_2, even_2);
  t[4] = hn::NegMulAdd(splat(2), odd_2, even_2);
  t[5] = hn::NegMulAdd(four, odd_2, hn::Sub(d[5], d[3]));
}

HWY_INLINE void output_line(const Vec (&m)[4], Vec (&o)[2]) {
  o[0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
  o[1] = hn::Sub(hn::Sub(m[1], m[2]), m[3]);
}

HWY_INLINE void output_line(const Vec (&m)[5], Vec (&o)[2]) {
  o[0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
  o[1] = hn::Add(hn::Add(m[4], m[3]), m[2]);
}

HWY_INLINE void output_line(const Vec (&m)[6], Vec (&o)[4]) {
  const Vec even_1 = hn::Add(m[1], m[2]);
  const Vec odd_1 = hn::Sub(m[1], m[2]);
  const Vec even_2 = hn::Add(m[3], m[4]);
  const Vec odd_2 = hn::Sub(m[3], m[4]);
  o[0] = hn::Add(hn::Add(m[0], even_1), even_2);
  o[1] = hn::MulAdd(splat(2), odd_2, odd_1);
  o[2] = hn::MulAdd(splat(4), even_2, even_1);
  o[3] = hn::Add(hn::MulAdd(splat(8), odd_2, odd_1), m[5]);
}

template <int kLines, int kColumns = kLines>
void winograd_input(const float* const* pixels, const WinogradTile& tile) {
  const auto [values, stride, channels] = tile;
  for (int64_t c = 0; c < channels; c += kLanes) {
    asm("" : "+r"(pixels));
    Vec down[kColumns][kLines];
    _Pragma("GCC unroll 6") for (int x = 0; x < kColumns; ++x) {
      Vec column[kLines];
      _Pragma("GCC unroll 6") for (int y = 0; y < kLines; ++y) column[y] =
          load(pixels[y * kColumns + x] + c);
      input_line(column, down[x]);
    }
    float* value = values + c;
    _Pragma("GCC unroll 6") for (int y = 0; y < kLines; ++y) {
      Vec line[kColumns];
      Vec result[kColumns];
      _Pragma("GCC unroll 6") for (int x = 0; x < kColumns; ++x) line[x] = down[x][y];
      input_line(line, result);
      _Pragma("GCC unroll 6") for (const Vec& term : result) {
        store(term, step_from(value, stride));
      }
    }
  }
}

HWY_INLINE void store_pixel(Vec sum, const WinogradOutput& to, int64_t offset) {
  asm("" : "+r"(offset));
  // For a tile further along the line.
  __builtin_prefetch((to.residual ? to.residual : to.out) + 4 * to.pixel_stride + offset);
  if (to.residual) sum = hn::Add(sum, load(to.residual + offset));
  const ClampBounds bounds(to.activation);
  store(clamped(sum, bounds.low, bounds.high), to.out + offset);
}

// For the activations that `store_pixel` leaves out.
HWY_INLINE void activate_tile(const WinogradOutput& to, int64_t first, int64_t channels) {
  if (is_clamp(to.activation)) return;
  for (int64_t y = 0; y < to.inside.height; ++y) {
    for (int64_t x = 0; x < to.inside.width; ++x) {
      float* pixel = to.out + y * to.line_stride + x * to.pixel_stride + first;
      activate(to.activation, pixel, row_at(pixel, channels));
    }
  }
}

// The results on a side of a tile that spans so many points.
template <int kSpan>
constexpr int kSide = kSpan == 6 ? 4 : 2;

// The point that each result takes once.
template <int kSpan>
constexpr int kCommonPoint = kSpan == 5 ? 2 : 1;

template <int kLines, int kColumns = kLines>
void winograd_output(const WinogradTile& tile, const WinogradOutput& destination) {
  const auto [values, stride, channels] = tile;
  const WinogradOutput to = destination;
  for (int64_t c = 0; c < channels; c += kLanes) {
    const float* value = values + c;
    Vec across[kLines][kSide<kColumns>];
    _Pragma("GCC unroll 6") for (int y = 0; y < kLines; ++y) {
      Vec line[kColumns];
      _Pragma("GCC unroll 6") for (Vec& sum : line) sum = load(step_from(value, stride));
      if (Vec& common = line[kCommonPoint<kColumns>]; y == kCommonPoint<kLines> && to.bias) {
        common = hn::Add(common, load(to.bias + c));
      }
      output_line(line, across[y]);
    }
    _Pragma("GCC unroll 4") for (int x = 0; x < kSide<kColumns>; ++x) {
      if (x >= to.inside.width) break;
      Vec column[kLines];
      Vec result[kSide<kLines>];
      _Pragma("GCC unroll 6") for (int y = 0; y < kLines; ++y) column[y] = across[y][x];
      output_line(column, result);
      int64_t offset = x * to.pixel_stride + c;
      _Pragma("GCC unroll 4") for (int y = 0; y < kSide<kLines>; ++y, offset += to.line_stride) {
        if (y >= to.inside.height) break;
        store_pixel(result[y], to, offset);
      }
    }
  }
  activate_tile(to, 0, channels);
}

// The rows of A are the two pixels.
inline void strassen_input(const float* const* pixels, const WinogradTile& tile) {
  const auto [values, stride, channels] = tile;
  const std::array from = {pixels[0], pixels[1], pixels[2], pixels[3]};
  for (int64_t c = 0; c < channels; c += kLanes) {
    const Vec a11 = load(from[0] + c);
    const Vec a21 = load(from[1] + c);
    const Vec a12 = load(from[2] + c);
    const Vec a22 = load(from[3] + c);
    const Vec terms[] = {hn::Add(a11, a22), hn::Add(a21, a22), a11, a22, hn::Add(a11, a12),
                         hn::Sub(a21, a11), hn::Sub(a12, a22)};
    for (int p = 0; p < 7; ++p) store(terms[p], values + p * stride + c);
  }
}

inline void strassen_output(const WinogradTile& tile, const WinogradOutput& destination) {
  const auto [values, stride, channels] = tile;
  const WinogradOutput to = destination;
  const int64_t half = to.pixel_stride / 2;
  for (int64_t c = 0; c < channels; c += kLanes) {
    Vec m[7];
    for (int p = 0; p < 7; ++p) m[p] = load(values + p * stride + c);
    const Vec left = hn::Add(m[3], to.bias ? load(to.bias + c) : splat(0));
    const Vec right = hn::Add(m[2], to.bias ? load(to.bias + half + c) : splat(0));
    store_pixel(hn::Add(hn::Sub(hn::Add(m[0], m[6]), m[4]), left), to, c);
    store_pixel(hn::Add(m[4], right), to, half + c);
    if (to.inside.width == 1) continue;
    store_pixel(hn::Add(m[1], left), to, 2 * half + c);
    store_pixel(hn::Add(hn::Sub(hn::Add(m[0], m[5]), m[1]), right), to, 3 * half + c);
  }
  activate_tile(to, 0, channels);
  activate_tile(to, half, channels);
}

// Three taps at a point, scaled as in pack.cpp.
template <int kPoint>
HWY_INLINE Vec taps_at_point(Vec a, Vec b, Vec c) {
  if (kPoint == 0) return hn::Mul(a, splat(1.F / 4));
  if (kPoint == 5) return c;
  const Vec even = kPoint < 3 ? hn::Mul(hn::Add(a, c), splat(-1.F / 6))
                              : hn::MulAdd(a, splat(1.F / 24), hn::Mul(c, splat(1.F / 6)));
  const Vec factor = splat(kPoint < 3 ? -1.F / 6 : 1.F / 12);
  return kPoint % 2 == 1 ? hn::MulAdd(b, factor, even) : hn::NegMulAdd(b, factor, even);
}

template <int kLine, int... kPoint>
void winograd_weight_line(const WinogradWeights& weights) {
  const WinogradWeights at = weights;
  for (int64_t k = 0; k < at.depth; ++k) {
    for (int64_t c = 0; c < at.width; c += kLanes) {
      const auto tap = [&](int i) HWY_ATTR { return load(at.taps + (9 * k + i) * at.width + c); };
      const Vec left = taps_at_point<kLine>(tap(0), tap(3), tap(6));
      const Vec middle = taps_at_point<kLine>(tap(1), tap(4), tap(7));
      const Vec right = taps_at_point<kLine>(tap(2), tap(5), tap(8));
      (store(taps_at_point<kPoint>(left, middle, right),
             at.values + (kPoint * at.depth + k) * at.width + c),
       ...);
    }
  }
}

inline void winograd_weights(const WinogradWeights& weights) {
  static constexpr auto kByLine = []<int... kLine>(std::integer_sequence<int, kLine...>) {
    return std::array{winograd_weight_line<kLine, 0, 1, 2, 3, 4, 5>...};
  }(std::make_integer_sequence<int, 6>());
  kByLine[weights.line](weights);
}

// F(3, 4) has the points of F(4, 3), and so its input transform.
inline void winograd_lines_input(float* lines, int64_t size) {
  for (int64_t i = 0; i < size; i += kLanes) {
    Vec column[6];
    Vec result[6];
    for (int y = 0; y < 6; ++y) column[y] = load(lines + y * size + i);
    input_line(column, result);
    for (int y = 0; y < 6; ++y) store(result[y], lines + y * size + i);
  }
}

inline void winograd_lines_output(const WinogradLinesOutput& output) {
  const WinogradLinesOutput to = output;
  for (int64_t i = 0; i < to.size; i += kLanes) {
    Vec column[6];
    Vec result[4];
    for (int y = 0; y < 6; ++y) column[y] = load(to.products + y * to.size + i);
    output_line(column, result);
    result[2] = hn::Add(result[2], column[5]);
    _Pragma("GCC unroll 3") for (int y = 0; y < 3; ++y) {
      if (y < to.lines)
        store(activated_if_clamp(to.activation, result[y]), to.out + y * to.line_stride + i);
    }
  }
  for (int64_t y = 0; y < to.lines && !is_clamp(to.activation); ++y) {
    float* line = to.out + y * to.line_stride;
    activate(to.activation, line, row_at(line, to.size));
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
