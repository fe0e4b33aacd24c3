// The table with a row for each result.
#include <fmt/core.h>

#include <algorithm>

#include "analysis/candidates.hpp"
#include "analysis/settings.hpp"
#include "report/ranking.hpp"
#include "report/text_parts.hpp"
#include "report/verdict_words.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

std::string summary_cell(std::optional<double> value) { return value ? format_number(*value) : ""; }

/// Fills a table a column at a time.
class Summary {
 public:
  explicit Summary(std::span<const Result> results)
      : table{.rows = std::vector<std::vector<std::string>>(results.size())}, results_(results) {}

  template <class Cell>
  void add(Column column, Cell cell) {
    table.columns.push_back(std::move(column));
    for (size_t i = 0; i < results_.size(); ++i) table.rows[i].push_back(cell(results_[i]));
  }

  /// `dispensable` is as in `Column`.
  template <class Cell>
  void add_number(std::string heading, int dispensable, Cell cell) {
    add({std::move(heading), Column::Holds::numbers, dispensable}, cell);
  }

  Table table;

 private:
  std::span<const Result> results_;
};

auto latency_cell(double LatencyStats::*figure) {
  return [figure](const Result& result) {
    return result.latency_ms ? format_number(*result.latency_ms.*figure) : "";
  };
}

void add_back_to_back(Summary& summary, std::span<const Result> results) {
  summary.add_number("p50 ms", 0, latency_cell(&LatencyStats::p50));
  summary.add_number("mean ms", 4, latency_cell(&LatencyStats::mean));
  summary.add_number("std ms", 6, latency_cell(&LatencyStats::std));
  summary.add_number("p99 ms", 3, latency_cell(&LatencyStats::p99));
  summary.add_number("runs", 5, [](const Result& it) {
    return it.latency_ms ? std::to_string(it.latency_ms->samples) : "";
  });
  summary.add_number(sample_unit(results), 0,
                     [](const Result& it) { return summary_cell(it.samples_per_second); });
  summary.add_number("GFLOP/s", 2,
                     [](const Result& it) { return summary_cell(it.achieved_gflops); });
}

/// What an overloaded queue reaches says only how long the run was, so it is not shown.
void add_load(Summary& summary, const Budget& budget) {
  const auto steady = [](auto figure) {
    return [figure](const Result& it) {
      return it.load && !it.load->overloaded ? summary_cell(figure(it)) : "";
    };
  };
  summary.add_number("served/s", 4, [](const Result& it) {
    return it.load ? format_number(it.load->achieved_rate) : "";
  });
  summary.add_number("run ms", 2, [](const Result& it) {
    return it.load ? format_number(it.load->service_ms.mean)
                   : latency_cell(&LatencyStats::mean)(it);
  });
  summary.add_number("wait ms", 5, steady([](const Result& it) { return it.load->queue_ms.mean; }));
  summary.add_number(fmt::format("p{} ms", budget.percentile), 0,
                     steady([&](const Result& it) { return budgeted_latency_ms(it, budget); }));
  summary.add_number("max rate", 1, [&](const Result& it) {
    const std::optional<MaxRate> most = max_rate_within(it, budget);
    return most ? (most->confirmed ? "" : "~") + format_number(most->rate) : "";
  });
}

void add_scores(Summary& summary, bool has_verdict) {
  const auto score = [](std::optional<double> Accuracy::*figure) {
    return [figure](const Result& it) {
      const auto percent = it.accuracy.value_or(Accuracy{}).*figure;
      return percent ? fmt::format("{:.1f}%", *percent) : "";
    };
  };
  summary.add_number("top-1", 0, score(&Accuracy::top1_percent));
  summary.add_number("top-5", has_verdict ? 7 : 2, score(&Accuracy::top5_percent));
  summary.add_number("agreement", has_verdict ? 6 : 0, score(&Accuracy::agreement_percent));
  // Without labels the model may be no classifier, and then only its cosine means anything.
  summary.add_number("cosine", 0, [](const Result& it) {
    const Accuracy accuracy = it.accuracy.value_or(Accuracy{});
    return accuracy.cosine && !accuracy.top1_percent ? fmt::format("{:.4f}", *accuracy.cosine) : "";
  });
}

}  // namespace

// A setting that all results share is said once, above the table.
void print_summary(Page& page, const Report& report, const std::vector<std::string>& standings) {
  const std::vector<Result>& results = report.results;
  if (std::ranges::all_of(results, is_session)) return;
  Summary summary(results);
  std::vector<std::string> shared;
  for (const Setting& setting : settings()) {
    if (setting.heading != "model" && setting.heading != "batch" && !varies(setting, results)) {
      shared.push_back(setting.phrase(results.front()));
    } else {
      summary.add({std::string(setting.heading),
                   setting.is_number ? Column::Holds::numbers : Column::Holds::text},
                  setting.value);
    }
  }
  if (any_under_load(results)) {
    add_load(summary, shown_budget(report));
  } else {
    add_back_to_back(summary, results);
  }
  // A memory budget counts what the allocator holds, which is more than the peak.
  const bool is_limited = shown_budget(report).memory_bytes.has_value();
  summary.add_number(is_limited ? "reserved MiB" : "peak MiB", 1, [&](const Result& it) {
    if (!it.memory_bytes) return std::string();
    const int64_t bytes = is_limited ? budgeted_bytes(it).value_or(0) : it.memory_bytes->peak;
    return format_number(static_cast<double>(bytes) / (1 << 20));
  });
  const bool has_verdict = !standings.empty() && results.size() > 1;
  add_scores(summary, has_verdict && std::ranges::any_of(results, [](const Result& it) {
                        return it.accuracy && it.accuracy->top1_percent;
                      }));
  summary.add_number("other work", 0, [](const Result& it) {
    return is_contended(it) ? fmt::format("{:.0f}%", *worst_contention(it)) : "";
  });
  if (!report.sources.empty()) add_ranks(summary.table, results, has_verdict ? 1 : 0);
  if (has_verdict) {
    summary.add({"verdict", Column::Holds::text},
                [&](const Result& it) { return standings[&it - results.data()]; });
  }
  if (const auto scored =
          std::ranges::find_if(results, [](const Result& it) { return it.accuracy.has_value(); });
      scored != results.end() && report.sources.empty()) {
    shared.push_back("scored on " + counted(scored->accuracy->samples, "sample"));
  }
  page.paragraph("", join(shared));
  page.gap();
  page.table(summary.table, 0);
}

}  // namespace tenscope::detail
