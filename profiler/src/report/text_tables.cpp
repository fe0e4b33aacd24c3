// A result's breakdown, in tables.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "analysis/groups.hpp"
#include "analysis/settings.hpp"
#include "report/text_parts.hpp"
#include "saturating.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

using Holds = Column::Holds;

Column text(std::string heading, int dispensable = 0) {
  return {std::move(heading), Holds::text, dispensable};
}
Column number(std::string heading, int dispensable = 0) {
  return {std::move(heading), Holds::numbers, dispensable};
}

std::string share(double percent) { return fmt::format("{:.1f}%", percent); }
std::string bytes_cell(int64_t bytes) { return bytes > 0 ? format_bytes(bytes) : ""; }
std::string rate_cell(int64_t flops, double time_ms) {
  return flops > 0 && time_ms > 0 ? format_number(gflops_of(flops, time_ms)) : "";
}
/// The interquartile range, against the median.
std::string spread_cell(const Statistics& time_ms) {
  if (!time_ms.p25 || !time_ms.p50 || !time_ms.p75 || !(time_ms.max > time_ms.min)) return "";
  return fmt::format("{:.0f}%", percent_of(*time_ms.p75 - *time_ms.p25, *time_ms.p50));
}
std::string indented(std::string_view name, int depth) {
  return std::string(2 * static_cast<size_t>(std::clamp(depth, 0, 12)), ' ').append(name);
}

class Tables {
 public:
  Tables(Page& page, const Result& result, size_t most_rows)
      : page_(page), result_(result), most_rows_(most_rows) {}

  void ops() {
    Table table{{text("op"), text("ONNX op", 1), text("node", 7), text("kernel", 1),
                 text("output", 4), number(per_run("calls"), 6), number(per_run("ms")),
                 number("spread"), number("share"), number("GFLOP/s"), number("GB/s", 5),
                 number("of roof", 3), text("bound", 2)}};
    const auto time = [this](const OpStats& op) { return ms_per_run(op, result_); };
    auto shown = largest(result_.ops, time);
    const bool whole = shown.size() == result_.ops.size();
    if (!whole)
      std::ranges::stable_sort(shown, std::greater{}, [&](auto* op) { return time(*op); });
    for (const OpStats* op : shown) {
      table.rows.push_back({join({op->name, join(op->absorbed, "+")}, "+"),
                            op->node_op.value_or(""), op->node.value_or(""), op->kernel,
                            format_shape(op->output_shape), calls(op->calls),
                            format_number(time(*op)), spread_cell(op->time_ms), share(op->percent),
                            rate_cell(op->flops, ms_per_call(*op, result_)),
                            rate_cell(op->bytes, ms_per_call(*op, result_)),
                            op->roof_percent ? fmt::format("{:.0f}%", *op->roof_percent) : "",
                            op->bound.value_or("")});
    }
    print(table, result_.ops.size(), "op", result_.omitted.ops);
  }

  void kinds() {
    Table table{{text("kind"), number(per_run("calls")), number(per_run("ms")), number("share"),
                 number("mean", 1), number("max", 3), number("GFLOP/s"), number("GB/s"),
                 number("allocated", 2)}};
    for (const GroupStats* kind : largest(result_.kinds, &GroupStats::total_ms)) {
      table.rows.push_back({kind->name, calls(kind->calls), format_number(kind->total_ms),
                            share(kind->percent), format_time(kind->time_ms.mean),
                            format_time(kind->time_ms.max), rate_cell(kind->flops, kind->total_ms),
                            rate_cell(kind->bytes, kind->total_ms),
                            bytes_cell(kind->allocated_bytes)});
    }
    print(table, result_.kinds.size(), "kind");
  }

  /// A tree that is too long has its repeated blocks merged.
  void layers() {
    const auto layers = result_.layers.size() > most_rows_ && result_.omitted.ops == 0
                            ? layer_table(result_, Repeats::merged)
                            : result_.layers;
    Table table{{text("layer"), number(per_run("calls"), 2), number(per_run("ms")),
                 number("self ms"), number("share"), number("GFLOP/s"), number("allocated", 1)}};
    for (const GroupStats* layer : largest(layers, &GroupStats::total_ms)) {
      table.rows.push_back({indented(layer->name.substr(layer->name.rfind('.') + 1), layer->depth),
                            calls(layer->calls), format_number(layer->total_ms),
                            format_number(layer->self_ms), share(layer->percent),
                            rate_cell(layer->flops, layer->total_ms),
                            bytes_cell(layer->allocated_bytes)});
    }
    print(table, layers.size(), "layer", result_.omitted.ops > 0 ? result_.omitted.layers : 0);
  }

  void layer_errors() {
    Table table{{text("int8 layer"), number("error"), number("own error"), number("ms saved")}};
    for (const LayerError* layer : largest(result_.layer_errors, &LayerError::own_error)) {
      table.rows.push_back({layer->name, share(100 * layer->error), share(100 * layer->own_error),
                            fmt::format("{:.3f}", layer->saved_ms)});
    }
    print(table, result_.layer_errors.size(), "error");
  }

