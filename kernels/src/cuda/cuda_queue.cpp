#include "cuda/cuda_queue.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <optional>
#include <utility>

#include "cuda/staging.hpp"
#include "tenscope/detail/stream.hpp"

namespace tenscope::detail::cuda {
namespace {

int64_t ns_between(const Event& earlier, const Event& later) {
  return std::llround(later.ms_since(earlier) * 1e6);
}

// Ops, and the events recorded around them. The events are kept for the next use.
class Timestamps {
 public:
  explicit Timestamps(Driver& driver) : driver_(driver) {}

  /// In a graph nothing comes between two ops, so one event can end the first and start the second.
  void run(DriverStream& stream, const OpSite& site, bool in_graph, FunctionRef<void()> op) {
    const size_t start = in_graph && !ops_.empty() ? ops_.back().end : record(stream);
    op();
    ops_.push_back({&site, start, record(stream)});
  }

  /// The device has no clock in common with the host. It has just been waited for, so its last
  /// event is taken to be now. Returns the time that was left out as the events' own.
  int64_t report(Recorder& recorder, int32_t stream) const {
    if (ops_.empty()) return 0;
    const int64_t end_ns = now_ns(recorder);
    std::vector<int64_t> times_ns(used_);
    int64_t left_out_ns = event_ns;
    for (size_t i = 1; i < used_; ++i) {
      const int64_t span_ns = ns_between(*events_[i - 1], *events_[i]);
      // No kernel is shorter than an empty span.
      const int64_t allowance_ns = std::min(event_ns, span_ns / 2);
      times_ns[i] = times_ns[i - 1] + span_ns - allowance_ns;
      left_out_ns += allowance_ns;
    }
    const int64_t origin_ns = end_ns - times_ns.back();
    for (const TimedOp& op : ops_) {
      record_op(recorder, *op.site,
                {origin_ns + times_ns[op.start], origin_ns + times_ns[op.end], stream});
    }
    return left_out_ns;
  }

  bool empty() const { return ops_.empty(); }

  void clear() {
    ops_.clear();
    used_ = 0;
  }

  /// What an event adds to the span that it starts.
  int64_t event_ns = 0;

 private:
  struct TimedOp {
    const OpSite* site;
    size_t start, end;
  };

  size_t record(DriverStream& stream) {
    if (used_ == events_.size()) events_.push_back(driver_.make_event());
    stream.record(*events_[used_]);
    return used_++;
  }

  Driver& driver_;
  std::vector<std::unique_ptr<Event>> events_;
  size_t used_ = 0;
  std::vector<TimedOp> ops_;
};

// The median time between two events of a graph with nothing between them.
int64_t measure_empty_span_ns(Driver& driver, DriverStream& stream) {
  constexpr size_t kSpans = 15;
  std::array<std::unique_ptr<Event>, kSpans + 1> events;
  for (auto& event : events) event = driver.make_event();
  const std::unique_ptr<Graph> graph = stream.capture([&] {
    for (const auto& event : events) stream.record(*event);
  });
  for (int launch = 0; launch < 2; ++launch) graph->launch();
  stream.wait();
  std::array<int64_t, kSpans> spans_ns{};
  for (size_t i = 0; i < kSpans; ++i) spans_ns[i] = ns_between(*events[i], *events[i + 1]);
  std::ranges::sort(spans_ns);
  return spans_ns[kSpans / 2];
}

std::atomic<int32_t> next_stream_number = 0;

class CudaQueue final : public Queue, public Stream {
 public:
  explicit CudaQueue(std::shared_ptr<Driver> driver)
      : driver_(std::move(driver)),
        stream_(driver_->make_stream()),
        staging_(*driver_, *stream_),
        loose_(std::make_shared<Timestamps>(*driver_)),
        start_(driver_->make_event()),
        end_(driver_->make_event()) {}

  DriverStream& driver_stream() { return *stream_; }
  Stream* stream() override { return this; }

