#include "record/sampler.hpp"

#include <algorithm>
#include <system_error>

#include <fmt/core.h>

#include "record/recorder.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {

void absorb_sample(Sample& earlier, const Sample& later, double share) {
  Sample merged = later;
  merged.resident_bytes = std::max(earlier.resident_bytes, later.resident_bytes);
  merged.gpu_memory_bytes = std::max(earlier.gpu_memory_bytes, later.gpu_memory_bytes);
  if (earlier.gpu_percent && later.gpu_percent) {
    merged.gpu_percent = *earlier.gpu_percent * (1 - share) + *later.gpu_percent * share;
  }
  earlier = merged;
}

Sampler::Sampler(Recorder& recorder)
    : recorder_(recorder), series_(static_cast<size_t>(recorder.config().max_samples)) {}

Sampler::~Sampler() { stop(); }

void Sampler::start() {
  const std::lock_guard lock(control_mutex_);
  if (thread_.joinable()) return;
  stopping_ = false;
  if (recorder_.enabled()) sample();
  try {
    thread_ = std::thread([this] { sample_until_stopped(); });
  } catch (const std::system_error& error) {
    throw Unavailable(std::string("cannot start the sampler's thread: ") + error.what());
  }
}

void Sampler::stop() {
  const std::lock_guard lock(control_mutex_);
  if (!thread_.joinable()) return;
  {
    const std::lock_guard wake_lock(wake_mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

/// The last reading is taken at the stop, so that the readings span the whole time.
void Sampler::sample_until_stopped() {
  for (bool last = false; !last;) {
    {
      std::unique_lock lock(wake_mutex_);
      last = wake_.wait_for(lock, recorder_.config().sampling_interval, [&] { return stopping_; });
    }
    try {
      if (recorder_.enabled()) sample();
    } catch (const std::bad_alloc&) {
      continue;  // the next reading covers this one's span
    }
  }
}

void Sampler::sample() {
  const std::lock_guard lock(mutex_);
  const auto read = [this](bool& present, const char* what, auto source) -> decltype(source()) {
    if (!present) return {};
    auto value = source();
    present = value.has_value();
    if (!present) warnings_.push_back(fmt::format("{} cannot be read, and is not sampled.", what));
    return value;
  };
  Sample sample{.time_ns = recorder_.now_ns()};
  if (recorder_.config().track_compute) {
    sample.cpu_ns = read(has_cpu_time_, "The process's CPU time", process_cpu_ns);
    if (!throttling_) throttling_.emplace(root_);
    const auto throttling =
        read(has_throttling_, "Cgroup throttling", [&] { return throttling_->read(); });
    if (throttling) {
      sample.periods = throttling->periods;
      sample.throttled_periods = throttling->throttled_periods;
    }
  }
  if (recorder_.config().track_memory) {
    sample.resident_bytes =
        read(has_resident_, "Resident memory", [&] { return resident_bytes(root_); });
  }
  if (gpu_) read_gpu(sample);
  series_.add(sample);
}

void Sampler::read_gpu(Sample& sample) {
  try {
    const GpuReading reading = gpu_->read();
    if (recorder_.config().track_compute) sample.gpu_percent = reading.utilization_percent;
    if (recorder_.config().track_memory) sample.gpu_memory_bytes = reading.used_bytes;
  } catch (const std::exception& error) {
    gpu_ = nullptr;
    warnings_.push_back(std::string("The GPU is not sampled: ") + error.what());
  }
}

void Sampler::clear() {
  const std::lock_guard lock(mutex_);
  series_.clear();
}

void Sampler::set_gpu(std::shared_ptr<GpuSampler> gpu) {
  const std::lock_guard lock(mutex_);
  gpu_ = std::move(gpu);
}

void Sampler::set_root(const std::filesystem::path& root) {
  const std::lock_guard lock(mutex_);
  root_ = root;
}

std::vector<Sample> Sampler::samples() const {
  const std::lock_guard lock(mutex_);
  return series_.points();
}

std::vector<std::string> Sampler::warnings() const {
  const std::lock_guard lock(mutex_);
  return warnings_;
}

void set_gpu_sampler(const Profiler& profiler, std::shared_ptr<GpuSampler> sampler) {
  recorder_of(profiler).sampler().set_gpu(std::move(sampler));
}

}  // namespace tenscope::detail
