#include "cpu/simd/balance.hpp"

#include <fmt/ranges.h>

#include <atomic>
#include <cmath>
#include <numeric>
#include <utility>

#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cpu {
namespace {

// The power of two that is nearest to the root of a mean square. It is 0 for 0, and NaN for what is
// not finite.
float size_of(double mean_square) {
  constexpr int kMostExponent = 126;
  if (!std::isfinite(mean_square)) return std::numeric_limits<float>::quiet_NaN();
  if (mean_square == 0) return 0;
  const auto exponent = static_cast<int>(std::lround(std::log2(mean_square) / 2));
  return std::ldexp(1.0F, std::clamp(exponent, -kMostExponent, kMostExponent));
}

float inverse_of(float size) { return std::abs(size) > 0 ? 1 / size : 0; }

int64_t pairs_among(int64_t terms, int64_t lanes) { return terms / (3 * lanes) * lanes; }

}  // namespace

/// Of one matrix.
class Balancer {
 public:
  Balancer(BalancedLayout layout, size_t input, int64_t offset, ScratchLayout& scratch)
      : at_(std::move(layout)),
        width_(at_.width()),
        input_(input),
        offset_(offset),
        squares_(scratch.add<double>(width_, at_.panels())),
        inverses_(scratch.add<float>(width_, at_.panels())),
        row_squares_(scratch.add<float>(at_.depth(), at_.panels())),
        small_counts_(scratch.add<int32_t>(width_, at_.panels())) {}

  /// False if a column is sparse.
  bool balance(const Launch& launch) const {
    parallel_for(launch, at_.panels(), [&](int64_t panel, int /*worker*/) {
      measure_columns(launch, panel);
      measure_rows(launch, panel);
    });
    const int64_t rows = choose_factors(launch);
    std::atomic<bool> is_dense = true;
    parallel_for(launch, at_.panels(), [&](int64_t panel, int /*worker*/) {
      write(launch, panel);
      if (has_sparse_column(launch, panel, rows)) is_dense = false;
    });
    return is_dense;
  }

  void copy(const Launch& launch) const {
    std::copy_n(launch.input(input_), at_.packed_size(), launch.output() + offset_);
  }

 private:
  /// The columns of a balanced panel in the packed weights, where the last may have fewer.
  struct Source {
    const float* first;
    int64_t stride;
    int64_t columns;
    const float* row(int64_t k) const { return first + k * stride; }
  };

  Source source_of(const Launch& launch, int64_t panel) const {
    const Packing& packing = at_.packing_;
    const int64_t column = panel * width_;
    return {launch.input(input_) + packing.offset(column, 0, at_.columns_, at_.depth()),
            packing.width_at(column, at_.columns_),
            std::min(width_, packing.padded(at_.columns_) - column)};
  }
  float* panel_at(const Launch& launch, int64_t panel) const {
    return launch.output() + offset_ + panel * at_.panel_stride();
  }
  float* factors_in(const Launch& launch) const { return panel_at(launch, at_.panels()); }

  void measure_columns(const Launch& launch, int64_t panel) const {
    const int64_t width = width_;
    double* squares = squares_.in(launch, panel);
    std::fill_n(squares, width, 0.0);
    const Source source = source_of(launch, panel);
    for (int64_t k = 0; k < at_.depth(); ++k) {
      const float* row = source.row(k);
      for (int64_t c = 0; c < source.columns; ++c) squares[c] += double{row[c]} * row[c];
    }
    float* sizes = panel_at(launch, panel);
    for (int64_t c = 0; c < width; ++c) {
      sizes[c] = size_of(squares[c] / static_cast<double>(at_.depth()));
      inverses_.in(launch, panel)[c] = inverse_of(sizes[c]);
    }
  }

