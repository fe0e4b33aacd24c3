// How a product's tiles fetch what comes after them.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kLineFloats = kCacheLineBytes / sizeof(float);

// Fetches a range into L2, a share at a time.
class Prefetcher {
 public:
  Prefetcher(const PrefetchRange& range, int64_t shares)
      : next_(reinterpret_cast<uintptr_t>(range.first)),
        piece_lines_(divide_up(range.elements, kLineFloats)),
        gap_bytes_(range.stride * sizeof(float) - piece_lines_ * kCacheLineBytes),
        piece_left_(piece_lines_),
        left_(piece_lines_ * range.count),
        share_(left_ == 0 ? 0 : divide_up(left_, shares)) {}

  HWY_INLINE void fetch_share() {
    int64_t due = std::min(share_, left_);
    left_ -= due;
    while (due > 0) {
      const int64_t lines = std::min(due, piece_left_);
      _Pragma("GCC unroll 1") for (const uintptr_t end = next_ + lines * kCacheLineBytes;
                                   next_ != end; next_ += kCacheLineBytes) {
        __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
      }
      due -= lines;
      piece_left_ -= lines;
      if (piece_left_ > 0) return;
      piece_left_ = piece_lines_;
      next_ += gap_bytes_;
    }
  }

 private:
  uintptr_t next_;
  int64_t piece_lines_;
  uintptr_t gap_bytes_;
  int64_t piece_left_;
  int64_t left_;
  int64_t share_;
};

// Fetches `step` bytes of the next panel, and moves on.
HWY_INLINE void fetch_ahead(const char*& ahead, int64_t step) {
  __builtin_prefetch(ahead, 0, kTuning.ahead_locality);
  if (kTuning.ahead_lines > 1 && HWY_UNLIKELY(step > kCacheLineBytes)) {
    _Pragma("GCC unroll 1") for (int64_t offset = kCacheLineBytes; offset < step;
                                 offset += kCacheLineBytes) {
      __builtin_prefetch(ahead + offset, 0, kTuning.ahead_locality);
    }
  }
  ahead += step;
}

template <int64_t kElements>
HWY_INLINE void fetch_into_l1(const float* first) {
  _Pragma("GCC unroll 16") for (int64_t i = 0; i < kElements; i += kLineFloats) {
    __builtin_prefetch(first + i);
  }
}

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
