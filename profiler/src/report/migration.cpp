#include "report/migration.hpp"

#include <algorithm>
#include <array>

#include "analysis/candidates.hpp"
#include "saturating.hpp"

namespace tenscope::detail {
namespace {

bool is_3x3_of_stride_1(const OpStats& op) {
  if (op.kind != "conv2d" || op.input_shapes.size() < 2) return false;
  const auto& image = op.input_shapes[0];
  const auto& filter = op.input_shapes[1];
  return image.size() == 4 && filter.size() == 4 && op.output_shape.size() == 4 &&
         filter[1] == image[1] && filter[2] == 3 && filter[3] == 3 &&
         saturating_sum(op.output_shape[3], 2) >= image[3];
}

// Releases whose ops have no `precision` had no `fusable` or `tuned_flops` either. These are the
// rules that they used in their place.
void add_back_end_facts(Result& result) {
  constexpr std::array<std::string_view, 4> kFusable = {"batch_norm", "add", "relu", "gelu"};
  const auto has_facts = [](const OpStats& op) {
    return op.precision || op.fusable || op.tuned_flops;
  };
  if (std::ranges::any_of(result.ops, has_facts)) return;
  for (OpStats& op : result.ops) {
    op.fusable = std::ranges::count(kFusable, op.kind) > 0;
    if (result.kernels == "blas" && op.flops > 0) {
      op.tuned_flops = op.executed_flops / (is_3x3_of_stride_1(op) ? 2 : 1);
    }
  }
}

}  // namespace

void migrate(Report& report) {
  std::ranges::for_each(report.results, add_back_end_facts);
  // A recommendation of release 0.1 has no verdict, and its absent `best` would say that none fits.
  if (auto& saved = report.recommendation; saved && saved->criterion.empty() &&
                                           saved->budget.percentile > 0 &&
                                           saved->budget.percentile < 100) {
    add_verdict(*saved, report);
  }
}

}  // namespace tenscope::detail