  // A column that is not finite gives NaN through its size, and must leave the others alone.
  void measure_rows(const Launch& launch, int64_t panel) const {
    const float* inverses = inverses_.in(launch, panel);
    const Source source = source_of(launch, panel);
    for (int64_t k = 0; k < at_.depth(); ++k) {
      const float* row = source.row(k);
      row_squares_.in(launch, panel)[k] = std::transform_reduce(
          row, row + source.columns, inverses, 0.0F, std::plus(), [](float weight, float inverse) {
            const float value = weight * inverse;
            return std::isnan(value) ? 0 : value * value;
          });
    }
  }

  // Returns the number of rows that are not all zeros.
  int64_t choose_factors(const Launch& launch) const {
    int64_t columns = 0;
    for (int64_t panel = 0; panel < at_.panels(); ++panel) {
      columns += width_ - std::count(inverses_.in(launch, panel),
                                     inverses_.in(launch, panel) + width_, 0.0F);
    }
    float* factors = factors_in(launch);
    for (int64_t k = 0; k < at_.depth(); ++k) {
      double squares = 0;
      for (int64_t panel = 0; panel < at_.panels(); ++panel) {
        squares += row_squares_.in(launch, panel)[k];
      }
      const float size = size_of(squares / static_cast<double>(std::max<int64_t>(columns, 1)));
      // With these signs, half of the products x0 x1 of positive inputs are negative. They would
      // else grow to a sum that drowns the result.
      factors[k] = k / at_.packing_.lanes % 2 == 0 && k % 4 < 2 ? -size : size;
    }
    return at_.depth() - std::count(factors, factors + at_.depth(), 0.0F);
  }

  void write(const Launch& launch, int64_t panel) const {
    // Of normally distributed weights, one in eighty is this small.
    constexpr float kSmall = 1.0F / 64;
    const int64_t width = width_;
    const int64_t lanes = at_.packing_.lanes;
    const Source source = source_of(launch, panel);
    const float* factors = factors_in(launch);
    const float* inverses = inverses_.in(launch, panel);
    double* sums = squares_.in(launch, panel);
    int32_t* counts = small_counts_.in(launch, panel);
    std::fill_n(counts, width, 0);
    float* const sizes = panel_at(launch, panel);
    float* out = sizes;
    const auto add_row = [&](int64_t k) {
      const float* row = source.row(k);
      const float inverse = inverse_of(factors[k]);
      const float small = inverse != 0 ? kSmall : 0;
      for (int64_t c = 0; c < source.columns; ++c) {
        out[c] = row[c] * inverses[c] * inverse;
        counts[c] += std::abs(out[c]) < small ? 1 : 0;
      }
      std::fill(out + source.columns, out + width, 0.0F);
      return std::exchange(out, out + width);
    };
    int64_t k = 0;
    for (const int64_t end : at_.block_ends_) {
      float* const header = std::exchange(out, out + kBalancedHeaderRows * width);
      std::fill_n(sums, width, 0.0);
      for (; k + 3 * lanes <= end; k += 3 * lanes) {
        for (int64_t term = k; term < k + lanes; ++term) {
          const float* first = add_row(term);
          const float* second = add_row(term + lanes);
          add_row(term + 2 * lanes);
          for (int64_t c = 0; c < width; ++c) sums[c] += first[c] * second[c];
        }
      }
      for (; k < end; ++k) add_row(k);
      for (int64_t c = 0; c < width; ++c) {
        header[c] = sizes[c];
        header[width + c] = static_cast<float>(-sums[c]);
      }
    }
  }

  // Rows and columns of zeros do not count, since their factor of 0 keeps them exact.
  bool has_sparse_column(const Launch& launch, int64_t panel, int64_t rows) const {
    const int32_t* counts = small_counts_.in(launch, panel);
    for (int64_t c = 0; c < width_; ++c) {
      if (counts[c] > rows / 4 && inverses_.in(launch, panel)[c] != 0) return true;
    }
    return false;
  }

  BalancedLayout at_;
  int64_t width_;
  size_t input_;
  int64_t offset_;
  ScratchLayout::Array<double> squares_;
  ScratchLayout::Array<float> inverses_;
  ScratchLayout::Array<float> row_squares_;
  ScratchLayout::Array<int32_t> small_counts_;
};

