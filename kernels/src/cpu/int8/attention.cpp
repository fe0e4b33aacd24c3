// Attention with both products in int8. Each query, key and value has its own scale, so a token
// that is masked changes nothing. The values' scales go into the softmax's result before it is
// rounded.
#include <cstring>

#include "cpu/product.hpp"

namespace tenscope::detail::cpu {
namespace {

class Int8Attention {
 public:
  Int8Attention(const Target& target, const AttentionLayout& layout)
      : kernels_(target.int8),
        format_(kernels_.has_dot() ? kernels_.narrow : kernels_.wide),
        b_(kernels_.has_dot() ? Conversion::flip : Conversion::widen),
        at_(layout),
        queries_(at_.queries, kInt8TileRows, divide_up(2 * target.threads - 1, at_.heads_in_all)),
        keys_(matrix(at_.keys, at_.depth, target.threads)),
        values_(matrix(at_.value_depth, at_.keys, target.threads)),
        row_size_(std::max(keys_.padded, round_up(std::max(at_.depth, at_.value_depth), 64))),
        token_size_(round_up(std::max(at_.depth, at_.value_depth), kInt8BlockColumns)),
        key_scales_(scratch_.add<float>(keys_.padded, target.threads)),
        value_scales_(scratch_.add<float>(keys_.padded, target.threads)),
        tokens_(
            scratch_.add<uint8_t>(round_up(at_.keys, kWordBytes) * token_size_, target.threads)),
        bytes_(scratch_.add<uint8_t>(kRows * row_size_, target.threads)),
        converted_(scratch_.add<std::byte>(2 * kRows * row_size_, target.threads)),
        sums_(scratch_.add<int32_t>(kRows * row_size_, target.threads)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    parallel_for(launch, at_.heads_in_all * queries_.parts(), [&](int64_t task, int worker) {
      const int64_t head = task / queries_.parts();
      const Range queries = queries_[task % queries_.parts()];
      pack_keys(launch, head, worker);
      pack_values(launch, head, worker);
      const Split blocks(queries.size(), 1, divide_up(queries.size(), kRows));
      for (int64_t i = 0; i < blocks.parts(); ++i) {
        attend(launch, head, {queries.begin + blocks[i].begin, queries.begin + blocks[i].end},
               worker);
      }
    });
  }

 private:
  static constexpr int64_t kRows = Int8Softmax::kMostRows;

  /// The second operand of a product, as [panels, words, panel width].
  struct Matrix {
    int64_t columns;
    int64_t padded;
    int64_t words;
    ScratchLayout::Array<int32_t> panels;
    ScratchLayout::Array<int32_t> sums;
  };

  Matrix matrix(int64_t columns, int64_t depth, int workers) {
    const int64_t padded = round_up(columns, kInt8BlockColumns);
    const int64_t words = divide_up(depth, format_.values_per_word());
    return {columns, padded, words, scratch_.add<int32_t>(padded * words, workers),
            scratch_.add<int32_t>(padded, workers)};
  }

  // Leaves the tokens of an operand in `tokens_`, with the zero point around them.
  uint8_t* quantize_tokens(const Launch& launch, DynamicRows rows, int worker) const {
    rows.out = tokens_.in(launch, worker);
    rows.out_stride = token_size_;
    std::memset(rows.out, 128, tokens_.stride_bytes);
    std::fill(rows.scales + at_.keys, rows.scales + keys_.padded, 0.0F);
    kernels_.quantize_tokens(rows);
    return rows.out;
  }

  void pack_keys(const Launch& launch, int64_t head, int worker) const {
    const uint8_t* tokens = quantize_tokens(launch,
                                            {.rows = at_.keys,
                                             .size = at_.depth,
                                             .x = launch.input(1) + at_.k.offset(head),
                                             .x_stride = at_.k.token(),
                                             .scales = key_scales_.in(launch, worker)},
                                            worker);
    const int64_t width = kernels_.panel_width;
    const int64_t token_bytes = token_size_ * value_bytes(b_);
    const std::byte* words = nullptr;
    for (int64_t key = 0; key < at_.keys; ++key, words += token_bytes) {
      if (key % kRows == 0) {
        const int64_t size = std::min(kRows, at_.keys - key) * token_size_;
        kernels_.convert(b_, {tokens + key * token_size_, static_cast<size_t>(size)},
                         converted_.in(launch, worker));
        words = converted_.in(launch, worker);
      }
      int32_t* column =
          keys_.panels.in(launch, worker) + (key & -width) * keys_.words + (key & (width - 1));
      for (int64_t k = 0, count = keys_.words; k < count; ++k) {
        std::memcpy(column + k * width, words + k * kWordBytes, kWordBytes);
      }
    }
    if (offset_of(format_.a) == 0) sum_columns(launch, keys_, worker);
  }

