// A saved report, through everything that reads one.
#include "target.hpp"
#include "tenscope/analysis.hpp"
#include "tenscope/compare.hpp"

namespace tenscope::testing {
namespace {

void write_every_format(const Report& report) {
  for (const Breakdown by : {Breakdown::op, Breakdown::layer, Breakdown::kind, Breakdown::line}) {
    to_text(report, {.by = by, .color = by == Breakdown::op});
  }
  to_markdown(report);
  to_csv(report);
  to_ops_csv(report);
  accepts([&] { to_trace(report); });
}

void compare_runs(const std::vector<Report>& old_runs, const std::vector<Report>& new_runs) {
  accepts([&] {
    const Comparison comparison = compare(old_runs, new_runs, {5, 5});
    to_text(comparison);
    to_markdown(comparison);
  });
}

}  // namespace

void fuzz(std::string_view input) {
  static const Report other = Report::load(fixture("../fuzz/seeds/report/sweep.json"));
  Report report;
  if (!accepts([&] { report = report_from_json(input); })) return;
  write_every_format(report);
  // The JSON library takes most of the time, and its work depends little on the values.
  if (input.size() % 8 == 0) {
    const std::string saved = to_json(report);
    require(to_json(report_from_json(saved)) == saved, "saving a report again changes it");
    to_html(report);
  }
  compare_runs({other}, {report});
  compare_runs({report, other}, {report, report});
  accepts([&] { to_markdown(rank({{"a", report}, {"b", other}})); });
  accepts([&] {
    report.recommendation = recommend(report, {.latency_ms = 5, .memory_bytes = 1 << 30});
  });
  analyze(report);
  to_text(report);
}

}  // namespace tenscope::testing
