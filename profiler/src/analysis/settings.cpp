#include "analysis/settings.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "report/page.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

template <auto member>
std::string text_of(const Result& result) {
  return result.*member;
}

template <auto member>
std::string number_of(const Result& result) {
  return is_session(result) ? "" : std::to_string(result.*member);
}

/// Without the batch, which is a setting of its own.
std::string input_size(const Result& result) {
  std::vector<std::string> sizes;
  for (const TensorInfo& input : result.inputs) {
    const bool batched = !input.shape.empty() && input.shape[0] == result.batch_size;
    sizes.push_back(format_shape(std::span(input.shape).subspan(batched ? 1 : 0)));
  }
  return join(sizes, "+");
}

std::string batch_phrase(const Result& result) {
  return is_session(result) ? "" : "batch " + std::to_string(result.batch_size);
}

std::string threads_phrase(const Result& result) {
  return is_session(result) ? "" : counted(result.threads, "thread");
}

std::string callers_phrase(const Result& result) {
  return result.concurrency == 1 ? "" : counted(result.concurrency, "caller");
}

constexpr std::array kAllSettings = {
    Setting{"model", false, text_of<&Result::model>, text_of<&Result::model>},
    Setting{"device", false, text_of<&Result::device>, text_of<&Result::device>},
    Setting{"input", false, input_size, input_size},
    Setting{"batch", true, number_of<&Result::batch_size>, batch_phrase},
    Setting{"threads", true, number_of<&Result::threads>, threads_phrase},
    Setting{"callers", true, number_of<&Result::concurrency>, callers_phrase},
    Setting{"precision", false, text_of<&Result::precision>, text_of<&Result::precision>},
    Setting{"kernels", false, text_of<&Result::kernels>, text_of<&Result::kernels>},
    Setting{"mode", false, text_of<&Result::mode>, text_of<&Result::mode>},
    Setting{"source", false, text_of<&Result::source>, text_of<&Result::source>},
};

}  // namespace

std::span<const Setting> settings() { return kAllSettings; }

bool varies(const Setting& setting, std::span<const Result> results) {
  return std::ranges::any_of(results, [&](const Result& result) {
    return setting.value(result) != setting.value(results.front());
  });
}

std::string describe(const Result& result) {
  std::vector<std::string> phrases;
  for (const Setting& setting : kAllSettings) {
    if (setting.heading != "input") phrases.push_back(setting.phrase(result));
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