  void pack_values(const Launch& launch, int64_t head, int worker) const {
    const uint8_t* tokens = quantize_tokens(launch,
                                            {.rows = at_.keys,
                                             .size = at_.value_depth,
                                             .x = launch.input(2) + at_.v.offset(head),
                                             .x_stride = at_.v.token(),
                                             .scales = value_scales_.in(launch, worker)},
                                            worker);
    const int64_t width = kernels_.panel_width;
    const int64_t per_word = format_.values_per_word();
    int32_t* words = values_.panels.in(launch, worker);
    for (int64_t column = 0; column < at_.value_depth; column += width) {
      for (int64_t k = 0; k < values_.words; ++k, words += width) {
        std::array<const uint8_t*, 4> lines{};
        for (int64_t i = 0; i < per_word; ++i)
          lines[i] = tokens + (k * per_word + i) * token_size_ + column;
        kernels_.interleave(b_, lines, width, words);
      }
    }
    if (offset_of(format_.a) != 0) sum_columns(launch, values_, worker);
  }

  // As the product with a row of ones.
  void sum_columns(const Launch& launch, const Matrix& b, int worker) const {
    std::memset(bytes_.in(launch, worker), offset_of(format_.a) + 1, row_size_);
    multiply(launch, b, {.rows = 1, .sums = b.sums.in(launch, worker)}, worker);
  }

  // The rows in `bytes_` times `b`.
  void multiply(const Launch& launch, const Matrix& b, Int8Block block, int worker) const {
    constexpr std::array<int64_t, 1> kOneSegment = {0};
    std::array<const std::byte*, kRows> starts;
    for (int64_t r = 0; r < block.rows; ++r) {
      const uint8_t* row = bytes_.in(launch, worker) + r * row_size_;
      starts[r] = reinterpret_cast<const std::byte*>(row);
      if (format_.a == Conversion::copy) continue;
      std::byte* converted = converted_.in(launch, worker) + 2 * r * row_size_;
      kernels_.convert(format_.a, {row, row + round_up(b.words * format_.values_per_word(), 32)},
                       converted);
      starts[r] = converted;
    }
    const int64_t width = kernels_.panel_width;
    block.a = starts.data();
    block.segments = kOneSegment;
    block.words = b.words;
    block.panel_step = width * kWordBytes;
    block.sums_stride = b.padded;
    block.ahead = reinterpret_cast<uintptr_t>(starts.data());
    for (int64_t column = 0; column < b.columns; column += width, block.sums += width) {
      block.columns = std::min(width, b.columns - column);
      block.panel =
          reinterpret_cast<const std::byte*>(b.panels.in(launch, worker) + column * b.words);
      block.column_sums = b.sums.in(launch, worker) + column;
      format_.multiply(block);
    }
  }

  void attend(const Launch& launch, int64_t head, Range queries, int worker) const {
    const int64_t rows = queries.size();
    std::array<float, kRows> query_scales;
    std::array<float, kRows> weight_scales;
    uint8_t* bytes = bytes_.in(launch, worker);
    int32_t* sums = sums_.in(launch, worker);
    kernels_.quantize_tokens({rows, at_.depth, launch.input(0) + at_.q.offset(head, queries.begin),
                              at_.q.token(), bytes, row_size_, query_scales.data()});
    multiply(launch, keys_, {.rows = rows, .zero = 128 - offset_of(format_.a), .sums = sums},
             worker);
    kernels_.softmax({rows, at_.keys, sums, keys_.padded, query_scales.data(),
                      key_scales_.in(launch, worker), value_scales_.in(launch, worker),
                      at_.terms(launch, head, queries.begin), at_.masked ? at_.mask.token() : 0,
                      bytes, row_size_, weight_scales.data()});
    multiply(launch, values_, {.rows = rows, .zero = -offset_of(format_.a), .sums = sums}, worker);
    kernels_.finish({.rows = rows,
                     .columns = at_.value_depth,
                     .sums = sums,
                     .sums_stride = values_.padded,
                     .row_scales = weight_scales.data(),
                     .out = launch.output() + at_.out.offset(head, queries.begin),
                     .out_stride = at_.out.token()});
  }

  const Int8Kernels& kernels_;
  const Int8Format& format_;
  /// What makes B's values signed.
  Conversion b_;
  AttentionLayout at_;
  Split queries_;
  ScratchLayout scratch_;
  Matrix keys_;
  Matrix values_;
  int64_t row_size_;
  int64_t token_size_;
  ScratchLayout::Array<float> key_scales_;
  ScratchLayout::Array<float> value_scales_;
  ScratchLayout::Array<uint8_t> tokens_;
  ScratchLayout::Array<uint8_t> bytes_;
  ScratchLayout::Array<std::byte> converted_;
  ScratchLayout::Array<int32_t> sums_;
};

Kernel build_int8_attention(const AttentionOp& op, Operands& operands, const Target& target) {
  const AttentionLayout layout(op, operands);
  const Int8Attention run(target, layout);
  return {.run = run,
          .order = layout.order,
          .scratch_bytes = run.scratch_bytes(),
          .precision = Precision::int8};
}

}  // namespace

void add_int8_attention(Algorithms& table) {
  const auto applies = [](const AttentionOp& op, const Operands&, const Target&) {
    return op.in_int8;
  };
  table.add<AttentionOp>({"int8_attention", build_int8_attention, Accepts::floats, applies});
}

}  // namespace tenscope::detail::cpu
