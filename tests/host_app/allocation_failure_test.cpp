// Each allocation fails in turn. The error must be typed, nothing may leak, and the objects that
// it happened to must go on working.
#include <doctest/doctest.h>

#include <map>

#include "host_app/fresh_process.hpp"
#include "host_app/heap.hpp"
#include "host_app/service.hpp"
#include "support/guarded_backend.hpp"
#include "support/tiny_models.hpp"
#include "support/unary_executor.hpp"
#include "tenscope/detail/executor.hpp"

namespace tenscope::testing {
namespace {

using Floats = std::vector<float>;

/// Calls its argument while an allocation fails.
using Attempt = std::function<void(const std::function<void()>&)>;

/// `scenario` makes its objects, hands some work on them to `attempt`, and checks them afterwards.
/// It is repeated until the work has no allocation left to fail. Returns how many there were.
int64_t fail_each_allocation(const std::function<void(const Attempt& attempt)>& scenario) {
  scenario([](const auto& work) { work(); });
  int64_t index = 0;
  for (bool failed = true; failed; ++index) {
    for (const bool and_all_later : {false, true}) {
      const int64_t before = heap_live_bytes();
      scenario([&](const auto& work) {
        const FailingHeap heap(index, and_all_later);
        try {
          work();
        } catch (const std::bad_alloc&) {
          return;
        } catch (const OutOfMemory&) {
          return;
        }
      });
      failed = FailingHeap::has_failed();
      const int64_t leaked = heap_live_bytes() - before;
      if (leaked != 0) FAIL("allocation ", index, " leaked ", leaked, " bytes");
    }
  }
  return index;
}

/// A convolution with all that fuses into it, a view, an op of the user's and a linear layer.
std::function<Tensor(const Tensor&)> small_network() {
  const Weights weights = Weights::random();
  const Conv2d conv(weights / "conv",
                    {.in_channels = 2, .out_channels = 2, .kernel = 3, .padding = 1});
  const BatchNorm2d norm(weights / "norm", 2);
  const Linear head(weights / "head", 32, 3);
  const CustomOp same(
      {.name = "same",
       .shape = [](std::span<const Shape> in) { return in[0]; },
       .cpu = [](std::span<const OpInput> in,
                 const OpOutput& out) { std::ranges::copy(in[0].values, out.values.begin()); }});
  return [=](const Tensor& x) { return head(same(relu(norm(conv(x)) + x).flatten(1))); };
}

/// Host memory that refuses one request, and knows what it has given out.
class RefusingBackend final : public ForwardingBackend {
 public:
  using ForwardingBackend::ForwardingBackend;
  mutable int64_t until_refusal = -1;
  mutable int64_t held_bytes = 0;

  std::unique_ptr<detail::MemorySource> make_memory() const override {
    return std::make_unique<Source>(*this);
  }

 private:
  struct Source final : detail::MemorySource {
    explicit Source(const RefusingBackend& owner) : backend(owner) {}
    Device device() const override { return {}; }
    void* acquire(int64_t bytes) override {
      if (backend.until_refusal == 0) return nullptr;
      --backend.until_refusal;
      backend.held_bytes += bytes;
      return host->acquire(bytes);
    }
    void release(void* address, int64_t bytes) noexcept override {
      backend.held_bytes -= bytes;
      host->release(address, bytes);
    }
    std::optional<int64_t> available_bytes() const override { return {}; }

