// Attention, a panel of queries at a time, so that their scores never leave the cache. Mostly
// only the queries are packed: the scores are computed transposed, as the keys times that panel,
// and the second product reads them and the values where they lie.
#include "cpu/algorithms.hpp"
#include "cpu/product.hpp"
#include "cpu/simd/pack.hpp"

namespace tenscope::detail::cpu {
namespace {

class Attention {
 public:
  Attention(const Target& target, const AttentionLayout& layout)
      : simd_(target.simd),
        at_(layout),
        width_(simd_.panel_width),
        queries_(at_.queries, simd_.lanes, divide_up(2 * target.threads - 1, at_.heads_in_all)),
        packs_values_(at_.value_depth % simd_.lanes != 0 || values_leave_cache(simd_.tuning)),
        prefetches_heads_(head_bytes() <= simd_.tuning.l2_bytes / 4),
        packs_mask_(at_.masked && at_.mask.token() != 0 && at_.queries > 1),
        query_panel_(scratch_.add<float>(at_.depth * width_, target.threads)),
        scores_(scratch_.add<float>(round_up(at_.keys, simd_.tuning.mr) * simd_.score_stride,
                                    target.threads)),
        mask_(scratch_.add<float>(packs_mask_ ? at_.keys * width_ : 0, target.threads)),
        values_(scratch_.add<float>(
            packs_values_ ? round_up(at_.value_depth, width_) * at_.keys : 0, target.threads)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    const int64_t tasks = at_.heads_in_all * queries_.parts();
    parallel_for(launch, tasks, [&](int64_t task, int worker) {
      const int64_t head = task / queries_.parts();
      const Range queries = queries_[task % queries_.parts()];
      if (packs_values_) {
        pack_panels({values_of(launch, head), at_.value_depth, at_.keys, 1, at_.v.token()}, width_,
                    values_.in(launch, worker));
      }
      // A last panel of one vector would take nearly as long as one of two.
      const Split panels(queries.size(), simd_.lanes, divide_up(queries.size(), width_));
      const Split keys(at_.keys, 1, panels.parts());
      const int64_t next = std::min(task + 1, tasks - 1);
      const int64_t next_head = next / queries_.parts();
      for (int64_t part = 0; part < panels.parts(); ++part) {
        const Range panel{queries.begin + panels[part].begin, queries.begin + panels[part].end};
        const bool is_last = panel.end == queries.end;
        const int64_t first = is_last ? queries_[next % queries_.parts()].begin : panel.end;
        std::array<PrefetchRange, 4> prefetch = {
            tokens(launch.output(), at_.out, head, panel, at_.value_depth),
            tokens(launch.input(AttentionOp::kQ), at_.q, is_last ? next_head : head,
                   {first, std::min(first + panels.largest(), at_.queries)}, at_.depth)};
        if (prefetches_heads_ && next_head != head && part < keys.parts()) {
          prefetch[2] =
              tokens(launch.input(AttentionOp::kK), at_.k, next_head, keys[part], at_.depth);
          prefetch[3] =
              tokens(launch.input(AttentionOp::kV), at_.v, next_head, keys[part], at_.value_depth);
        }
        attend(launch, head, panel, prefetch, worker);
      }
    });
  }

 private:
  int64_t head_bytes() const {
    return at_.keys * (at_.depth + at_.value_depth) * int64_t{sizeof(float)};
  }

  // Rows that lie whole pages apart compete for a few of the cache's sets.
  bool values_leave_cache(const Tuning& tuning) const {
    constexpr int64_t kManyQueries = 64;
    constexpr int64_t kPageFloats = 1024;
    constexpr int64_t kManyKeys = 128;
    const bool competes = at_.v.token() % kPageFloats == 0 && at_.keys >= kManyKeys;
    return at_.queries >= kManyQueries && (head_bytes() > tuning.l2_bytes / 2 || competes);
  }

  static PrefetchRange tokens(const float* tensor, const AttentionLayout::Strides& strides,
                              int64_t head, Range range, int64_t depth) {
    return {tensor + strides.offset(head, range.begin), depth, range.size(), strides.token()};
  }

  const float* values_of(const Launch& launch, int64_t head) const {
    return launch.input(AttentionOp::kV) + at_.v.offset(head);
  }

  void attend(const Launch& launch, int64_t head, Range queries,
              const std::array<PrefetchRange, 4>& prefetch, int worker) const {
    SoftmaxTerms terms = at_.terms(launch, head, queries.begin);
    if (packs_mask_) {
      pack_panels({terms.mask.values, queries.size(), at_.keys, at_.mask.token(),
                   terms.mask.repeated ? 0 : 1},
                  width_, mask_.in(launch, worker));
      terms.mask.values = mask_.in(launch, worker);
    }
    simd_.attend({.queries = {launch.input(AttentionOp::kQ) + at_.q.offset(head, queries.begin),
                              queries.size(), at_.depth, at_.q.token()},
                  .keys = {launch.input(AttentionOp::kK) + at_.k.offset(head), at_.keys, at_.depth,
                           at_.k.token()},
                  .out = {launch.output() + at_.out.offset(head, queries.begin), queries.size(),
                          at_.value_depth, at_.out.token()},
                  .values = packs_values_ ? values_.in(launch, worker) : values_of(launch, head),
                  .value_stride = packs_values_ ? width_ : at_.v.token(),
                  .value_panel_stride = packs_values_ ? at_.keys * width_ : width_,
                  .terms = terms,
                  .mask_is_panel = packs_mask_,
                  .packed_queries = query_panel_.in(launch, worker),
                  .scores = scores_.in(launch, worker),
                  .prefetch = prefetch});
  }

  const SimdKernels& simd_;
  AttentionLayout at_;
  int64_t width_;
  Split queries_;
  /// Where a tile would read past the end of a value, or where they leave L2 between two panels of
  /// queries: the CPU fetches packed ones ahead.
  bool packs_values_;
  /// Where the next head's keys and values fit L2 beside this one's.
  bool prefetches_heads_;
  bool packs_mask_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> query_panel_;
  ScratchLayout::Array<float> scores_;
  ScratchLayout::Array<float> mask_;
  ScratchLayout::Array<float> values_;
};

Kernel build_attention(const AttentionOp& op, Operands& operands, const Target& target) {
  const AttentionLayout layout(op, operands);
  const Attention run(target, layout);
  return {run, layout.order, run.scratch_bytes()};
}

}  // namespace

void add_attention(Algorithms& table) {
  table.add<AttentionOp>({"tiled_attention", build_attention, Accepts::floats, is_float_attention});
}

}  // namespace tenscope::detail::cpu
