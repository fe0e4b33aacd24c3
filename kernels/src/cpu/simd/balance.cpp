#include "cpu/simd/balance.hpp"

#include <fmt/ranges.h>

#include <atomic>
#include <cmath>
#include <numeric>

#include "cpu/algorithms.hpp"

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

class Balancer {
 public:
  explicit Balancer(BalancedLayout layout)
      : at_(std::move(layout)),
        squares_(scratch_.add<double>(at_.width, at_.panels)),
        inverses_(scratch_.add<float>(at_.width, at_.panels)),
        row_squares_(scratch_.add<float>(at_.depth(), at_.panels)),
        small_counts_(scratch_.add<int32_t>(at_.width, at_.panels)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    parallel_for(launch, at_.panels, [&](int64_t panel, int /*worker*/) {
      measure_columns(launch, panel);
      measure_rows(launch, panel);
    });
    choose_factors(launch);
    std::atomic<bool> is_sparse = false;
    parallel_for(launch, at_.panels, [&](int64_t panel, int /*worker*/) {
      write(launch, panel);
      if (has_sparse_column(launch, panel)) is_sparse = true;
    });
    launch.output()[at_.flag_offset()] = is_sparse ? 0 : 1;
    if (!is_sparse) return;
    parallel_for(launch, at_.panels, [&](int64_t panel, int /*worker*/) {
      for_each_row(launch, panel, [&](int64_t k, float* out) {
        std::copy_n(row_of(launch, panel, k), at_.width, out);
      });
    });
  }

 private:
  const float* row_of(const Launch& launch, int64_t panel, int64_t k) const {
    return launch.input(0) + (panel * at_.depth() + k) * at_.width;
  }

  template <class Visit>
  void for_each_row(const Launch& launch, int64_t panel, Visit visit) const {
    float* out = launch.output() + panel * at_.panel_stride();
    int64_t k = 0;
    for (const int64_t end : at_.block_ends) {
      out += kBalancedHeaderRows * at_.width;
      for (; k < end; ++k, out += at_.width) visit(k, out);
    }
  }

  void measure_columns(const Launch& launch, int64_t panel) const {
    const int64_t width = at_.width;
    double* squares = squares_.in(launch, panel);
    std::fill_n(squares, width, 0.0);
    for (int64_t k = 0; k < at_.depth(); ++k) {
      const float* row = row_of(launch, panel, k);
      for (int64_t c = 0; c < width; ++c) squares[c] += double{row[c]} * row[c];
    }
    float* sizes = launch.output() + panel * at_.panel_stride();
    for (int64_t c = 0; c < width; ++c) {
      sizes[c] = size_of(squares[c] / static_cast<double>(at_.depth()));
      inverses_.in(launch, panel)[c] = inverse_of(sizes[c]);
    }
  }

  // A column that is not finite gives NaN through its size, and must leave the others alone.
  void measure_rows(const Launch& launch, int64_t panel) const {
    const float* inverses = inverses_.in(launch, panel);
    for (int64_t k = 0; k < at_.depth(); ++k) {
      const float* row = row_of(launch, panel, k);
      row_squares_.in(launch, panel)[k] = std::transform_reduce(
          row, row + at_.width, inverses, 0.0F, std::plus(), [](float weight, float inverse) {
            const float value = weight * inverse;
            return std::isnan(value) ? 0 : value * value;
          });
    }
  }

  // Every other pair has a negative factor. The products x0 x1 of inputs that are all positive
  // would else grow to a sum that drowns the result.
  void choose_factors(const Launch& launch) const {
    int64_t columns = 0;
    for (int64_t panel = 0; panel < at_.panels; ++panel) {
      columns += at_.width - std::count(inverses_.in(launch, panel),
                                        inverses_.in(launch, panel) + at_.width, 0.0F);
    }
    for (int64_t k = 0; k < at_.depth(); ++k) {
      double squares = 0;
      for (int64_t panel = 0; panel < at_.panels; ++panel) {
        squares += row_squares_.in(launch, panel)[k];
      }
      const float size = size_of(squares / static_cast<double>(std::max<int64_t>(columns, 1)));
      launch.output()[at_.factors_offset() + k] = k % 8 == 0 ? -size : size;
    }
  }

  void write(const Launch& launch, int64_t panel) const {
    const int64_t width = at_.width;
    const float* factors = launch.output() + at_.factors_offset();
    const float* inverses = inverses_.in(launch, panel);
    double* sums = squares_.in(launch, panel);
    float* const sizes = launch.output() + panel * at_.panel_stride();
    float* header = sizes;
    int64_t k = 0;
    for (const int64_t end : at_.block_ends) {
      float* out = header + kBalancedHeaderRows * width;
      std::fill_n(sums, width, 0.0);
      for (; k < end; ++k, out += width) {
        const float* row = row_of(launch, panel, k);
        const float inverse = inverse_of(factors[k]);
        for (int64_t c = 0; c < width; ++c) out[c] = row[c] * inverses[c] * inverse;
        if (k % 4 != 1) continue;
        for (int64_t c = 0; c < width; ++c) sums[c] += out[c - width] * out[c];
      }
      for (int64_t c = 0; c < width; ++c) {
        header[c] = sizes[c];
        header[width + c] = static_cast<float>(-sums[c]);
      }
      header = out;
    }
  }

  // Of normally distributed weights, one in eighty is this small. Rows and columns of zeros do not
  // count, since their factor of 0 keeps them exact.
  bool has_sparse_column(const Launch& launch, int64_t panel) const {
    constexpr float kSmall = 1.0F / 64;
    const int64_t width = at_.width;
    const float* factors = launch.output() + at_.factors_offset();
    int32_t* counts = small_counts_.in(launch, panel);
    std::fill_n(counts, width, 0);
    int64_t rows = 0;
    for_each_row(launch, panel, [&](int64_t k, const float* row) {
      if (factors[k] == 0) return;
      ++rows;
      for (int64_t c = 0; c < width; ++c) counts[c] += std::abs(row[c]) < kSmall ? 1 : 0;
    });
    for (int64_t c = 0; c < width; ++c) {
      if (counts[c] > rows / 4 && inverses_.in(launch, panel)[c] != 0) return true;
    }
    return false;
  }

  BalancedLayout at_;
  ScratchLayout scratch_;
  ScratchLayout::Array<double> squares_;
  ScratchLayout::Array<float> inverses_;
  ScratchLayout::Array<float> row_squares_;
  ScratchLayout::Array<int32_t> small_counts_;
};

struct BalanceOp final : Op {
  explicit BalanceOp(BalancedLayout value) : layout(std::move(value)) {}
  BalancedLayout layout;

  std::string_view kind() const override { return "balance"; }
  std::string attributes() const override {
    return fmt::to_string(fmt::join(layout.block_ends, " "));
  }

  ResultTypes infer(Inputs /*inputs*/) const override {
    return {DType::f32, {layout.flag_offset() + 1}};
  }

  static Kernel build(const BalanceOp& op, Operands& operands, const Target& /*target*/) {
    operands.require_row_major(0);
    const Balancer run(op.layout);
    return {run, row_major(1), run.scratch_bytes()};
  }
};

}  // namespace

int64_t BalancedLayout::panel_stride() const {
  return (depth() + kBalancedHeaderRows * std::ssize(block_ends)) * width;
}

OpPtr make_balance_op(BalancedLayout layout) {
  return std::make_shared<BalanceOp>(std::move(layout));
}

void add_balancing(Algorithms& table) { table.add<BalanceOp>({"pack", BalanceOp::build}); }

}  // namespace tenscope::detail::cpu
