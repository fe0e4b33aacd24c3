// A request is a session that keeps no events and no timeline, read without building a report.
#include "tenscope/request.hpp"

#include <tuple>

#include "record/recorder.hpp"
#include "tenscope/error.hpp"
#include "units.hpp"

namespace tenscope {

using namespace detail;

// The default clock would read a file and calibrate itself in a process's first request.
Request::Request()
    : recorder_(std::make_shared<Recorder>(ProfilerConfig{
          .name = "request", .max_samples = 4, .max_events = 0, .clock = Clock::steady_ns})),
      binding_(recorder_.get()) {}

RequestProfile Request::close() {
  if (closed_) throw InvalidInput("the request is closed already");
  recorder_->set_enabled(false);
  const SessionReading session = recorder_->read();

  RequestProfile profile;
  profile.texts_ = recorder_;
  profile.latency_ms_ = to_ms(session.enabled_ns);
  std::tie(profile.peak_bytes_, profile.gpu_peak_bytes_) = recorder_->memory().peak_bytes();
  profile.ops_.reserve(session.nodes.size());
  for (const NodeReading& reading : session.nodes) {
    const Site& site = *reading.node->site;
    const int64_t calls = reading.moments.count;
    if (calls == 0 || (site.type != SiteType::op && site.type != SiteType::scope)) continue;
    (site.type == SiteType::op ? profile.ops_ : profile.scopes_)
        .push_back({site.name, site.kind, site.layer, calls, to_ms(reading.total_ns),
                    site.flops * calls + reading.flops});
  }
  closed_ = true;
  return profile;
}

}  // namespace tenscope
