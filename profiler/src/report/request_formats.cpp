// A request's profile as text and JSON, and a rolling profile for Prometheus.
#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "analysis/settings.hpp"
#include "report/json.hpp"
#include "report/page.hpp"
#include "report/unicode.hpp"
#include "tenscope/request.hpp"
#include "units.hpp"

namespace tenscope {
namespace {

using namespace detail;

void print_steps(Page& page, const std::string& noun, std::span<const RequestStep> all,
                 double latency_ms, int rows) {
  if (all.empty()) return;
  std::vector<RequestStep> steps(all.begin(), all.end());
  std::ranges::stable_sort(steps, std::greater{}, &RequestStep::total_ms);
  if (rows > 0) steps.resize(std::min<size_t>(rows, steps.size()));
  Table table{{{noun, Column::Holds::text}, {"calls"}, {"ms"}, {"share"}, {"GFLOP/s"}}};
  for (const RequestStep& step : steps) {
    table.rows.push_back(
        {std::string(step.name), format_count(step.calls), format_number(step.total_ms),
         fmt::format("{:.1f}%", percent_of(step.total_ms, latency_ms)),
         step.flops > 0 ? format_number(gflops_of(step.flops, step.total_ms)) : ""});
  }
  page.gap();
  page.table(table);
  if (const int64_t hidden = std::ssize(all) - std::ssize(steps); hidden > 0) {
    page.paragraph("  ", "and " + counted(hidden, "shorter " + noun));
  }
}

std::string steps_json(std::span<const RequestStep> steps) {
  std::vector<std::string> objects;
  for (const auto& [name, kind, layer, calls, total_ms, flops] : steps) {
    objects.push_back(
        fmt::format(R"({{"name":{},"kind":{},"layer":{},"calls":{},"total_ms":{},"flops":{}}})",
                    compact_json(std::string(name)), compact_json(std::string(kind)),
                    compact_json(std::string(layer)), calls, total_ms, flops));
  }
  return "[" + join(objects, ",") + "]";
}

void require_prometheus_name(std::string_view role, std::string_view name) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  const auto is_allowed = [&](char c) {
    return kLetters.find(c) != name.npos || (c >= '0' && c <= '9');
  };
  if (!name.empty() && kLetters.find(name[0]) != name.npos && std::ranges::all_of(name, is_allowed))
    return;
  throw InvalidInput(
      fmt::format("Prometheus allows letters, digits and _ in a {}, with no digit first, not {}",
                  role, in_quotes(name)));
}

std::string prometheus_label(std::string_view name, std::string_view value) {
  std::string label = fmt::format("{}=\"", name);
  for (const char c : encode_utf8(decode_utf8(value))) {
    if (c == '\\' || c == '"' || c == '\n') label += '\\';
    label += c == '\n' ? 'n' : c;
  }
  return label + '"';
}

class Exposition {
 public:
  explicit Exposition(const PrometheusOptions& options) : prefix_(options.prefix) {
    require_prometheus_name("prefix", prefix_);
    for (const auto& [name, value] : options.labels) {
      require_prometheus_name("label's name", name);
      if (name == "quantile" || name == "op" || name == "scope") {
        throw InvalidInput(fmt::format("the label {} is one of tenscope's own", in_quotes(name)));
      }
      shared_labels_ = join({shared_labels_, prometheus_label(name, value)}, ",");
    }
  }

  void start(std::string_view name, std::string_view help) {
    name_ = fmt::format("{}_{}", prefix_, name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} summary\n", name_, help);
  }

  void add_sample(std::string_view suffix, double value, const std::string& own_labels = "") {
    const std::string labels = join({shared_labels_, own_labels}, ",");
    text +=
        fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : "{" + labels + "}", value);
  }

  void add_quantiles(const Percentiles& values, double per_unit, const std::string& label = "") {
    for (const auto& [quantile, value] : {std::pair{"0.5", values.p50},
                                          {"0.9", values.p90},
                                          {"0.95", values.p95},
                                          {"0.99", values.p99}}) {
      add_sample("", value / per_unit, join({label, prometheus_label("quantile", quantile)}, ","));
    }
  }

  void add_steps(const std::string& noun, std::span<const StepPercentiles> steps) {
    if (steps.empty()) return;
    start(noun + "_duration_seconds",
          fmt::format("Time in each {} per request, over the window.", noun));
    for (const auto& [name, time_ms] : steps)
      add_quantiles(time_ms, 1000, prometheus_label(noun, name));
  }

  std::string text;

 private:
  std::string prefix_, shared_labels_, name_;
};

}  // namespace

std::string RequestProfile::to_text(int rows) const {
  TextPage page(false);
  page.paragraph(
      "", join({"request of " + format_time(latency_ms_), "peak " + format_bytes(peak_bytes_),
                gpu_peak_bytes_ > 0 ? format_bytes(gpu_peak_bytes_) + " on the GPU" : ""}));
  print_steps(page, "scope", scopes_, latency_ms_, rows);
  print_steps(page, "op", ops_, latency_ms_, rows);
  return page.text();
}

std::ostream& operator<<(std::ostream& stream, const RequestProfile& profile) {
  return stream << profile.to_text();
}

std::string RequestProfile::to_json() const {
  return fmt::format(
      R"({{"latency_ms":{},"peak_bytes":{},"gpu_peak_bytes":{},"scopes":{},"ops":{}}})",
      latency_ms_, peak_bytes_, gpu_peak_bytes_, steps_json(scopes_), steps_json(ops_));
}

std::string RollingProfile::to_prometheus(const PrometheusOptions& options) const {
  Exposition metrics(options);
  const RollingSummary all = summary().value_or(RollingSummary());
  metrics.start("request_duration_seconds", "Latency of requests. Quantiles are over the window.");
  if (all.requests > 0) metrics.add_quantiles(all.latency_ms, 1000);
  metrics.add_sample("_sum", all.total_latency_ms / 1000);
  metrics.add_sample("_count", static_cast<double>(all.requests));
  if (all.requests == 0) return metrics.text;
  metrics.start("request_peak_bytes", "Most host memory alive in a request, over the window.");
  metrics.add_quantiles(all.peak_bytes, 1);
  if (all.gpu_peak_bytes.max > 0) {
    metrics.start("request_gpu_peak_bytes", "Most GPU memory alive in a request, over the window.");
    metrics.add_quantiles(all.gpu_peak_bytes, 1);
  }
  metrics.add_steps("scope", all.scopes);
  metrics.add_steps("op", std::span(all.ops).first(
                              std::min<size_t>(std::max(options.most_ops, 0), all.ops.size())));
  return metrics.text;
}

}  // namespace tenscope
