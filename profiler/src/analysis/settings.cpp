#include "analysis/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "report/page.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

constexpr size_t kMostInputParts = 4;

template <auto member>
std::string text_of(const Result& result) {
  return result.*member;
}

template <auto member>
std::string number_of(const Result& result) {
  return is_session(result) ? "" : std::to_string(result.*member);
}

/// The free sizes, or else the shapes, with each that many inputs share given once.
std::vector<std::string> input_parts(const Result& result) {
  std::vector<std::string> parts;
  parts.reserve(result.sizes.size());
  for (const auto& [name, size] : result.sizes) parts.push_back(name + "=" + std::to_string(size));
  if (!parts.empty()) return parts;
  const std::vector<std::string> shapes = sample_shapes(result);
  if (shapes.size() <= kMostInputParts) return {join(shapes, "+")};
  std::map<std::string_view, int64_t> counts;
  for (const std::string& shape : shapes) ++counts[shape];
  for (const std::string& shape : shapes) {
    const int64_t count = std::exchange(counts[shape], 0);
    if (count > 0 && !shape.empty()) {
      parts.push_back(count > 1 ? format_count(count) + " of " + shape : shape);
    }
  }
  return parts;
}

std::string input_size(const Result& result) { return join(input_parts(result)); }

std::string batch_phrase(const Result& result) {
  return is_session(result) ? "" : "batch " + std::to_string(result.batch_size);
}

std::string threads_phrase(const Result& result) {
  return is_session(result) ? "" : counted(result.threads, "thread");
}

std::string callers_phrase(const Result& result) {
  return result.concurrency == 1 ? "" : counted(result.concurrency, "caller");
}

std::string rate_text(const Result& result) {
  return result.load ? fmt::format("{:.6g}", result.load->rate) : "";
}

std::string rate_phrase(const Result& result) {
  return result.load ? rate_text(result) + " requests/s" : "";
}

constexpr std::array kAllSettings = {
    Setting{"model", false, text_of<&Result::model>, text_of<&Result::model>},
    Setting{"device", false, text_of<&Result::device>, text_of<&Result::device>},
    Setting{"input", false, input_size, input_phrase},
    Setting{"batch", true, number_of<&Result::batch_size>, batch_phrase},
    Setting{"threads", true, number_of<&Result::threads>, threads_phrase},
    Setting{"callers", true, number_of<&Result::concurrency>, callers_phrase},
    Setting{"precision", false, text_of<&Result::precision>, text_of<&Result::precision>},
    Setting{"kernels", false, text_of<&Result::kernels>, text_of<&Result::kernels>},
    Setting{"mode", false, text_of<&Result::mode>, text_of<&Result::mode>},
    Setting{"rate", true, rate_text, rate_phrase},
    Setting{"source", false, text_of<&Result::source>, text_of<&Result::source>},
};

}  // namespace

std::vector<std::string> sample_shapes(const Result& result) {
  std::vector<std::string> shapes;
  for (const TensorInfo& input : result.inputs) {
    const bool batched = !input.shape.empty() && input.shape[0] == result.batch_size;
    shapes.push_back(format_shape(std::span(input.shape).subspan(batched ? 1 : 0)));
  }
  return shapes;
}

std::string input_phrase(const Result& result) {
  std::vector<std::string> parts = input_parts(result);
  if (parts.size() > kMostInputParts) {
    parts[kMostInputParts] =
        "and " + format_count(std::ssize(parts) - int64_t{kMostInputParts}) + " more";
    parts.resize(kMostInputParts + 1);
  }
  return join(parts);
}

std::span<const Setting> settings() { return kAllSettings; }

bool varies(const Setting& setting, std::span<const Result> results) {
  if (results.empty()) return false;
  const std::string first = setting.value(results.front());
  return std::ranges::any_of(results,
                             [&](const Result& result) { return setting.value(result) != first; });
}

bool any_under_load(std::span<const Result> results) {
  return std::ranges::any_of(results, [](const Result& it) { return it.load.has_value(); });
}

std::string describe(const Result& result) {
  std::vector<std::string> phrases;
  for (const Setting& setting : kAllSettings) {
    if (setting.heading != "input" || !result.sizes.empty())
      phrases.push_back(setting.phrase(result));
  }
  return join(phrases);
}

std::string describe_among(const Result& result, std::span<const Result> results) {
  std::vector<std::string> phrases;
  for (const Setting& setting : kAllSettings) {
    if (setting.heading == "model" || varies(setting, results)) {
      phrases.push_back(setting.phrase(result));
    }
  }
  return join(phrases);
}

std::string counted(int64_t count, std::string_view noun) {
  return format_count(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string format_shape(std::span<const int64_t> shape) {
  std::vector<std::string> extents;
  for (const int64_t extent : shape) extents.push_back(std::to_string(extent));
  return join(extents, "x");
}

}  // namespace tenscope::detail
