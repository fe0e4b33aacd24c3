// From sums to results. Each product and each sum is rounded by itself, as a target without fused
// multiply-adds must, so that all give the same bits.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

/// `calibrated` is `whole` for whole vectors between two convolutions, without the other branches.
/// Any activation that `whole` lacks runs over the block between the last two.
enum class Pass : uint8_t { whole, calibrated, to_floats, from_floats };

HWY_INLINE Narrower narrower_for(const Int8Epilogue& at) {
  const int32_t zero = at.output.zero_point;
  const float six = std::min(6 / at.output.scale, 255.0F) + 0x1p23F - 0x1p23F;
  const bool capped = at.activation == Activation::relu6;
  return Narrower(zero, capped || at.activation == Activation::relu ? zero : 0,
                  capped ? std::min(zero + static_cast<int32_t>(six), 255) : 255);
}

/// For `kVectors` vectors of columns, a row at a time. Only a lone vector may be cut short.
template <Pass kPass, int kVectors>
class Finisher {
 public:
  HWY_INLINE Finisher(const Int8Epilogue& epilogue, int64_t column)
      : at_(epilogue),
        column_(column),
        inverse_(to_bytes() ? 1 / at_.output.scale : 1),
        unit_(kPass == Pass::to_floats ? 1 : inverse_),
        residual_scale_(at_.residual.scale * unit_),
        narrow_(narrower_for(at_)) {
    const float shift =
        at_.byte_residual ? static_cast<float>(at_.residual.zero_point) * residual_scale_ : 0;
    each([&](int v) HWY_ATTR {
      const int64_t i = column + v * kLanes;
      scale_[v] = hn::Mul(at_.scales ? load(at_.scales + i) : splat(1),
                          splat(at_.row_scales ? 1 : at_.scale * unit_));
      bias_[v] = hn::Sub(hn::Mul(at_.biases ? load(at_.biases + i) : splat(0), splat(unit_)),
                         splat(shift));
    });
  }

  /// Row `r` of the block, which is row `position` of the result.
  HWY_INLINE void operator()(Words (&sum)[kVectors], int64_t r, int64_t position) const {
    const int64_t offset = position * at_.out_stride + column_;
    Vec y[kVectors];
    if constexpr (kPass == Pass::from_floats) {
      each([&](int v) HWY_ATTR { y[v] = hn::Mul(hn::BitCast(Tag(), sum[v]), splat(inverse_)); });
      return store_result(y, offset);
    }
    if (!kCalibrated && at_.row_zeros) {
      const Words zero = splat_word(at_.row_zeros[r]);
      each([&](int v) HWY_ATTR {
        sum[v] = hn::Sub(sum[v], hn::Mul(load_words(at_.column_sums + column_ + v * kLanes), zero));
      });
    }
    if (kPass == Pass::whole && at_.result == DType::i32) {
      int32_t whole[kVectors * kLanes];
      each([&](int v) HWY_ATTR { store_words(sum[v], whole + v * kLanes); });
      std::memcpy(static_cast<int32_t*>(at_.out) + offset, whole, kVectors * count() * kWordBytes);
      return;
    }
    if (!kCalibrated && at_.row_scales) {
      // In the order in which a lone row's scale is applied, so that the batch changes no bit.
      const Vec own = splat(at_.row_scales[r] * unit_);
      each([&](int v) HWY_ATTR { y[v] = hn::Mul(as_floats(sum[v]), hn::Mul(scale_[v], own)); });
    } else {
      each([&](int v) HWY_ATTR { y[v] = hn::Mul(as_floats(sum[v]), scale_[v]); });
    }
    each([&](int v) HWY_ATTR { y[v] = hn::Add(y[v], bias_[v]); });
    add_residual(y, offset);
    if constexpr (kPass != Pass::to_floats) return store_result(y, offset);
    each([&](int v) HWY_ATTR {
      store_words(hn::BitCast(WordTag(), y[v]),
                  at_.sums + r * at_.sums_stride + column_ + v * kLanes);
    });
  }

 private:
  static constexpr bool kCalibrated = kPass == Pass::calibrated;

