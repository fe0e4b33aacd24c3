// A result's figures and analysis, in sentences.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/settings.hpp"
#include "report/text_parts.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

/// `pattern` around the formatted value, or empty if that is absent.
template <class Value, class Format>
std::string phrase(std::string_view pattern, const std::optional<Value>& value, Format format) {
  return value ? fmt::format(fmt::runtime(pattern), format(*value)) : "";
}

std::string bytes_text(double bytes) { return format_bytes(bytes); }

std::string model_text(const Result& result) {
  const auto giga = [](int64_t count) { return format_number(static_cast<double>(count) / 1e9); };
  const std::string per = is_session(result) ? "" : " per batch";
  return join({phrase("{} parameters", result.parameters, format_count),
               result.flops > 0
                   ? fmt::format("{} GFLOP ({} GMAC){}", giga(result.flops), giga(result.macs), per)
                   : "",
               result.weights_source.empty() ? "" : "weights: " + result.weights_source});
}

std::string latency_text(const Result& result) {
  if (!result.latency_ms) return "";
  const LatencyStats& latency = *result.latency_ms;
  std::string median = "p50 " + format_time(latency.p50);
  if (latency.p50_low && latency.p50_high) {
    median += fmt::format(" (95% interval {} to {})", format_time(*latency.p50_low),
                          format_time(*latency.p50_high));
  }
  return join({median, "p99 " + format_time(latency.p99), "min " + format_time(latency.min),
               "max " + format_time(latency.max)});
}

std::string load_text(const Result& result) {
  if (!result.load) return "";
  const Load& load = *result.load;
  const std::string served =
      fmt::format("{} of {:.6g} requests/s served, in a mean batch of {} and a mean run of {}",
                  format_number(load.achieved_rate), load.rate, format_number(load.mean_batch_size),
                  format_time(load.service_ms.mean));
  if (load.overloaded) return "overloaded: " + served;
  return join({served, "mean wait " + format_time(load.queue_ms.mean),
               "p50 " + format_time(load.latency_ms.p50),
               "p99 " + format_time(load.latency_ms.p99)});
}

std::string max_rate_text(const Result& result) {
  if (!result.load || !result.load->budget_ms) return "";
  const Load& load = *result.load;
  return fmt::format(
      "for {} ms at p{}: {}", *load.budget_ms, load.percentile,
      join({phrase("{} requests/s", load.max_rate, format_number),
            phrase("{} predicted", load.predicted_max_rate, format_number), load.max_rate_note},
           "; "));
}

std::string other_times_text(const Result& result) {
  return join({phrase("load {}", result.load_ms, format_time),
               phrase("tuning {}", result.tuning_ms, format_time),
               phrase("first run {}", result.first_run_ms, format_time),
               phrase("host copies {}", result.transfer_ms, format_time),
               phrase("enqueue {}", result.enqueue_ms, format_time)});
}

std::string accuracy_text(const Result& result) {
  if (!result.accuracy) return "";
  const Accuracy& accuracy = *result.accuracy;
  const std::identity same;
  std::vector<std::string> parts = {counted(accuracy.samples, "sample"),
                                    phrase("top-1 {:.1f}%", accuracy.top1_percent, same),
                                    phrase("top-5 {:.1f}%", accuracy.top5_percent, same)};
  if (result.precision == "fp32") return join(parts);
  const std::string against =
      join({phrase("top-1 {:+.1f} points", accuracy.fp32_top1_percent,
                   [&](double exact) { return accuracy.top1_percent.value_or(NAN) - exact; }),
            phrase("agreement {:.1f}%", accuracy.agreement_percent, same),
            phrase("cosine {:.4f}", accuracy.cosine, same),
            phrase("error {:.1e}", accuracy.relative_error, same)});
  return join(parts) +
         (against.empty() ? "; no fp32 result to compare with" : "; against fp32: " + against);
}

std::string peak_text(const Result& result) {
  if (!result.memory_bytes ||
      (result.memory_bytes->reserved == 0 && result.memory_bytes->peak == 0)) {
    return "";
  }
  const MemoryBytes& memory = *result.memory_bytes;
  const auto part = [](const char* name, int64_t bytes) {
    return bytes > 0 ? fmt::format("{} {}", name, format_bytes(bytes)) : "";
  };
  const std::string split =
      join({part("weights", memory.weights), part("activations", memory.activations),
            part("scratch", memory.scratch), part("application", memory.application)},
           " + ");
  return join({"peak " + format_bytes(memory.peak), split}, " = ");
}

std::string memory_text(const Result& result) {
  if (peak_text(result).empty()) return "";
  std::vector<std::string> parts = {"reserved " + format_bytes(result.memory_bytes->reserved)};
  if (const auto& memory = result.memory) {
    if (is_session(result)) {
      parts.push_back("now " + format_bytes(memory->current_bytes));
      parts.push_back(phrase("average {}", memory->average_bytes, bytes_text));
      parts.push_back(phrase("mean peak of a run {}", memory->mean_run_peak_bytes, bytes_text));
    }
    parts.push_back(phrase("{}% unused at the peak", memory->fragmentation_percent,
                           [](double percent) { return fmt::format("{:.1f}", percent); }));
    parts.push_back(phrase("{}% cache hits", memory->cache_hit_percent, format_number));
  }
  parts.push_back(phrase("{} allocations per run", result.allocations_per_run,
                         [](double count) { return fmt::format("{:.6g}", count); }));
  return join(parts);
}

