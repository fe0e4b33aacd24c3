// Chrome's trace-event format: a process for each result, and a thread for each lane.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "analysis/settings.hpp"
#include "analysis/timelines.hpp"
#include "report/json.hpp"
#include "report/text_parts.hpp"
#include "report/trace_slices.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace detail {
namespace {

void append_integer(std::string& text, int64_t value) {
  std::array<char, 20> digits;
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

/// The format counts in microseconds, and viewers keep three decimals.
void append_microseconds(std::string& text, int64_t ns) {
  ns = std::max<int64_t>(ns, 0);
  append_integer(text, ns / 1000);
  const size_t point = text.size();
  append_integer(text, 1000 + ns % 1000);
  text[point] = '.';
}

std::string member(std::string_view name, const std::string& text) {
  return text.empty() ? "" : fmt::format("\"{}\":{}", name, compact_json(text));
}

std::string site_arguments(const Site& site) {
  std::vector<std::string> inputs;
  inputs.reserve(site.input_shapes.size());
  for (const auto& shape : site.input_shapes) inputs.push_back(format_shape(shape));
  return join({member("kind", site.kind), member("kernel", site.kernel), member("node", site.node),
               member("node_op", site.node_op), member("absorbed", join(site.absorbed)),
               member("inputs", join(inputs)), member("output", format_shape(site.output_shape)),
               site.type == SiteType::op ? fmt::format("\"flops\":{}", site.flops) : "",
               member("line", short_place(site.file, site.line))},
              ",");
}

/// What all events of a site start with, up to their last arguments.
std::string site_head(const Site& site) {
  const char* category = site.type == SiteType::op    ? "op"
                         : site.type == SiteType::run ? "run"
                                                      : "scope";
  const std::string phase = site.type == SiteType::instant
                                ? R"("cat":"event","ph":"i","s":"t")"
                                : fmt::format(R"("cat":"{}","ph":"X")", category);
  return fmt::format(R"({{"name":{},{},"args":{{{})", compact_json(site.name), phase,
                     site_arguments(site));
}

std::string lane_name(const Lane& lane) {
  const std::string name =
      fmt::format("{} {}", lane.track.gpu ? "GPU stream" : "thread", lane.track.number);
  return lane.overflow == 0 ? name : fmt::format("{}, overlap {}", name, lane.overflow);
}

class TraceWriter {
 public:
  void add(const Result& result) {
    const Trace& trace = *result.trace;
    // Viewers take thread numbers to be unique over all processes, as Linux's are.
    process_ = next_id_++;
    const std::string dropped =
        trace.dropped_events > 0 ? counted(trace.dropped_events, "later event") + " dropped" : "";
    metadata("process", process_, join({describe(result), dropped}));
    slices(trace);
    memory(trace);
    samples(trace.samples);
    for (const TraceEvent& event : trace.events) {
      const Site& site = trace.sites[event.site];
      if (site.type == SiteType::counter) {
        counter(site.name, "value", event.start_ns, std::optional(event.value));
      }
    }
  }

  std::string finish(const Report& report) {
    if (text_.ends_with(",\n")) text_.erase(text_.size() - 2, 1);
    text_ += fmt::format("],\"displayTimeUnit\":\"ms\",\"otherData\":{{{}}}}}\n",
                         join({member("tenscope_version", report.tenscope_version),
                               member("timestamp", report.timestamp), member("label", report.label),
                               member("command", report.command)},
                              ","));
    return std::move(text_);
  }

 private:
  void metadata(std::string_view of, int id, const std::string& name) {
    text_ += fmt::format(R"({{"name":"{0}_name","ph":"M","pid":{1},"tid":{2},)"
                         R"("args":{{"name":{3}}}}},)"
                         "\n"
                         R"({{"name":"{0}_sort_index","ph":"M","pid":{1},"tid":{2},)"
                         R"("args":{{"sort_index":{2}}}}},)"
                         "\n",
                         of, process_, id, compact_json(name));
  }

  /// All that repeats is formatted once, so a slice costs a few copies and numbers.
  void slices(const Trace& trace) {
    const SlicedTrace sliced = slice(trace);
    std::vector<std::string> sites;
    std::vector<std::string> layers;
    std::vector<std::string> lanes;
    sites.reserve(trace.sites.size());
    layers.reserve(sliced.layers.size());
    for (const Site& site : trace.sites) sites.push_back(site_head(site));
    for (const std::string& layer : sliced.layers) {
      layers.push_back(
          fmt::format(R"({{"name":{},"cat":"layer","ph":"X","args":{{)", compact_json(layer)));
    }
    for (const Lane& lane : sliced.lanes) {
      metadata("thread", next_id_, lane_name(lane));
      lanes.push_back(fmt::format(R"(}},"pid":{},"tid":{},"ts":)", process_, next_id_++));
    }
    const auto head = [&](const Slice& slice) -> const std::string& {
      return slice.event != nullptr ? sites[slice.event->site] : layers[slice.layer];
    };
    size_t room = text_.size() + 512 * (trace.samples.size() + 4096);
    for (const Slice& slice : sliced.slices) room += head(slice).size() + 128;
    text_.reserve(room);
    for (const Slice& slice : sliced.slices) {
      text_ += head(slice);
      if (slice.event != nullptr) {
        work("\"executed_flops\":", slice.event->executed_flops);
        work("\"bytes\":", slice.event->bytes);
      }
      text_ += lanes[slice.lane];
      append_microseconds(text_, slice.start_ns);
      if (slice.event == nullptr || trace.sites[slice.event->site].type != SiteType::instant) {
        text_ += ",\"dur\":";
        // What began before a reset of the session is drawn from the reset on.
        append_microseconds(text_, slice.end_ns - std::max<int64_t>(slice.start_ns, 0));
      }
      text_ += "},\n";
    }
  }

  void work(std::string_view key, int64_t amount) {
    if (amount == 0) return;
    if (text_.back() != '{') text_ += ',';
    text_ += key;
    append_integer(text_, amount);
  }

  template <class Number>
  void counter(const std::string& name, std::string_view unit, int64_t time_ns,
               std::optional<Number> value) {
    if (!value || !std::isfinite(static_cast<double>(*value))) return;
    text_ += fmt::format(R"({{"name":{0},"ph":"C","args":{{"{1}":{2}}},"pid":{3},"tid":{3},"ts":)",
                         compact_json(name), unit, *value, process_);
    append_microseconds(text_, time_ns);
    text_ += "},\n";
  }

  void memory(const Trace& trace) {
    for (const MemorySeries& series : trace.memory) {
      const std::string device = series.device < 0 ? "host" : fmt::format("GPU {}", series.device);
      for (const MemoryPoint& point : series.points) {
        counter(device + " live", "bytes", point.time_ns, std::optional(point.most_live_bytes));
        counter(device + " reserved", "bytes", point.time_ns, std::optional(point.reserved_bytes));
      }
    }
  }

  void samples(const std::vector<Sample>& samples) {
    for (size_t i = 0; i < samples.size(); ++i) {
      const Sample& sample = samples[i];
      if (i + 1 < samples.size()) {
        counter("CPU", "percent", sample.time_ns, cpu_percent_between(sample, samples[i + 1]));
      }
      counter("resident", "bytes", sample.time_ns, sample.resident_bytes);
      counter("GPU", "percent", sample.time_ns, sample.gpu_percent);
      counter("GPU in use", "bytes", sample.time_ns, sample.gpu_memory_bytes);
    }
  }

  std::string text_ = "{\"traceEvents\":[\n";
  int process_ = 0;
  int next_id_ = 1;
};

}  // namespace
}  // namespace detail

std::string to_trace(const Report& report) {
  const auto has_events = [](const Result& result) { return result.trace != nullptr; };
  if (!report.results.empty() && std::ranges::none_of(report.results, has_events)) {
    throw InvalidInput("a saved report holds no events: write the trace in the run that measures");
  }
  detail::TraceWriter writer;
  for (const Result& result : report.results) {
    if (has_events(result)) writer.add(result);
  }
  return writer.finish(report);
}

}  // namespace tenscope
