// The tuned set's `RowKernels`.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

constexpr float kLowest = -std::numeric_limits<float>::infinity();

/// Folds `term(index, count)` over a row, in four chains so that no step waits for the last.
template <class Term, class Join>
HWY_INLINE Vec fold(int64_t size, Vec start, Term term, Join join) {
  Vec chains[4] = {start, start, start, start};
  int64_t i = 0;
  for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
    for (int c = 0; c < 4; ++c) chains[c] = join(chains[c], term(i + c * kLanes, kLanes));
  }
  for (; i < size; i += kLanes) chains[0] = join(chains[0], term(i, size - i));
  return join(join(chains[0], chains[1]), join(chains[2], chains[3]));
}

template <class Term>
HWY_INLINE float sum_over(int64_t size, Term term) {
  return sum_of(fold(size, splat(0), term, [](Vec a, Vec b) HWY_ATTR { return hn::Add(a, b); }));
}

template <class Term>
HWY_INLINE float largest_of(int64_t size, Term term) {
  const Vec lanes =
      fold(size, splat(kLowest), term, [](Vec a, Vec b) HWY_ATTR { return larger(a, b); });
  if (!hn::AllFalse(Tag(), hn::IsNaN(lanes))) return std::numeric_limits<float>::quiet_NaN();
  return hn::GetLane(largest_lane(lanes));
}

HWY_NOINLINE inline void activate(Activation activation, const float* x, std::span<float> out) {
  with_activation(activation, [=](auto function) HWY_ATTR {
    for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
      store_some(function(load_some(x + i, count)), &out[i], count);
    });
  });
}

template <class Function>
HWY_INLINE void zip(RowOperand a, RowOperand b, std::span<float> out, Function function) {
  const Vec first_a = splat(*a.values);
  const Vec first_b = splat(*b.values);
  for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
    store_some(function(a.repeated ? first_a : load_some(a.values + i, count),
                        b.repeated ? first_b : load_some(b.values + i, count, 1)),
               &out[i], count);
  });
}

inline void arithmetic(Arithmetic kind, RowOperand a, RowOperand b, std::span<float> out) {
  switch (kind) {
    case Arithmetic::add:
      return zip(a, b, out, [](Vec x, Vec y) HWY_ATTR { return hn::Add(x, y); });
    case Arithmetic::subtract:
      return zip(a, b, out, [](Vec x, Vec y) HWY_ATTR { return hn::Sub(x, y); });
    case Arithmetic::multiply:
      return zip(a, b, out, [](Vec x, Vec y) HWY_ATTR { return hn::Mul(x, y); });
    case Arithmetic::divide:
      return zip(a, b, out, [](Vec x, Vec y) HWY_ATTR { return hn::Div(x, y); });
    case Arithmetic::maximum:
      return zip(a, b, out, [](Vec x, Vec y) HWY_ATTR { return larger(x, y); });
    case Arithmetic::minimum:
      return zip(a, b, out,
                 [](Vec x, Vec y) HWY_ATTR { return hn::Neg(larger(hn::Neg(x), hn::Neg(y))); });
    case Arithmetic::leaky_relu:
      return zip(a, b, out, [](Vec x, Vec slope) HWY_ATTR {
        return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, slope), x);
      });
    case Arithmetic::elu:
      return zip(a, b, out, [](Vec x, Vec alpha) HWY_ATTR {
        const auto negative = hn::Lt(x, splat(0));
        const Vec below = hn::Expm1(Tag(), hn::IfThenElseZero(negative, at_least(x, -32)));
        return hn::IfThenElse(negative, hn::Mul(below, alpha), x);
      });
    case Arithmetic::power:
    case Arithmetic::remainder:
      for (size_t i = 0; i < out.size(); ++i) {
        const float x = a.values[a.repeated ? 0 : i];
        const float y = b.values[b.repeated ? 0 : i];
        out[i] = kind == Arithmetic::power ? std::pow(x, y) : std::fmod(x, y);
      }
      break;
    case Arithmetic::bit_and:
    case Arithmetic::bit_or:
    case Arithmetic::bit_xor:
    case Arithmetic::shift_left:
    case Arithmetic::shift_right:  // which the op refuses for floats
      break;
  }
}