struct BalanceOp final : Op {
  explicit BalanceOp(std::vector<BalancedLayout> value) : layouts(std::move(value)) {}
  std::vector<BalancedLayout> layouts;

  std::string_view kind() const override { return "balance"; }
  std::string attributes() const override {
    std::string text;
    for (const BalancedLayout& layout : layouts) {
      text += fmt::format("{} {} {};", layout.columns_, layout.packing_.lanes,
                          fmt::join(layout.block_ends_, " "));
    }
    return text;
  }

  ResultTypes infer(Inputs /*inputs*/) const override {
    int64_t size = 1;
    for (const BalancedLayout& layout : layouts) size += layout.size();
    return {DType::f32, {size}};
  }

  static Kernel build(const BalanceOp& op, Operands& operands, const Target& /*target*/) {
    ScratchLayout scratch;
    std::vector<Balancer> balancers;
    int64_t size = 0;
    for (size_t input = 0; input < op.layouts.size(); ++input) {
      operands.require_row_major(input);
      balancers.emplace_back(op.layouts[input], input, size, scratch);
      size += op.layouts[input].size();
    }
    const auto run = [balancers, size](const Launch& launch) {
      const bool are_dense =
          std::ranges::all_of(balancers, [&](const Balancer& it) { return it.balance(launch); });
      launch.output()[size] = are_dense ? 1 : 0;
      if (are_dense) return;
      for (const Balancer& balancer : balancers) balancer.copy(launch);
    };
    return {run, row_major(1), scratch.bytes()};
  }
};

BalancedLayout::BalancedLayout(const SimdKernels& simd, int64_t columns,
                               std::vector<int64_t> block_ends)
    : columns_(columns), packing_(simd), block_ends_(std::move(block_ends)) {}

int64_t BalancedLayout::saved_macs() const {
  int64_t pairs = 0;
  int64_t begin = 0;
  for (const int64_t end : block_ends_) {
    pairs += pairs_among(end - std::exchange(begin, end), packing_.lanes);
  }
  return pairs * columns_;
}

OpPtr make_balance_op(std::vector<BalancedLayout> layouts) {
  return std::make_shared<BalanceOp>(std::move(layouts));
}

bool suits_balancing(const Tensor& weight, const Target& target) {
  constexpr int64_t kLeastSize = 64;
  constexpr int64_t kMostLanes = 16;
  return !target.reproducible && is_constant(weight) && weight.size(1) % kMostLanes == 0 &&
         weight.size(0) >= kLeastSize && weight.elements() / weight.size(0) >= kLeastSize;
}

// Balancing a row takes as long as its products with some more columns, and starting and scaling a
// sum as long as some more terms. The rows do not count, so all batch sizes share the weights.
Work balanced_work(Work direct, const Shape& weight, const SimdKernels& simd) {
  constexpr double kBalancingColumns = 16;
  constexpr double kScalingTerms = 12;
  const int64_t terms = weight.elements() / weight[0];
  const auto depth = static_cast<double>(terms);
  const double multiplied = 1 - static_cast<double>(pairs_among(terms, simd.lanes)) / depth;
  direct.overhead_flops =
      direct.flops * (simd.tuning.inner_product_cost - multiplied +
                      kBalancingColumns / static_cast<double>(weight[0]) + kScalingTerms / depth);
  direct.flops *= multiplied;
  return direct;
}

GemmBlock BalancedRows::balance(const Launch& launch, GemmBlock block, const float* factors,
                                int worker, int64_t first_row) const {
  const int64_t depth = block.segments * block.length;
  float* values = values_.in(launch, worker) + first_row * depth;
  RowScale* scales = scales_.in(launch, worker) + first_row;
  simd_.balance_rows(block, factors, values, scales);
  block.a = values;
  block.a_table = nullptr;
  block.segments = 1;
  block.length = depth;
  block.row_scales = scales;
  return block;
}

void add_balancing(Algorithms& table) { table.add<BalanceOp>({"pack", BalanceOp::build}); }

}  // namespace tenscope::detail::cpu
