#include "cuda/private_runtime.hpp"

#include "tenscope/detail/ops/movement.hpp"

namespace tenscope::detail::cuda {

double PrivateRuntime::seconds_in_graph(FunctionRef<void()> work, int calls) const {
  constexpr double kLongSeconds = 1e-3;
  // The first launch uploads the graph, and keeps the GPU busy until the timed one is handed in.
  const auto seconds_each = [&](int repeats) {
    const std::unique_ptr<Replay> replay = stream().record([&] {
      for (int call = 0; call < repeats; ++call) work();
    });
    replay->launch(nullptr);
    return static_cast<double>(stream().time_ns([&] { replay->launch(nullptr); })) / 1e9 / repeats;
  };
  const double alone = seconds_each(1);
  return alone >= kLongSeconds ? alone : std::min(alone, seconds_each(calls));
}

std::function<void()> copier(const PrivateRuntime& runtime, const Tensor& from, const Tensor& to) {
  Operands operands{{from}, type_of(to)};
  const Kernel kernel = runtime.backend().make_kernel(CopyOp(order_of(to), to.dtype()), operands);
  return [kernel, from, to, &queue = runtime.queue()] {
    const void* const source = address_of(from);
    void* const destination = address_of(to);
    kernel.run({queue, {&source, 1}, {&destination, 1}, nullptr});
  };
}

}  // namespace tenscope::detail::cuda
