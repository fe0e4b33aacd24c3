#include "tenscope/profiler.hpp"

#include "record/recorder.hpp"

namespace tenscope {

detail::Recorder& detail::recorder_of(const Profiler& profiler) noexcept {
  return *profiler.recorder_;
}

Profiler::Profiler(ProfilerConfig config)
    : recorder_(std::make_shared<detail::Recorder>(std::move(config))) {}

Profiler::Profiler(std::shared_ptr<detail::Recorder> recorder) : recorder_(std::move(recorder)) {}

Profiler Profiler::global() {
  static const auto* const profiler = [] {
    const auto* created = new Profiler(std::make_shared<detail::Recorder>(
        ProfilerConfig{.name = "global"}, &detail::global_session_enabled));
    detail::global_recorder = created->recorder_.get();
    return created;
  }();
  return *profiler;
}

Profiler Profiler::current() {
  detail::Recorder* bound = detail::thread_state.bound;
  return bound != nullptr ? Profiler(bound->shared_from_this()) : global();
}

const ProfilerConfig& Profiler::config() const { return recorder_->config(); }
void Profiler::enable() { recorder_->set_enabled(true); }
void Profiler::disable() { recorder_->set_enabled(false); }
bool Profiler::enabled() const { return recorder_->enabled(); }
void Profiler::reset() { recorder_->reset(); }
Timing Profiler::timing(std::string_view name) const { return recorder_->timing(name); }
void Profiler::start_sampler() { recorder_->sampler().start(); }
void Profiler::stop_sampler() { recorder_->sampler().stop(); }
void Profiler::sample() { recorder_->sampler().sample(); }

Profiler::Binding::Binding(const Profiler& profiler)
    : recorder_(profiler.recorder_), binding_(recorder_.get()) {}

Profiler::Run::Run(const Profiler& profiler) {
  if (!profiler.enabled()) return;
  recorder_ = profiler.recorder_;
  recorder_->log();  // a thread's first use sets its log up, which is no part of the run
  recorder_->memory().begin_run();
  start_ns_ = recorder_->now_ns();
}

Profiler::Run::~Run() {
  if (recorder_) recorder_->end_run(start_ns_, recorder_->now_ns());
}

}  // namespace tenscope