  template <class Body>
  static HWY_INLINE void each(Body body) {
    unrolled<kVectors>(body);
  }
  HWY_INLINE bool to_bytes() const { return kCalibrated || at_.result == DType::u8; }
  HWY_INLINE int64_t count() const {
    return kVectors > 1 || kCalibrated ? kLanes : std::min(kLanes, at_.columns - column_);
  }

  HWY_INLINE void add_residual(Vec (&y)[kVectors], int64_t offset) const {
    if (at_.byte_residual) {
      each([&](int v) HWY_ATTR {
        const Vec term = load_bytes(at_.byte_residual + offset + v * kLanes, count());
        y[v] = hn::Add(y[v], hn::Mul(term, splat(residual_scale_)));
      });
    } else if (!kCalibrated && at_.float_residual) {
      each([&](int v) HWY_ATTR {
        const Vec term = load_some(at_.float_residual + offset + v * kLanes, count());
        y[v] = hn::Add(y[v], hn::Mul(term, splat(unit_)));
      });
    }
  }

  HWY_INLINE void store_result(Vec (&y)[kVectors], int64_t offset) const {
    if (to_bytes()) return narrow_(y, static_cast<uint8_t*>(at_.out) + offset, count());
    if (kPass != Pass::from_floats && at_.activation == Activation::gelu) {
      each([&](int v) HWY_ATTR { y[v] = gelu(y[v]); });
    } else if (kPass == Pass::whole && at_.activation != Activation::none) {
      each([&](int v) HWY_ATTR { y[v] = activated_if_clamp(at_.activation, y[v]); });
    }
    each([&](int v) HWY_ATTR {
      store_some(y[v], static_cast<float*>(at_.out) + offset + v * kLanes, count());
    });
  }

  /// A copy, which no store of bytes can be taken to change.
  Int8Epilogue at_;
  int64_t column_;
  float inverse_;
  /// In one pass, all terms are in steps of the output from the start.
  float unit_;
  float residual_scale_;
  Narrower narrow_;
  Vec scale_[kVectors];
  Vec bias_[kVectors];
};

template <Pass kPass, int kVectors>
HWY_NOINLINE void finish_columns(const Int8Epilogue& at, int64_t column) {
  const Finisher<kPass, kVectors> finish(at, column);
  const int64_t* const positions = at.positions;
  const int32_t* sums = at.sums + column;
  for (int64_t r = 0, rows = at.rows, stride = at.sums_stride; r < rows; ++r, sums += stride) {
    const int64_t position = positions ? positions[r] : r;
    if (position < 0) continue;
    Words sum[kVectors];
    unrolled<kVectors>([&](int v) HWY_ATTR { sum[v] = load_words(sums + v * kLanes); });
    finish(sum, r, position);
  }
}

template <Pass kPass>
HWY_INLINE void finish_pass(const Int8Epilogue& at) {
  int64_t column = 0;
  for (; column + 4 * kLanes <= at.columns; column += 4 * kLanes) {
    finish_columns<kPass, 4>(at, column);
  }
  for (; column + 2 * kLanes <= at.columns; column += 2 * kLanes)
    finish_columns<kPass, 2>(at, column);
  if constexpr (kPass == Pass::calibrated) {
    for (; column + kLanes <= at.columns; column += kLanes) finish_columns<kPass, 1>(at, column);
  }
  for (; column < at.columns; column += kLanes) {
    finish_columns<kPass == Pass::calibrated ? Pass::whole : kPass, 1>(at, column);
  }
}

inline void finish_sums(const Int8Epilogue& at) {
  if (at.is_calibrated()) {
    return finish_pass<Pass::calibrated>(at);
  }
  if (is_clamp(at.activation) || (at.activation == Activation::gelu && at.result == DType::f32)) {
    return finish_pass<Pass::whole>(at);
  }
  finish_pass<Pass::to_floats>(at);
  auto* floats = reinterpret_cast<float*>(at.sums);
  at.float_rows->activate(at.activation, floats, row_at(floats, at.rows * at.sums_stride));
  finish_pass<Pass::from_floats>(at);
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