  void upload(void* device, const void* host, int64_t bytes) override {
    staging_.upload(static_cast<std::byte*>(device), static_cast<const std::byte*>(host), bytes);
  }
  void download(void* host, const void* device, int64_t bytes) override {
    staging_.download(static_cast<std::byte*>(host), static_cast<const std::byte*>(device), bytes);
  }
  void copy(void* to, const void* from, int64_t bytes) override {
    if (bytes > 0) stream_->copy(to, from, bytes);
  }

  void run_timed(const Kernel& kernel, const Launch& launch, Recorder& recorder,
                 const OpSite& site) override {
    const auto op = [&] { kernel.run(launch); };
    if (captured_ != nullptr) return captured_->run(*stream_, site, true, op);
    if (!unread_ || unread_->timestamps != loose_ || unread_->recorder.get() != &recorder) {
      expect(loose_, recorder);
      loose_->clear();
    }
    loose_->run(*stream_, site, false, op);
  }

  std::unique_ptr<Replay> record(FunctionRef<void()> work) override {
    auto replay = std::make_unique<GraphReplay>(*this);
    captured_ = replay->timestamps.get();
    try {
      replay->graph = stream_->capture(work);
    } catch (...) {
      captured_ = nullptr;
      throw;
    }
    captured_ = nullptr;
    if (!replay->timestamps->empty()) {
      if (!empty_span_ns_) empty_span_ns_ = measure_empty_span_ns(*driver_, *stream_);
      replay->timestamps->event_ns = *empty_span_ns_;
    }
    return replay;
  }

  void wait() override {
    const std::optional<Unread> unread = std::exchange(unread_, std::nullopt);
    stream_->wait();
    if (unread) left_out_ns_ += unread->timestamps->report(*unread->recorder, number_);
  }

  int64_t time_ns(FunctionRef<void()> work) override {
    left_out_ns_ = 0;
    stream_->record(*start_);
    work();
    stream_->record(*end_);
    wait();
    return ns_between(*start_, *end_) - left_out_ns_;
  }

 private:
  struct GraphReplay final : Replay {
    explicit GraphReplay(CudaQueue& owner)
        : queue(owner), timestamps(std::make_shared<Timestamps>(*owner.driver_)) {}

    void launch(Recorder* recorder) override {
      if (recorder != nullptr) queue.expect(timestamps, *recorder);
      try {
        graph->launch();
      } catch (...) {
        if (recorder != nullptr) queue.unread_.reset();
        throw;
      }
    }

    CudaQueue& queue;
    std::shared_ptr<Timestamps> timestamps;
    std::unique_ptr<Graph> graph;
  };

  struct Unread {
    std::shared_ptr<Timestamps> timestamps;
    std::shared_ptr<Recorder> recorder;
  };

  /// Has the next `wait` report these, after any that are still unread.
  void expect(std::shared_ptr<Timestamps> timestamps, Recorder& recorder) {
    if (unread_) wait();
    unread_ = {std::move(timestamps), retain(recorder)};
  }

  std::shared_ptr<Driver> driver_;
  std::unique_ptr<DriverStream> stream_;
  int32_t number_ = next_stream_number++;
  Staging staging_;
  /// Of the ops outside any graph.
  std::shared_ptr<Timestamps> loose_;
  /// Of the graph that is being captured.
  Timestamps* captured_ = nullptr;
  std::optional<Unread> unread_;
  std::unique_ptr<Event> start_, end_;
  std::optional<int64_t> empty_span_ns_;
  /// The time of the events between steps, since `time_ns` began.
  int64_t left_out_ns_ = 0;
};

}  // namespace

std::unique_ptr<Queue> make_queue(std::shared_ptr<Driver> driver) {
  return std::make_unique<CudaQueue>(std::move(driver));
}

DriverStream& stream_of(const Launch& launch) {
  return static_cast<CudaQueue&>(launch.queue).driver_stream();
}

}  // namespace tenscope::detail::cuda
