#include "model_server.hpp"

#include <thread>

#include "tenscope/detail/model_access.hpp"

namespace tenscope::detail {
namespace {

class RealClock final : public QueueClock {
 public:
  double now_ms() override { return stopwatch_.ms(); }

  // A sleep ends some 100 us late, which would count as queueing. So the last part is spun.
  void sleep_until(double ms) override {
    constexpr double kSpunMs = 0.3;
    std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(ms - kSpunMs - now_ms()));
    while (now_ms() < ms) std::this_thread::yield();
  }

 private:
  Stopwatch stopwatch_;
};

// Largest first. Each has a plan of its own, so above 8 they are a quarter apart.
std::vector<int64_t> served_batch_sizes(int64_t most) {
  constexpr int64_t kMostExact = 8;
  std::vector<int64_t> sizes;
  for (int64_t size = most; size > 0;) {
    sizes.push_back(size);
    size = size > kMostExact ? std::max(kMostExact, size * 3 / 4) : size - 1;
  }
  return sizes;
}

// In the memory of the largest batch, as a server has one buffer for all.
std::vector<Tensor> in_place_of(const std::vector<Tensor>& largest, const Executor::Types& types) {
  std::vector<Tensor> tensors;
  for (const auto& [dtype, shape] : types) {
    const Tensor& whole = largest[tensors.size()];
    tensors.push_back(whole.defined() && whole.elements() >= shape.elements()
                          ? whole.reshape({-1}).slice(0, 0, shape.elements()).reshape(shape)
                          : Tensor::empty(shape, dtype));
  }
  return tensors;
}

}  // namespace

ModelServer::ModelServer(const Model& model, const Configuration& configuration, Callers& callers,
                         const Result& back_to_back, const std::atomic<bool>* stop)
    : executor_(ModelAccess::executor(model)), callers_(callers), stop_(stop) {
  const RecorderBinding unrecorded(nullptr);
  std::vector<std::vector<Tensor>> outputs(configuration.concurrency,
                                           std::vector<Tensor>(model.output_names().size()));
  std::vector<Executor::Types> alternatives;
  for (const int64_t batch : served_batch_sizes(configuration.batch)) {
    Executor::Types types;
    std::optional<Executor::Types> output_types;
    try {
      types = configuration.inputs->types(batch);
      output_types = executor_.known_output_types(types);
    } catch (const InvalidInput&) {
      continue;  // the model takes no such batch
    }
    has_fixed_outputs_ = output_types.has_value();
    for (int caller = 0; caller < configuration.concurrency; ++caller) {
      if (output_types) outputs[caller] = in_place_of(outputs[caller], *output_types);
      sizes_[batch].by_caller.push_back(
          {in_place_of(callers.inputs(caller), types), outputs[caller]});
    }
    alternatives.push_back(std::move(types));
  }
  executor_.prepare(alternatives, configuration.concurrency);
  for (const double ms : back_to_back.samples_ms) {
    sizes_.at(configuration.batch).warm_up_ms.push_back(ms + back_to_back.transfer_ms.value_or(0));
  }
  for (auto& entry : sizes_) {
    if (stop != nullptr && *stop) throw Stopped{};
    BatchSize& size = entry.second;
    callers_.in_parallel([&](int caller) {
      run(size, caller);
      const double ms = run(size, caller);
      const std::lock_guard lock(times_mutex_);
      size.warm_up_ms.push_back(ms);
    });
  }
}

double ModelServer::run(BatchSize& size, int caller) const {
  const RecorderBinding unrecorded(nullptr);
  Operands& operands = size.by_caller[caller];
  const Stopwatch stopwatch;
  if (!has_fixed_outputs_) std::ranges::fill(operands.outputs, Tensor());
  executor_.run(operands.inputs, operands.outputs);
  return stopwatch.ms();
}

std::optional<Load> ModelServer::serve_all(RequestQueue& queue) {
  RealClock clock;
  std::once_flag started;
  std::vector<double> ends_ms(sizes_.begin()->second.by_caller.size());
  const std::optional<Contention> contention = callers_.in_parallel([&](int caller) {
    std::call_once(started, [&] { clock = RealClock(); });
    const auto run_batch = [&](int64_t count) {
      BatchSize& size = sizes_.lower_bound(count)->second;
      const double ms = run(size, caller);
      const std::lock_guard lock(times_mutex_);
      size.served_ms.push_back(ms);
    };
    try {
      serve(queue, clock, run_batch, stop_);
    } catch (const Stopped&) {  // NOLINT(bugprone-empty-catch): what was served still counts
    }
    ends_ms[caller] = clock.now_ms();
  });
  std::optional<Load> load = queue.summary(std::ranges::max(ends_ms));
  if (load && contention) load->contention_percent = contention->percent();
  return load;
}

// A run that follows a pause finds threads asleep and caches cold, so those under load count first.
std::vector<std::span<const double>> ModelServer::service_ms() const {
  constexpr size_t kEnough = 5;
  std::vector<std::span<const double>> times;
  for (const auto& [batch, size] : sizes_) {
    const bool enough = size.served_ms.size() >= std::min(kEnough, size.warm_up_ms.size());
    times.resize(batch, enough ? size.served_ms : size.warm_up_ms);
  }
  return times;
}

}  // namespace tenscope::detail
