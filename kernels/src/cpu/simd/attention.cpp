// Attention in tiles: a head's keys and values are packed once, then a few queries at a time go
// through both products and the softmax, so their scores never leave the cache.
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
        padded_keys_(round_up(at_.keys, simd_.panel_width)),
        queries_(at_.queries, simd_.tuning.mr, divide_up(2 * target.threads - 1, at_.heads_in_all)),
        keys_(scratch_.add<float>(padded_keys_ * at_.depth, target.threads)),
        values_(scratch_.add<float>(round_up(at_.value_depth, simd_.panel_width) * at_.keys,
                                    target.threads)),
        scores_(scratch_.add<float>(simd_.tuning.attention_rows * padded_keys_, target.threads)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    parallel_for(launch, at_.heads_in_all * queries_.parts(), [&](int64_t task, int worker) {
      const int64_t head = task / queries_.parts();
      const Range queries = queries_[task % queries_.parts()];
      pack_panels({launch.input(1) + at_.k.offset(head), at_.keys, at_.depth, at_.k.token(), 1},
                  simd_.panel_width, keys_.in(launch, worker));
      pack_panels(
          {launch.input(2) + at_.v.offset(head), at_.value_depth, at_.keys, 1, at_.v.token()},
          simd_.panel_width, values_.in(launch, worker));
      for (int64_t first = queries.begin; first < queries.end;
           first += simd_.tuning.attention_rows) {
        attend(launch, head, {first, std::min(first + simd_.tuning.attention_rows, queries.end)},
               worker);
      }
    });
  }

 private:
  void attend(const Launch& launch, int64_t head, Range queries, int worker) const {
    float* scores = scores_.in(launch, worker);
    simd_.gemm({.rows = queries.size(),
                .columns = padded_keys_,
                .length = at_.depth,
                .a = launch.input(0) + at_.q.offset(head, queries.begin),
                .a_stride = at_.q.token(),
                .panels = keys_.in(launch, worker),
                .panel_stride = at_.depth * simd_.panel_width,
                .out = scores,
                .out_stride = padded_keys_});
    for (int64_t query = 0; query < queries.size(); ++query) {
      float* row = scores + query * padded_keys_;
      simd_.rows.softmax(row, at_.terms(launch, head, queries.begin + query),
                         row_at(row, at_.keys));
    }
    simd_.gemm({.rows = queries.size(),
                .columns = at_.value_depth,
                .length = at_.keys,
                .a = scores,
                .a_stride = padded_keys_,
                .panels = values_.in(launch, worker),
                .panel_stride = at_.keys * simd_.panel_width,
                .out = launch.output() + at_.out.offset(head, queries.begin),
                .out_stride = at_.out.token()});
  }

  const SimdKernels& simd_;
  AttentionLayout at_;
  int64_t padded_keys_;
  Split queries_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> keys_;
  ScratchLayout::Array<float> values_;
  ScratchLayout::Array<float> scores_;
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
