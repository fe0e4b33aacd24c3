// A profile for each request of a service, and percentiles over the latest. See docs/library.md.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/detail/recording.hpp"
#include "tenscope/result.hpp"

namespace tenscope {

/// The calls of one op or scope, on one thread. The texts live as long as their profile.
struct RequestStep {
  std::string_view name;   ///< "layer1.0.conv1/conv2d", or the scope's
  std::string_view kind;   ///< of an op
  std::string_view layer;  ///< of an op
  int64_t calls = 0;
  double total_ms = 0;  ///< a scope's includes all that ran inside it
  int64_t flops = 0;    ///< of all the calls: matrix work, or what a scope declared
};

/// What a closed request did. It never changes, and may be copied and passed between threads.
class RequestProfile {
 public:
  /// From opening to closing.
  double latency_ms() const { return latency_ms_; }
  /// The most host memory alive at once among the tensors, scratch and `record_alloc` blocks that
  /// the request itself made. Weights that were loaded before it opened are not among them.
  int64_t peak_bytes() const { return peak_bytes_; }
  /// The same on the GPU where it was highest; 0 if the request used none.
  int64_t gpu_peak_bytes() const { return gpu_peak_bytes_; }
  /// In the order of their first calls, thread by thread.
  std::span<const RequestStep> ops() const { return ops_; }
  /// Those that ended before the request closed, in the same order.
  std::span<const RequestStep> scopes() const { return scopes_; }

  /// The latency and the peak, and tables of the scopes and ops that took longest; 0 `rows` for
  /// all.
  std::string to_text(int rows = 10) const;
  /// One line, for a log. The members are named as these functions are.
  std::string to_json() const;

 private:
  friend class Request;
  RequestProfile() = default;

  std::shared_ptr<const detail::Recorder> texts_;
  double latency_ms_ = 0;
  int64_t peak_bytes_ = 0, gpu_peak_bytes_ = 0;
  std::vector<RequestStep> ops_, scopes_;
};

std::ostream& operator<<(std::ostream& stream, const RequestProfile& profile);

/// While this lives, the thread's ops, scopes and memory report to it and to no other session, as
/// with a `Profiler::Binding`. It starts no thread and reads no file. A worker joins the request by
/// binding the `Profiler::current()` of the thread that opened it.
class Request {
 public:
  Request();
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  /// Stops recording. Throws `InvalidInput` if it was called before.
  RequestProfile close();

 private:
  std::shared_ptr<detail::Recorder> recorder_;
  detail::RecorderBinding binding_;
  bool closed_ = false;
};

/// The mean, the range and p50 to p99, by NumPy's linear method.
using Percentiles = LatencyStats;

/// The time that the ops or scopes of one name took in a request, over the requests that had any.
struct StepPercentiles {
  std::string name;
  Percentiles time_ms;
};

struct RollingSummary {
  /// All that were ever added. Those in the window are `latency_ms.samples`.
  int64_t requests = 0;
  Percentiles latency_ms, peak_bytes, gpu_peak_bytes;
  /// The most time in all first.
  std::vector<StepPercentiles> ops, scopes;
  double total_latency_ms = 0;  ///< of all that were ever added
};

struct PrometheusOptions {
  /// Starts the name of each metric.
  std::string prefix = "tenscope";
  /// Added to each sample, such as {{"model", "resnet50"}}.
  std::map<std::string, std::string> labels = {};
  /// Each op that is shown takes four time series, so only those with the most time are.
  int most_ops = 10;
};

/// Exact percentiles over the latest requests. It keeps 16 bytes for each name in each of them.
/// A handle: copies share one window, and any thread may call any member at any time.
class RollingProfile {
 public:
  /// Throws `InvalidInput` unless the window is from 1 to 10,000,000 requests.
  explicit RollingProfile(int64_t window = 1000);
  RollingProfile(const RollingProfile&) = default;
  RollingProfile& operator=(const RollingProfile&) = default;

  void add(const RequestProfile& profile);
  /// Empty until a request has been added.
  std::optional<RollingSummary> summary() const;
  /// The summary in Prometheus's text format, in seconds and bytes. Throws `InvalidInput` for a
  /// prefix or a label's name that the format does not allow.
  std::string to_prometheus(const PrometheusOptions& options = {}) const;

 private:
  struct Window;
  std::shared_ptr<Window> window_;
};

}  // namespace tenscope
