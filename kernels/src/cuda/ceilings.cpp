#include "cuda/ceilings.hpp"

#include "cuda/private_runtime.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::detail::cuda {
namespace {

class Bench {
 public:
  explicit Bench(const Backend& backend) : runtime_(backend) {
    const int64_t room_bytes = backend.make_memory()->available_bytes().value_or(0) / 4;
    while (side_ > kSeedRows && 3 * side_ * side_ * size_in_bytes(DType::f32) > room_bytes) {
      side_ /= 2;
    }
  }

  /// Random, since zeros draw less power and so run faster than real data.
  Tensor square(DType dtype) const {
    const Tensor seed = Tensor::random({kSeedRows, side_}).to(runtime_.backend().device());
    return seed.expand({side_ / kSeedRows, kSeedRows, side_}).to(dtype).reshape({side_, side_});
  }

  Stream& stream() const { return runtime_.stream(); }

  /// An untimed call goes first each time, so the GPU is still busy when the timed one is handed
  /// in.
  double least_seconds(FunctionRef<void()> work) const {
    constexpr int kMostTrials = 20;
    constexpr int64_t kEnoughNs = 150'000'000;
    int64_t least_ns = INT64_MAX;
    for (int64_t trial = 0, total_ns = 0; trial < kMostTrials && total_ns < kEnoughNs; ++trial) {
      work();
      const int64_t ns = stream().time_ns(work);
      least_ns = std::min(least_ns, ns);
      total_ns += ns;
    }
    return static_cast<double>(least_ns) / 1e9;
  }

 private:
  static constexpr int64_t kSeedRows = 128;
  PrivateRuntime runtime_;
  int64_t side_ = 8192;
};

}  // namespace

double measure_gflops(const Backend& backend, DType dtype) {
  const Bench bench(backend);
  const Tensor x = bench.square(dtype);
  const Tensor weight = bench.square(dtype);
  const double seconds = bench.least_seconds([&] { linear(x, weight); });
  return 2 * static_cast<double>(x.elements() * x.size(0)) / seconds / 1e9;
}

double measure_bytes_per_second(const Backend& backend) {
  const Bench bench(backend);
  const Tensor from = bench.square(DType::f32);
  const Tensor to = bench.square(DType::f32);
  const double seconds = bench.least_seconds(
      [&] { bench.stream().copy(address_of(to), address_of(from), to.bytes()); });
  return 2 * static_cast<double>(to.bytes()) / seconds;
}

// A copy this short is timed in a graph, where the next one starts without a gap.
double measure_cached_bytes_per_second(const Backend& backend, int64_t cache_bytes) {
  constexpr int kCopies = 20;
  const PrivateRuntime runtime(backend);
  const Shape shape = {cache_bytes / 4 / kAlignmentBytes,
                       kAlignmentBytes / size_in_bytes(DType::f32)};
  const Tensor from = Tensor::random(shape).to(backend.device());
  const Tensor to = Tensor::zeros(shape).to(backend.device());
  const std::function<void()> copy = copier(runtime, from, to);
  copy();
  return 2 * static_cast<double>(to.bytes()) / runtime.seconds_in_graph(copy, kCopies);
}

}  // namespace tenscope::detail::cuda