std::string traced_text(const Result& result) {
  if (!result.traced) return "";
  const Traced& traced = *result.traced;
  const std::string wall = format_time(traced.wall_ms);
  return join({traced.runs > 0 ? counted(traced.runs, "run") + " of " + wall : wall,
               result.ops.empty()
                   ? ""
                   : fmt::format("{:.1f}% in ops", percent_of(traced.ops_ms, traced.wall_ms)),
               phrase("{:+.1f}% against untraced", traced.overhead_percent, std::identity{})});
}

std::string device_text(const Result& result) {
  std::string ceilings;
  if (result.ceilings) {
    ceilings =
        fmt::format("ceilings {} GFLOP/s and {} GB/s", format_number(result.ceilings->gflops),
                    format_number(result.ceilings->bytes_per_second / 1e9));
  }
  return join(
      {ceilings,
       phrase("CPU {:.0f}% (100% is one core)", result.utilization.cpu_percent, std::identity{}),
       phrase("other work {:.0f}%", latency_contention(result), std::identity{}),
       phrase("GPU {:.0f}%", result.utilization.gpu_percent, std::identity{})});
}

std::string bottleneck_text(const Bottleneck& bottleneck) {
  if (bottleneck.kind == "none") return "none. " + bottleneck.evidence;
  return fmt::format("{} ({}, {:.0f}% of the time, {}). {}", bottleneck_name(bottleneck),
                     bottleneck.severity, bottleneck.percent, bottleneck.when, bottleneck.evidence);
}

std::string suggestion_text(const Suggestion& suggestion) {
  const std::string time = phrase("{} less per sample", suggestion.gain_ms, format_time) +
                           phrase(" ({:.0f}%)", suggestion.gain_percent, std::identity{});
  const std::string gain =
      join({suggestion.gain_ms ? time : "",
            phrase("{} less memory", std::optional<double>(suggestion.gain_bytes), bytes_text)},
           " and ");
  return fmt::format("{}: {}, {} ({} priority, {} effort). {}", suggestion.action, gain,
                     suggestion.basis, suggestion.priority, suggestion.effort, suggestion.evidence);
}

}  // namespace

std::string bottleneck_name(const Bottleneck& bottleneck) {
  if (bottleneck.kind == "below_roofs") return "neither compute nor memory";
  std::string kind = bottleneck.kind == "io" ? "I/O" : bottleneck.kind;
  std::ranges::replace(kind, '_', ' ');
  return kind;
}

std::string sample_unit(std::span<const Result> results) {
  const bool images = std::ranges::all_of(results, [](const Result& result) {
    return result.inputs.size() == 1 && result.inputs[0].shape.size() == 4;
  });
  return images ? "images/s" : "samples/s";
}

std::string short_place(const std::string& file, int line) {
  return file.empty() ? "" : fmt::format("{}:{}", file.substr(file.rfind('/') + 1), line);
}

void print_figures(Page& page, const Result& result) {
  page.labelled(is_session(result) ? "Work" : "Model", model_text(result));
  page.labelled(result.load ? "No queue" : "Latency", latency_text(result));
  page.labelled("Under load", load_text(result));
  page.labelled("Max rate", max_rate_text(result));
  page.labelled("Other times", other_times_text(result));
  page.labelled("Accuracy", accuracy_text(result));
  if (!result.accuracy) {
    page.labelled("Error", phrase("{:.1e} against fp32, as a relative norm", result.relative_error,
                                  std::identity{}));
  }
  page.labelled("Memory", peak_text(result));
  page.labelled("", memory_text(result));
  page.labelled("Traced", traced_text(result));
  page.labelled("Device", device_text(result));
}

void print_analysis(Page& page, const Result& result) {
  page.gap();
  for (const Bottleneck& bottleneck : result.bottlenecks) {
    page.labelled("Bottleneck", bottleneck_text(bottleneck));
  }
  for (const Finding& finding : result.findings) page.labelled("Finding", finding.message);
  for (const Suggestion& suggestion : result.suggestions) {
    page.labelled("Suggestion", suggestion_text(suggestion));
  }
}

void print_predictions(Page& page, const Result& result) {
  for (size_t image = 0; image < result.predictions.size(); ++image) {
    Table table{{{"probability"}, {"class"}, {"label", Column::Holds::text}}};
    for (const Prediction& prediction : result.predictions[image]) {
      table.rows.push_back({fmt::format("{:.2f}%", 100 * prediction.probability),
                            std::to_string(prediction.index), prediction.label.value_or("")});
    }
    page.gap();
    page.paragraph("  ", image < result.images.size() ? result.images[image]
                                                      : fmt::format("Image {}", image + 1));
    page.table(table, 4);
  }
}

}  // namespace tenscope::detail
