// How a product's tiles fetch what comes after them.

HWY_BEFORE_NAMESPACE();
namespace tenscope::detail::cpu::HWY_NAMESPACE {

constexpr int64_t kCacheLineBytes = 64;
constexpr int64_t kLineFloats = kCacheLineBytes / sizeof(float);

constexpr int kIntoL1 = 3;
constexpr int kIntoL2 = 2;

template <int kLocality, int64_t kElements>
HWY_INLINE void fetch(const float* first) {
  _Pragma("GCC unroll 16") for (int64_t i = 0; i < kElements; i += kLineFloats) {
    __builtin_prefetch(first + i, 0, kLocality);
  }
}

/// What a tile fetches at a time: a row of its result, or as much of a `PrefetchRange`.
constexpr int64_t kChunkFloats = std::max(kLineFloats, kPanelWidth);

/// Chunks that a tile fetches between the rounds of its loop, the last shortly before its end. All
/// at once, they would take every fill buffer, and A and B would not reach L1.
template <bool kSpreads>
class PrefetchQueue {
 public:
  /// Of a range, for one tile. The end of a longer range is left out.
  static constexpr int64_t kMostChunks = kSpreads ? 32 : std::numeric_limits<int64_t>::max();
  /// For two ranges and a tile's rows.
  using Slots = std::array<const float*, kSpreads ? 2 * kMostChunks + kTileRows : 0>;

  explicit PrefetchQueue(Slots& slots) : next_(slots.data()), end_(next_) {}

  /// Without `kSpreads`, it fetches the chunk now, to `kLocality`. Spread ones all go into L1,
  /// which takes no longer.
  template <int kLocality>
  HWY_INLINE void push(const float* chunk) {
    if constexpr (kSpreads) {
      *end_++ = chunk;
    } else {
      fetch<kLocality, kChunkFloats>(chunk);
    }
  }

  /// For a loop of so many rounds, each of which calls `tick`. What does not fit is fetched now.
  HWY_INLINE void spread_over(int64_t rounds) {
    constexpr int64_t kLatencyRounds = 8;
    for (; end_ - next_ > rounds; ++next_) fetch<kIntoL1, kChunkFloats>(*next_);
    const int64_t size = end_ - next_;
    if (size == 0) return;
    interval_ = 2 * size < rounds ? 2 : 1;
    wait_ = std::max<int64_t>(rounds - interval_ * size - kLatencyRounds, 1);
  }

  HWY_INLINE void tick() {
    if (!kSpreads || HWY_LIKELY(--wait_ != 0)) return;
    fetch<kIntoL1, kChunkFloats>(*next_++);
    if (next_ != end_) wait_ = interval_;
  }

 private:
  const float** next_;
  const float** end_;
  int64_t wait_ = 0;
  int64_t interval_ = 0;
};

// Hands out a range, a share at a time.
class Prefetcher {
 public:
  Prefetcher(const PrefetchRange& range, int64_t shares)
      : next_(reinterpret_cast<uintptr_t>(range.first)),
        piece_chunks_(divide_up(range.elements, kChunkFloats)),
        gap_bytes_((range.stride - piece_chunks_ * kChunkFloats) * sizeof(float)),
        piece_left_(piece_chunks_),
        left_(piece_chunks_ * range.count),
        share_(left_ == 0 ? 0 : divide_up(left_, shares)) {}

  template <class Queue>
  HWY_INLINE void add_share(Queue& queue) {
    const int64_t due = std::min(std::min(share_, left_), Queue::kMostChunks);
    left_ -= due;
    _Pragma("GCC unroll 1") for (int64_t i = 0; i < due; ++i) {
      queue.template push<kIntoL2>(reinterpret_cast<const float*>(next_));
      next_ += kChunkFloats * sizeof(float);
      if (--piece_left_ > 0) continue;
      piece_left_ = piece_chunks_;
      next_ += gap_bytes_;
    }
  }

 private:
  uintptr_t next_;
  int64_t piece_chunks_;
  uintptr_t gap_bytes_;
  int64_t piece_left_;
  int64_t left_;
  int64_t share_;
};

/// Fetches ranges into L2, one after the other, a cache line at each `tick`.
class LinePrefetcher {
 public:
  explicit LinePrefetcher(std::span<const PrefetchRange> ranges)
      : range_(ranges.data()), end_(range_ + ranges.size()) {
    start_piece();
  }

  HWY_INLINE void tick() {
    if (lines_left_ == 0) return;
    __builtin_prefetch(next_, 0, kIntoL2);
    next_ += kLineFloats;
    if (HWY_UNLIKELY(--lines_left_ == 0)) start_piece();
  }

 private:
  HWY_INLINE void start_piece() {
    for (; range_ != end_; ++range_, piece_ = 0) {
      if (piece_ >= range_->count || range_->elements == 0) continue;
      next_ = range_->first + piece_++ * range_->stride;
      lines_left_ = divide_up(range_->elements, kLineFloats);
      return;
    }
  }

  const PrefetchRange* range_;
  const PrefetchRange* end_;
  int64_t piece_ = 0;
  const float* next_ = nullptr;
  int64_t lines_left_ = 0;
};

/// Walks the next panel, as `kStreams` parts side by side.
struct PanelPrefetcher {
  const char* next;
  /// The advance for each round, or 0 if there is no next panel.
  int64_t step;
  /// From one part to the next.
  int64_t gap;

  template <int kStreams>
  HWY_INLINE void fetch_round() {
    if (kStreams > 1 && step == 0) return;
    fetch_at<kStreams>(next);
    if (kTuning.ahead_lines > 1 && HWY_UNLIKELY(step > kCacheLineBytes)) {
      _Pragma("GCC unroll 1") for (int64_t offset = kCacheLineBytes; offset < step;
                                   offset += kCacheLineBytes) {
        fetch_at<kStreams>(next + offset);
      }
    }
    next += step;
  }

  template <int kStreams>
  HWY_INLINE void fetch_at(const char* line) const {
    for (int i = 0; i < kStreams; ++i) {
      __builtin_prefetch(line + i * gap, 0, kTuning.ahead_locality);
    }
  }
};

}  // namespace tenscope::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