  void lines() {
    Table table{{text("line"), number(per_run("hits")), number(per_run("ms")), number("per hit"),
                 number("share"), number("allocated"), text("source")}};
    for (const LineStats* line : largest(result_.lines, &LineStats::total_ms)) {
      table.rows.push_back({short_place(line->file, line->line), calls(line->hits),
                            format_number(line->total_ms), format_time(line->per_hit_ms),
                            share(line->percent), bytes_cell(line->allocated_bytes),
                            line->source.value_or("")});
    }
    print(table, result_.lines.size(), "line");
  }

  void scopes() {
    Table table{{text("scope"), text("tag", 1), number("calls"), number("total"), number("self"),
                 number("of wall"), number("mean"), number("std", 5), number("min", 6),
                 number("max", 4), number("GFLOP/s", 3), number("allocated", 2)}};
    // A scope that is still open has no time yet, but its children need it above them.
    const auto time = [](const ScopeStats& s) { return s.calls > 0 ? s.total_ms : HUGE_VAL; };
    for (const ScopeStats* scope : largest(result_.scopes, time)) {
      const Statistics& each = scope->time_ms;
      table.rows.push_back({indented(scope->name, scope->depth), scope->tag,
                            format_count(scope->calls), format_time(scope->total_ms),
                            format_time(scope->self_ms), share(scope->percent),
                            format_time(each.mean), format_time(each.std), format_time(each.min),
                            format_time(each.max), rate_cell(scope->flops, scope->self_ms),
                            bytes_cell(scope->allocated_bytes)});
    }
    print(table, result_.scopes.size(), "scope");
  }

  void events() {
    Table table{{text("event"), number("count"), number("mean"), number("min"), number("max")}};
    const auto count = [](const EventStats& event) { return static_cast<double>(event.count); };
    for (const EventStats* event : largest(result_.events, count)) {
      const auto figure = [&](double Statistics::*member) {
        return event->value ? fmt::format("{:.6g}", *event->value.*member) : "";
      };
      table.rows.push_back({event->name, format_count(event->count), figure(&Statistics::mean),
                            figure(&Statistics::min), figure(&Statistics::max)});
    }
    print(table, result_.events.size(), "event");
  }

  void blocks(std::string heading, const std::vector<BlockGroup>& groups) {
    Table table{{text(std::move(heading)), text("use"), text("shape", 1), number("blocks"),
                 number("size"), text("made at", 2)}};
    const auto size = [](const BlockGroup& group) { return static_cast<double>(group.bytes); };
    for (const BlockGroup* group : largest(groups, size)) {
      table.rows.push_back({group->origin, group->use, format_shape(group->shape),
                            format_count(group->blocks), format_bytes(group->bytes),
                            short_place(group->file, group->line)});
    }
    print(table, groups.size(), "origin");
  }

 private:
  std::string per_run(const std::string& heading) const {
    return result_.traced && result_.traced->runs > 0 ? heading + "/run" : heading;
  }

  std::string calls(int64_t count) const {
    const int64_t runs = run_count(result_);
    if (count % runs == 0) return format_count(count / runs);
    return format_number(static_cast<double>(count) / static_cast<double>(runs));
  }

  /// As many as there are rows for, in the order they came.
  template <class Row, class Size>
  std::vector<const Row*> largest(const std::vector<Row>& rows, Size size) const {
    std::vector<const Row*> shown;
    shown.reserve(rows.size());
    for (const Row& row : rows) shown.push_back(&row);
    std::ranges::stable_sort(shown, std::greater{}, [&](const Row* row) {
      const double value = std::invoke(size, *row);
      return std::isnan(value) ? 0 : value;
    });
    shown.resize(std::min(shown.size(), most_rows_));
    std::ranges::sort(shown);
    return shown;
  }

  void print(const Table& table, size_t all_rows, std::string_view noun, int64_t omitted = 0) {
    if (table.rows.empty()) return;
    page_.gap();
    page_.table(table);
    const int64_t hidden =
        saturating_sum(static_cast<int64_t>(all_rows - table.rows.size()), omitted);
    if (hidden > 0) {
      page_.paragraph("  ",
                      fmt::format("and {}", counted(hidden, fmt::format("smaller {}", noun))));
    }
  }

  Page& page_;
  const Result& result_;
  size_t most_rows_;
};

}  // namespace

void print_breakdown(Page& page, const Result& result, const TextOptions& options) {
  const auto tables = [&](int usual_rows) {
    const int rows = options.rows.value_or(usual_rows);
    return Tables(page, result, rows > 0 ? static_cast<size_t>(rows) : SIZE_MAX);
  };
  if (options.by == Breakdown::op) tables(10).ops();
  if (options.by == Breakdown::kind) tables(40).kinds();
  if (options.by == Breakdown::layer) {
    tables(40).layers();
    tables(40).layer_errors();
  }
  if (options.by == Breakdown::line) tables(40).lines();
  tables(40).scopes();
  tables(40).events();
  if (!result.memory) return;
  if ((options.by == Breakdown::op || is_session(result)) && result.omitted.at_peak == 0) {
    tables(5).blocks("alive at the peak", peak_with_weights_merged(*result.memory));
  }
  tables(5).blocks("not freed", result.memory->leaks);
}

}  // namespace tenscope::detail
