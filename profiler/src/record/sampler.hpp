// Readings of the process and the GPU, taken by hand or by a thread.
#pragma once

#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "host/cgroup.hpp"
#include "record/bounded_series.hpp"
#include "tenscope/detail/gpu_sampler.hpp"
#include "tenscope/detail/recording.hpp"
#include "tenscope/detail/trace.hpp"

namespace tenscope::detail {

void absorb_sample(Sample& earlier, const Sample& later, double share);

class Sampler {
 public:
  explicit Sampler(Recorder& recorder);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  void start();
  void stop();
  void sample();
  void clear();

  void set_gpu(std::shared_ptr<GpuSampler> gpu);
  /// Where the system's files are read from. Set it before the first sample.
  void set_root(const std::filesystem::path& root);

  /// Times are on the session's clock.
  std::vector<Sample> samples() const;
  /// One for each source that was switched off.
  std::vector<std::string> warnings() const;

 private:
  void sample_until_stopped();
  void read_gpu(Sample& sample);

  Recorder& recorder_;

  mutable std::mutex mutex_;
  BoundedSeries<Sample, absorb_sample> series_;
  std::string root_ = "/";
  std::optional<ThrottlingSource> throttling_;
  std::shared_ptr<GpuSampler> gpu_;
  bool has_cpu_time_ = true, has_resident_ = true, has_throttling_ = true;
  std::vector<std::string> warnings_;

  std::mutex control_mutex_;  // held through `start` and `stop`
  std::mutex wake_mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tenscope::detail
