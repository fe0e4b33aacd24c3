// Winograd's transforms for 3x3 windows, with a vector of channels in place of each number.
// F(2, 3) interpolates at 0, 1, -1 and infinity; F(4, 3) at 2 and -2 as well.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

HWY_INLINE void input_line(const Vec (&d)[4], Vec (&t)[4]) {
  t[0] = hn::Sub(d[0], d[2]);
  t[1] = hn::Add(d[1], d[2]);
  t[2] = hn::Sub(d[2], d[1]);
  t[3] = hn::Sub(d[1], d[3]);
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

template <int kSide>
void winograd_input(const float* const* pixels, const WinogradTile& tile) {
  constexpr int kSpan = kSide + 2;
  const auto [values, stride, channels] = tile;
  for (int64_t c = 0; c < channels; c += kLanes) {
    Vec across[kSpan][kSpan];
    Vec line[kSpan];
    Vec result[kSpan];
    for (int y = 0; y < kSpan; ++y) {
      for (int x = 0; x < kSpan; ++x) line[x] = load(pixels[y * kSpan + x] + c);
      input_line(line, across[y]);
    }
    for (int x = 0; x < kSpan; ++x) {
      for (int y = 0; y < kSpan; ++y) line[y] = across[y][x];
      input_line(line, result);
      for (int y = 0; y < kSpan; ++y) store(result[y], values + (y * kSpan + x) * stride + c);
    }
  }
}

template <int kSide>
void winograd_output(const WinogradTile& tile, const WinogradOutput& destination) {
  constexpr int kSpan = kSide + 2;
  const auto [values, stride, channels] = tile;
  const WinogradOutput to = destination;
  for (int64_t c = 0; c < channels; c += kLanes) {
    Vec down[kSpan][kSide];
    Vec line[kSpan];
    Vec result[kSide];
    for (int x = 0; x < kSpan; ++x) {
      for (int y = 0; y < kSpan; ++y) line[y] = load(values + (y * kSpan + x) * stride + c);
      output_line(line, down[x]);
    }
    const Vec bias = to.bias ? load(to.bias + c) : hn::Zero(Tag());
    for (int y = 0; y < to.inside.height; ++y) {
      for (int x = 0; x < kSpan; ++x) line[x] = down[x][y];
      output_line(line, result);
      _Pragma("GCC unroll 4") for (int x = 0; x < kSide; ++x) {
        if (x >= to.inside.width) break;
        const int64_t offset = y * to.line_stride + x * to.pixel_stride + c;
        Vec sum = hn::Add(result[x], bias);
        if (to.residual) sum = hn::Add(sum, load(to.residual + offset));
        store(activated_if_clamp(to.activation, sum), to.out + offset);
      }
    }
  }
  if (is_clamp(to.activation)) return;
  for (int64_t y = 0; y < to.inside.height; ++y) {
    for (int64_t x = 0; x < to.inside.width; ++x) {
      float* pixel = to.out + y * to.line_stride + x * to.pixel_stride;
      activate(to.activation, pixel, row_at(pixel, channels));
    }
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