    const RefusingBackend& backend;
    std::unique_ptr<detail::MemorySource> host = detail::make_host_memory();
  };
};

}  // namespace

TEST_CASE("each heap allocation may fail while a model is prepared, run and profiled") {
  if (!in_fresh_process()) return;
  const Tensor x = Tensor::random({1, 2, 4, 4});
  for (const bool eager : {false, true}) {
    const auto backend = std::make_shared<RefusingBackend>(
        ContextOptions{.kernels = eager ? "blas" : "tuned", .threads = 1});
    const Floats expected = UnaryExecutor(small_network(), backend, eager).run(x, {}).to_vector();
    const int64_t allocations = fail_each_allocation([&](const Attempt& attempt) {
      CHECK(backend->held_bytes == 0);
      UnaryExecutor executor(small_network(), backend, eager);
      const Profiler profiler({.max_samples = 4, .max_events = 16});
      const Profiler::Binding binding(profiler);
      attempt([&] {
        executor.prepare(detail::type_of(x));
        const Profiler::Run run(profiler);
        executor.run(x, {});
      });
      CHECK(executor.run(x, {}).to_vector() == expected);
    });
    CHECK(allocations > 100);
  }
}

TEST_CASE("each heap allocation may fail while a model is loaded from a checkpoint") {
  if (!in_fresh_process()) return;
  const TempDir folder;
  const std::string header =
      R"({"__metadata__":{"format":"pt"},"fc.weight":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}})";
  const std::array<float, 2> values = {2, 3};
  std::string bytes(8, '\0');
  bytes[0] = static_cast<char>(header.size());
  const auto file =
      folder.write("model.safetensors",
                   bytes + header + std::string(reinterpret_cast<const char*>(values.data()), 8));
  const Tensor x = Tensor::from({1, 2}, {10, 100});
  const auto load_and_run = [&] {
    const Linear fc(Weights::from_file(file) / "fc", 2, 1, false);
    return Model("fc", [&](const Tensor& input) { return fc(input); }, {.threads = 1}).run(x);
  };
  const auto files_open = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto files = files_open();
  CHECK(fail_each_allocation([&](const Attempt& attempt) { attempt(load_and_run); }) > 100);
  CHECK(load_and_run().to_vector() == Floats{320});
  CHECK(files_open() == files);
}

TEST_CASE("each heap allocation may fail in a request, its merging and a session's report") {
  if (!in_fresh_process()) return;
  const Tensor x = Tensor::random({1, 16});
  const Model model = small_mlp({.threads = 1});
  model.prepare(x.shape());
  const auto serve = [&](RollingProfile& rolling) {
    Request request;
    {
      const Scope scope("a scope with a long name");
      model.run(x);
    }
    rolling.add(request.close());
  };
  const int64_t allocations = fail_each_allocation([&](const Attempt& attempt) {
    RollingProfile rolling;
    const Profiler session({.max_samples = 4, .max_events = 16});
    const Profiler::Binding binding(session);
    model.run(x);
    attempt([&] {
      serve(rolling);
      rolling.summary();
      session.report();
    });
    serve(rolling);
    const RollingSummary summary = rolling.summary().value();
    CHECK(summary.latency_ms.samples == summary.requests);
    CHECK(summary.ops.at(1).time_ms.samples == summary.requests);
    CHECK(session.timing("linear").calls == 2);
  });
  CHECK(allocations > 50);
}

TEST_CASE("each request for tensor memory may be refused") {
  // Large enough for segments of their own.
  const Weights weights = Weights::random();
  const Linear first(weights / "first", 256, 256);
  const Linear second(weights / "second", 256, 512);
  const auto forward = [&](const Tensor& input) { return softmax(second(gelu(first(input)))); };
  const Tensor x = Tensor::random({160, 256});
  for (const bool eager : {false, true}) {
    const auto backend = std::make_shared<RefusingBackend>(ContextOptions{.threads = 1});
    const Floats expected = UnaryExecutor(forward, backend, eager).run(x, {}).to_vector();
    const int64_t requests = -1 - backend->until_refusal;
    CHECK(requests >= 4);
    for (int64_t index = 0; index < requests; ++index) {
      const Profiler profiler;
      const Profiler::Binding binding(profiler);
      {
        UnaryExecutor executor(forward, backend, eager);
        backend->until_refusal = index;
        CHECK_THROWS_AS(executor.run(x, {}), OutOfMemory);
        backend->until_refusal = -1;
        CHECK((executor.run(x, {}).to_vector() == expected));
      }
      CHECK(backend->held_bytes == 0);
      CHECK(profiler.report().results.at(0).memory->current_bytes == 0);
    }
  }
}

}  // namespace tenscope::testing
