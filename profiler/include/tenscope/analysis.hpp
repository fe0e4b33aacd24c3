// Why the time and memory go where they do, and what to change. These read only the report, so
// they work on a saved one too.
#pragma once

#include <cstdint>

#include "tenscope/report.hpp"

namespace tenscope {

/// Where findings start. An op or allocation site must also take over 1.5 times an equal share,
/// since among a few of them one has to be large.
struct Thresholds {
  double op_percent = 20;          ///< of the time, in one op or scope
  int64_t calls = 10'000;          ///< per run, of one kind of op or one scope
  double matrix_gflops = 1;        ///< for a matrix op that takes 1% of the time or more
  double allocation_percent = 30;  ///< of the peak, from one site; weights aside
  double leak_percent = 5;         ///< of the peak
};

/// Places each op under the roof of its result's `ceilings`, replaces the bottlenecks, findings
/// and suggestions, and adds the warnings of the self-checks. Nothing is drawn from timings that
/// other work disturbed. A result that lost ops when it was saved keeps the analysis it has.
void analyze(Report& report, const Thresholds& thresholds = {});

/// The most accurate configuration within the budget, or without labels the fastest; and for each
/// model, the one with the most throughput. One that is proven to keep to the budget wins over a
/// faster one that is not. Throws `InvalidInput` for a budget that makes no sense.
Recommendation recommend(const Report& report, const Budget& budget);

/// Sets the report's recommendation, and replaces its suggestions with those within the budget.
void apply_budget(Report& report, const Budget& budget);

}  // namespace tenscope
