// The `SharedRows`, which both kernel sets use.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

inline void clamp_row(float low, float high, const float* x, std::span<float> out) {
  for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
    store_some(clamped(load_some(x + i, count), low, high), &out[i], count);
  });
}

inline void rms_norm(const float* x, const float* weight, float epsilon, std::span<float> out) {
  const float squares = sum_over(std::ssize(out), [=](int64_t i, int64_t count) HWY_ATTR {
    const Vec value = load_some(x + i, count);
    return hn::Mul(value, value);
  });
  const Vec scale = splat(1 / std::sqrt(squares / static_cast<float>(out.size()) + epsilon));
  for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
    store_some(hn::Mul(hn::Mul(load_some(x + i, count), scale), load_some(weight + i, count)),
               &out[i], count);
  });
}

inline void log_softmax(const float* x, std::span<float> out) {
  const Vec top = splat(reduce(Reduction::max, {x, out.size()}));
  // A long row is summed in pieces, because each float addition to a large total rounds.
  constexpr int64_t kPiece = 256 * kLanes;
  double total = 0;
  for (int64_t first = 0; first < std::ssize(out); first += kPiece) {
    total +=
        sum_over(std::min(kPiece, std::ssize(out) - first), [=](int64_t i, int64_t count) HWY_ATTR {
          return exp_nonpositive(hn::Sub(load_some(x + first + i, count, kLowest), top));
        });
  }
  const float log_total = std::log(static_cast<float>(total));
  zip({x}, {&log_total, true}, out,
      [=](Vec value, Vec term) HWY_ATTR { return hn::Sub(hn::Sub(value, top), term); });
}

inline void blend(std::span<const float* const> rows, const float* weights, std::span<float> out) {
  const auto with_rows = [=](auto size) HWY_ATTR {
    for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
      Vec sum = splat(0);
      for (size_t row = 0; row < size; ++row) {
        sum = hn::MulAdd(load_some(rows[row] + i, count), splat(weights[row]), sum);
      }
      store_some(sum, &out[i], count);
    });
  };
  if (rows.size() == 2) return with_rows(std::integral_constant<size_t, 2>());
  with_rows(rows.size());
}

// The compiler vectorises this across the rows.
template <size_t kLength>
void sum_short_rows(const float* __restrict x, float scale, std::span<float> out) {
  for (size_t row = 0; row < out.size(); ++row) {
    float sum = x[row * kLength];
    for (size_t i = 1; i < kLength; ++i) sum += x[row * kLength + i];
    out[row] = scale * sum;
  }
}

inline void smallest_of_rows(const float* x, int64_t length, std::span<float> out) {
  for (float& result : out) {
    result = -largest_of(length, [=](int64_t i, int64_t count) HWY_ATTR {
      return hn::Neg(load_some(x + i, count, -kLowest));
    });
    x += length;
  }
}

inline void places_of_largest(const float* x, int64_t length, std::span<int64_t> out) {
  for (int64_t& place : out) {
    const float top = reduce(Reduction::max, {x, x + length});
    for (place = 0;; place += kLanes) {
      const Vec values = load_some(x + place, length - place, kLowest);
      const auto is_top = hn::Or(hn::Eq(values, splat(top)), hn::IsNaN(values));
      if (const intptr_t lane = hn::FindFirstTrue(Tag(), is_top); lane >= 0) {
        place += lane;
        break;
      }
    }
    x += length;
  }
}

inline void accumulate(const float* x, std::span<double> totals, float* out) {
  for (size_t i = 0; i < totals.size(); ++i) out[i] = static_cast<float>(totals[i] += x[i]);
}

inline void reduce_rows(Reduction reduction, const float* x, int64_t length, float scale,
                        std::span<float> out) {
  if (reduction != Reduction::max) {
    if (length == 2) return sum_short_rows<2>(x, scale, out);
    if (length == 3) return sum_short_rows<3>(x, scale, out);
    if (length == 4) return sum_short_rows<4>(x, scale, out);
  }
  for (float& result : out) {
    result = scale * reduce(reduction, {x, x + length});
    x += length;
  }
}

inline void column_moments(const float* x, int64_t rows, std::span<float> means, float* squares) {
  const int64_t columns = std::ssize(means);
  const auto count = static_cast<float>(rows);
  if (columns == 1) {
    const float mean = means[0] = reduce(Reduction::sum, {x, x + rows}) / count;
    *squares = sum_over(rows, [=](int64_t i, int64_t left) HWY_ATTR {
      const Vec distance = hn::Sub(load_some(x + i, left, mean), splat(mean));
      return hn::Mul(distance, distance);
    });
    return;
  }
  for_each_vector(columns, [=](int64_t i, auto left) HWY_ATTR {
    const auto total = [=](auto term) HWY_ATTR {
      return fold(
          rows * kLanes, splat(0),
          [=](int64_t at, int64_t)
              HWY_ATTR { return term(load_some(x + at / kLanes * columns + i, left)); },
          [](Vec a, Vec b) HWY_ATTR { return hn::Add(a, b); });
    };
    const Vec mean = hn::Div(total([](Vec value) HWY_ATTR { return value; }), splat(count));
    store_some(mean, &means[i], left);
    store_some(total([=](Vec value)
                         HWY_ATTR { return hn::Mul(hn::Sub(value, mean), hn::Sub(value, mean)); }),
               squares + i, left);
  });
}

inline void standardize(const float* x, const Standardization& by, int64_t rows, float* out) {
  const auto [means, scales, shifts, columns] = by;
  if (columns == 1) {
    return zip({x}, {shifts, true}, row_at(out, rows),
               [mean = splat(*means), scale = splat(*scales)](Vec value, Vec shift)
                   HWY_ATTR { return hn::MulAdd(hn::Sub(value, mean), scale, shift); });
  }
  for (; rows > 0; --rows, x += columns, out += columns) {
    for_each_vector(columns, [&](int64_t i, auto count) HWY_ATTR {
      store_some(hn::MulAdd(hn::Sub(load_some(x + i, count), load_some(by.means + i, count)),
                            load_some(by.scales + i, count), load_some(by.shifts + i, count)),
                 out + i, count);
    });
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