inline float reduce(Reduction reduction, std::span<const float> x) {
  const auto padded_with = [=](float filler) {
    return [=](int64_t i, int64_t count) HWY_ATTR { return load_some(&x[i], count, filler); };
  };
  if (reduction != Reduction::max) return sum_over(std::ssize(x), padded_with(0));
  return largest_of(std::ssize(x), padded_with(kLowest));
}

inline void layer_norm(const float* x, const float* weight, const float* bias, float epsilon,
                       std::span<float> out) {
  const auto size = static_cast<float>(out.size());
  const float mean = reduce(Reduction::sum, {x, out.size()}) / size;
  const auto centred = [=](int64_t i, int64_t count)
                           HWY_ATTR { return hn::Sub(load_some(x + i, count, mean), splat(mean)); };
  const float squares = sum_over(std::ssize(out), [=](int64_t i, int64_t count) HWY_ATTR {
    const Vec distance = centred(i, count);
    return hn::Mul(distance, distance);
  });
  const Vec scale = splat(1 / std::sqrt(squares / size + epsilon));
  for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
    store_some(hn::MulAdd(hn::Mul(centred(i, count), scale), load_some(weight + i, count),
                          load_some(bias + i, count)),
               &out[i], count);
  });
}

inline void softmax(const float* x, const SoftmaxTerms& terms, std::span<float> out) {
  float scale = terms.scale;
  if (terms.mask.values != nullptr) {
    zip({x}, terms.mask, out,
        [=](Vec score, Vec mask) HWY_ATTR { return hn::MulAdd(score, splat(scale), mask); });
    x = out.data();
    scale = 1;
  }
  if (terms.zeros_if_all_masked &&
      std::all_of(x, x + out.size(), [](float score) { return score == kLowest; })) {
    return std::fill(out.begin(), out.end(), 0.0F);
  }
  const auto value = [=](int64_t i, int64_t count)
                         HWY_ATTR { return load_some(x + i, count, kLowest); };
  // A NaN that this maximum misses still reaches the sum.
  const Vec top = largest_lane(fold(std::ssize(out), splat(kLowest), value,
                                    [](Vec a, Vec b) HWY_ATTR { return hn::Max(a, b); }));
  // A long row is summed in pieces, because each float addition to a large total rounds.
  constexpr int64_t kPiece = 256 * kLanes;
  double total = 0;
  for (int64_t first = 0; first < std::ssize(out); first += kPiece) {
    Vec sum = splat(0);
    const auto exponentiate = [=, &sum](int64_t i, auto count) HWY_ATTR {
      const Vec power =
          exp_nonpositive(hn::Mul(hn::Sub(value(first + i, count), top), splat(scale)));
      store_some(power, &out[first + i], count);
      sum = hn::Add(sum, power);
    };
    for_each_vector(std::min(kPiece, std::ssize(out) - first), exponentiate);
    total += sum_of(sum);
  }
  const float inverse = 1 / static_cast<float>(total);
  arithmetic(Arithmetic::multiply, {out.data()}, {&inverse, true}, out);
}

inline void combine(Reduction reduction, std::span<const float* const> rows, float scale,
                    std::span<float> out) {
  for_each_vector(std::ssize(out), [=](int64_t i, auto count) HWY_ATTR {
    // The first row may be a running total, so it comes last and rounds only once.
    Vec total = load_some(rows.back() + i, count);
    for (size_t row = rows.size() - 1; row-- > 0;) {
      const Vec next = load_some(rows[row] + i, count);
      total = reduction == Reduction::max ? larger(next, total) : hn::Add(next, total);
    }
    store_some(hn::Mul(total, splat(scale)), &out[i], count);
  });
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
