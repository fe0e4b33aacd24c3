// CSV as in RFC 4180, but with plain line feeds. An absent figure is an empty cell.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <type_traits>

#include "analysis/groups.hpp"
#include "analysis/settings.hpp"
#include "report/ranking.hpp"
#include "report/unicode.hpp"
#include "tenscope/report.hpp"

namespace tenscope {
namespace {

std::string cell(const std::string& raw) {
  std::u32string codes = detail::decode_utf8(raw);
  std::ranges::replace_if(
      codes, [](char32_t c) { return c < 0x20 && c != U'\n' && c != U'\r' && c != U'\t'; }, U' ');
  std::string text = detail::encode_utf8(codes);
  // A spreadsheet would run these as a formula, quoted or not.
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first != std::string::npos && text.find_first_of("=+-@") == first) text.insert(0, 1, '\'');
  // Where the comma is the decimal mark, spreadsheets split at semicolons.
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

template <class Number>
  requires std::is_arithmetic_v<Number>
std::string cell(Number value) {
  return std::isfinite(static_cast<double>(value)) ? fmt::format("{}", value) : "";
}

template <class T>
std::string cell(const std::optional<T>& value) {
  return value ? cell(*value) : "";
}

/// A row, with the heading that each cell was given.
struct Row {
  std::string headings, cells;

  template <class T>
  void add(std::string_view heading, const T& value) {
    const std::string_view comma = headings.empty() ? "" : ",";
    headings.append(comma).append(heading);
    cells.append(comma).append(cell(value));
  }

