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
        packs_values_(at_.value_depth % simd_.lanes != 0 || is_long(simd_.tuning)),
        prefetches_heads_(head_bytes() <= simd_.tuning.l2_bytes / 4),
        packs_mask_(at_.masked && at_.mask.token() != 0 && at_.queries > 1),
        key_offsets_(at_.keys),
        query_panel_(scratch_.add<float>(at_.depth * width_, target.threads)),
        scores_(scratch_.add<float>(at_.keys * simd_.score_stride, target.threads)),
        inverses_(scratch_.add<float>(width_, target.threads)),
        mask_(scratch_.add<float>(packs_mask_ ? at_.keys * width_ : 0, target.threads)),
        values_(scratch_.add<float>(
            packs_values_ ? round_up(at_.value_depth, width_) * at_.keys : 0, target.threads)) {
    for (int64_t key = 0; key < at_.keys; ++key) key_offsets_[key] = key * simd_.score_stride;
  }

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
        std::array<PrefetchRange, 2> later;
        if (prefetches_heads_ && next_head != head && part < keys.parts()) {
          later = {
              tokens(launch.input(AttentionOp::kK), at_.k, next_head, keys[part], at_.depth),
              tokens(launch.input(AttentionOp::kV), at_.v, next_head, keys[part], at_.value_depth)};
        }
        score(launch, head, panel, later, worker);
        const bool is_last = panel.end == queries.end;
        const int64_t first = is_last ? queries_[next % queries_.parts()].begin : panel.end;
        weigh_values(launch, head, panel,
                     tokens(launch.input(AttentionOp::kQ), at_.q, is_last ? next_head : head,
                            {first, std::min(first + width_, at_.queries)}, at_.depth),
                     worker);
      }
    });
  }

 private:
  int64_t head_bytes() const {
    return at_.keys * (at_.depth + at_.value_depth) * int64_t{sizeof(float)};
  }

  bool is_long(const Tuning& tuning) const {
    constexpr int64_t kManyQueries = 64;
    return at_.queries >= kManyQueries && head_bytes() > tuning.l2_bytes / 2;
  }

  static PrefetchRange tokens(const float* tensor, const AttentionLayout::Strides& strides,
                              int64_t head, Range range, int64_t depth) {
    return {tensor + strides.offset(head, range.begin), depth, range.size(), strides.token()};
  }

  const float* values_of(const Launch& launch, int64_t head) const {
    return launch.input(AttentionOp::kV) + at_.v.offset(head);
  }

  void score(const Launch& launch, int64_t head, Range queries,
             const std::array<PrefetchRange, 2>& prefetch, int worker) const {
    float* panel = query_panel_.in(launch, worker);
    float* scores = scores_.in(launch, worker);
    simd_.pack_queries({launch.input(AttentionOp::kQ) + at_.q.offset(head, queries.begin),
                        queries.size(), at_.depth, at_.q.token()},
                       panel);
    simd_.gemm({.rows = at_.keys,
                .columns = round_up(queries.size(), simd_.lanes),
                .length = at_.depth,
                .a = launch.input(AttentionOp::kK) + at_.k.offset(head),
                .a_stride = at_.k.token(),
                .panels = panel,
                .out = scores,
                .out_stride = simd_.score_stride,
                .out_is_cached = true,
                .prefetch = prefetch});
    SoftmaxTerms terms = at_.terms(launch, head, queries.begin);
    if (packs_mask_) {
      pack_panels({terms.mask.values, queries.size(), at_.keys, at_.mask.token(),
                   terms.mask.repeated ? 0 : 1},
                  width_, mask_.in(launch, worker));
      terms.mask.values = mask_.in(launch, worker);
    }
    simd_.softmax_of_panel(
        {scores, at_.keys, queries.size(), terms, packs_mask_, inverses_.in(launch, worker)});
  }

  void weigh_values(const Launch& launch, int64_t head, Range queries,
                    const PrefetchRange& prefetch, int worker) const {
    simd_.gemm({.rows = queries.size(),
                .columns = at_.value_depth,
                .length = at_.keys,
                .a = scores_.in(launch, worker),
                .a_stride = 1,
                .a_offsets = key_offsets_.data(),
                .panels = packs_values_ ? values_.in(launch, worker) : values_of(launch, head),
                .panel_stride = packs_values_ ? at_.keys * width_ : width_,
                .b_stride = packs_values_ ? width_ : at_.v.token(),
                .out = launch.output() + at_.out.offset(head, queries.begin),
                .out_stride = at_.out.token(),
                .row_factors = inverses_.in(launch, worker),
                .prefetch = {prefetch}});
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
  std::vector<int64_t> key_offsets_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> query_panel_;
  ScratchLayout::Array<float> scores_;
  ScratchLayout::Array<float> inverses_;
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