  template <class Part, class T>
  void add(std::string_view heading, const std::optional<Part>& part, T Part::*member) {
    add(heading, part ? std::optional((*part).*member) : std::nullopt);
  }
};

std::string shapes_text(const std::vector<std::vector<int64_t>>& shapes) {
  std::vector<std::string> texts;
  texts.reserve(shapes.size());
  for (const auto& shape : shapes) texts.push_back(detail::format_shape(shape));
  return detail::join(texts, " ");
}

std::string all_inputs_text(const Result& result) {
  std::vector<std::vector<int64_t>> shapes;
  shapes.reserve(result.inputs.size());
  for (const TensorInfo& input : result.inputs) shapes.push_back(input.shape);
  return shapes_text(shapes);
}

Row configuration(const Result& result, const std::string& inputs) {
  Row row;
  row.add("model", result.model);
  row.add("device", result.device);
  row.add("inputs", inputs);
  row.add("batch_size", result.batch_size);
  row.add("threads", result.threads);
  row.add("concurrency", result.concurrency);
  row.add("precision", result.precision);
  row.add("kernels", result.kernels);
  row.add("mode", result.mode);
  row.add("source", result.source);
  return row;
}

Row result_row(const Report& report, const Result& result) {
  Row row = configuration(result, all_inputs_text(result));
  row.add("samples", result.latency_ms, &LatencyStats::samples);
  row.add("mean_ms", result.latency_ms, &LatencyStats::mean);
  row.add("std_ms", result.latency_ms, &LatencyStats::std);
  row.add("min_ms", result.latency_ms, &LatencyStats::min);
  row.add("p50_ms", result.latency_ms, &LatencyStats::p50);
  row.add("p90_ms", result.latency_ms, &LatencyStats::p90);
  row.add("p95_ms", result.latency_ms, &LatencyStats::p95);
  row.add("p99_ms", result.latency_ms, &LatencyStats::p99);
  row.add("max_ms", result.latency_ms, &LatencyStats::max);
  row.add("samples_per_second", result.samples_per_second);
  row.add("load_ms", result.load_ms);
  row.add("first_run_ms", result.first_run_ms);
  row.add("transfer_ms", result.transfer_ms);
  row.add("parameters", result.parameters);
  row.add("macs", result.macs);
  row.add("flops", result.flops);
  row.add("executed_flops", result.executed_flops);
  row.add("achieved_gflops", result.achieved_gflops);
  row.add("ceiling_gflops", result.ceilings, &Ceilings::gflops);
  row.add("ceiling_bytes_per_second", result.ceilings, &Ceilings::bytes_per_second);
  row.add("peak_bytes", result.memory_bytes, &MemoryBytes::peak);
  row.add("weights_bytes", result.memory_bytes, &MemoryBytes::weights);
  row.add("activations_bytes", result.memory_bytes, &MemoryBytes::activations);
  row.add("scratch_bytes", result.memory_bytes, &MemoryBytes::scratch);
  row.add("reserved_bytes", result.memory_bytes, &MemoryBytes::reserved);
  row.add("allocations_per_run", result.allocations_per_run);
  row.add("cpu_percent", result.utilization.cpu_percent);
  row.add("gpu_percent", result.utilization.gpu_percent);
  row.add("bottleneck", result.bottlenecks.empty() ? "" : result.bottlenecks[0].kind);
  row.add("warnings", detail::join(result.warnings, " "));

  Source origin;
  for (const Source& source : detail::sources_of(report)) {
    if (report.sources.empty() || source.name == result.source) origin = source;
  }
  row.add("label", origin.label);
  row.add("timestamp", origin.timestamp);
  row.add("commit", origin.build.commit);
  row.add("cpu", origin.machine.cpu);
  row.add("contention_percent", result.contention_percent);
  row.add("sizes", result.sizes.empty() ? "" : detail::input_phrase(result));
  row.add("scored_samples", result.accuracy, &Accuracy::samples);
  const Accuracy accuracy = result.accuracy.value_or(Accuracy{});
  row.add("top1_percent", accuracy.top1_percent);
  row.add("top5_percent", accuracy.top5_percent);
  row.add("agreement_percent", accuracy.agreement_percent);
  row.add("relative_error", accuracy.relative_error);
  row.add("cosine", accuracy.cosine);
  row.add("float_layers", detail::join(result.float_layers, " "));
  const auto of_load = [&](auto figure) {
    return result.load ? std::optional(std::invoke(figure, *result.load)) : std::nullopt;
  };
  row.add("rate", of_load(&Load::rate));
  row.add("achieved_rate", of_load(&Load::achieved_rate));
  row.add("overloaded", of_load([](const Load& load) { return int{load.overloaded}; }));
  row.add("load_p50_ms", of_load(&Load::latency_ms), &LatencyStats::p50);
  row.add("load_p99_ms", of_load(&Load::latency_ms), &LatencyStats::p99);
  row.add("queue_mean_ms", of_load(&Load::queue_ms), &LatencyStats::mean);
  row.add("service_mean_ms", of_load(&Load::service_ms), &LatencyStats::mean);
  row.add("max_rate", result.load, &Load::max_rate);
  return row;
}

Row op_row(Row row, const Result& result, const OpStats& op) {
  row.add("op", op.name);
  row.add("kind", op.kind);
  row.add("layer", op.layer);
  row.add("kernel", op.kernel);
  row.add("absorbed", detail::join(op.absorbed, " "));
  row.add("input_shapes", shapes_text(op.input_shapes));
  row.add("output_shape", detail::format_shape(op.output_shape));
  row.add("calls", op.calls);
  row.add("ms_per_run", detail::ms_per_run(op, result));
  row.add("percent", op.percent);
  row.add("mean_ms", op.time_ms.mean);
  row.add("std_ms", op.time_ms.std);
  row.add("min_ms", op.time_ms.min);
  row.add("max_ms", op.time_ms.max);
  row.add("flops", op.flops);
  row.add("executed_flops", op.executed_flops);
  row.add("bytes", op.bytes);
  row.add("live_bytes", op.live_bytes);
  row.add("bound", op.bound);
  row.add("roof_percent", op.roof_percent);
  row.add("file", op.file);
  row.add("line", op.line);
  row.add("op_precision", op.precision);
  row.add("p25_ms", op.time_ms.p25);
  row.add("p50_ms", op.time_ms.p50);
  row.add("p75_ms", op.time_ms.p75);
  row.add("node", op.node);
  row.add("node_op", op.node_op);
  row.add("rate", result.load, &Load::rate);
  return row;
}

}  // namespace

std::string to_csv(const Report& report) {
  std::string text = result_row(report, {}).headings + '\n';
  for (const Result& result : report.results) text += result_row(report, result).cells + '\n';
  return text;
}

std::string to_ops_csv(const Report& report) {
  std::string text = op_row(configuration({}, ""), {}, {}).headings + '\n';
  for (const Result& result : report.results) {
    constexpr size_t kMostListedInputs = 8;  // since every row repeats them
    const Row start = configuration(result, result.inputs.size() <= kMostListedInputs
                                                ? all_inputs_text(result)
                                                : detail::input_phrase(result));
    for (const OpStats& op : result.ops) text += op_row(start, result, op).cells + '\n';
  }
  return text;
}

}  // namespace tenscope
