// Memory stays flat in a service that runs for long. Bytes are counted, not estimated.
#include <doctest/doctest.h>

#include <sstream>

#include "host_app/fresh_process.hpp"
#include "host_app/heap.hpp"
#include "host_app/service.hpp"
#include "support/tiny_models.hpp"
#include "tenscope/detail/shared_sites.hpp"

namespace tenscope::testing {
namespace {

/// What is mapped apart from malloc's heap, which is where tensors live. A sanitizer maps more as
/// it goes, and has a leak check of its own.
int64_t mapped_bytes() {
  if (kSanitized) return 0;
  std::istringstream maps(read_bytes("/proc/self/maps"));
  int64_t bytes = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with("]")) continue;
    size_t dash = 0;
    const uint64_t begin = std::stoull(line, &dash, 16);
    bytes += static_cast<int64_t>(std::stoull(line.substr(dash + 1), nullptr, 16) - begin);
  }
  return bytes;
}

/// After `warm_ups` calls, `calls` more must leave the heap as it was, and map no more.
void check_flat(int warm_ups, int calls, const std::function<void(int call)>& work) {
  for (int call = 0; call < warm_ups; ++call) work(call);
  const int64_t mapped = mapped_bytes();
  const int64_t heap = heap_live_bytes();
  for (int call = 0; call < calls; ++call) work(warm_ups + call);
  const int64_t heap_growth = heap_live_bytes() - heap;
  CHECK(heap_growth == 0);
  CHECK(mapped_bytes() - mapped <= 0);
}

void use_up_interned_sites() {
  for (size_t i = 0; i < detail::kMostInternedSites; ++i) {
    detail::share_op({.kind = "filler", .step = static_cast<int32_t>(i)});
  }
}

}  // namespace

TEST_CASE("memory stays flat over 10,000 runs") {
  if (!in_fresh_process()) return;
  const Tensor x = Tensor::random({3, 16});
  for (const ModelOptions& options :
       {ModelOptions{.threads = 1}, ModelOptions{.threads = 1, .eager = true},
        ModelOptions{.kernels = "blas", .threads = 1}}) {
    const Model model = small_mlp(options);
    check_flat(2, 10'000, [&](int call) { model.run(x.slice(0, 0, 3 - call % 2)); });
  }
}

TEST_CASE("memory stays flat over 10,000 runs with a request's profile each") {
  if (!in_fresh_process()) return;
  const Tensor x = Tensor::random({3, 16});
  const Model model = small_mlp({.threads = 1});
  RollingProfile rolling(64);
  // Whole blocks of a deque, and names that never come back.
  check_flat(1024, 10'240, [&](int call) {
    Request request;
    {
      const Scope scope("the request numbered " + std::to_string(100'000 + call));
      model.run(x);
    }
    rolling.add(request.close());
  });
  CHECK(rolling.summary()->scopes.size() == 64);
}

TEST_CASE("memory stays flat over 100 loads and unloads") {
  if (!in_fresh_process()) return;
  const Tensor x = Tensor::random({1, 3, 16, 16});
  check_flat(4, 100, [&](int call) {
    const Model model(
        tiny_model(call % 2 == 0 ? "resnet_bottleneck" : "vit_transformers").network(),
        {.kernels = call % 4 < 2 ? "tuned" : "blas", .threads = 1});
    const Request request;
    model.run(x);
  });
}

TEST_CASE("memory stays flat over input shapes that never come back") {
  if (!in_fresh_process()) return;
  use_up_interned_sites();
  const Context context({.threads = 1});
  const Tensor x = Tensor::random({2000, 16});
  for (const bool eager : {false, true}) {
    const Model model = small_mlp({.threads = 1, .eager = eager});
    // Falling, so that the first run is the largest, and with as many digits throughout.
    check_flat(300, 300, [&](int call) {
      const int64_t batch = 2000 - call;
      Request request;
      relu(model.run(x.slice(0, 0, batch)));
      if (call > 0) CHECK(request.close().ops().front().flops == 2 * batch * 16 * 32);
    });
  }
}

TEST_CASE("threads share the sites that are not interned, and a report outlives their plans") {
  if (!in_fresh_process()) return;
  use_up_interned_sites();
  const Profiler profiler;
  on_threads(4, [&](int) {
    for (int run = 0; run < 20; ++run) {
      small_mlp({.threads = 1}).run(Tensor::random({2, 16}));  // sites that come and go
      const Profiler::Binding binding(profiler);
      small_mlp({.threads = 1}).run(Tensor::random({1, 16}));
    }
  });
  const std::vector<OpStats> ops = profiler.report().results.at(0).ops;
  REQUIRE(std::ranges::count(ops, "out/linear", &OpStats::name) == 1);
  CHECK(std::ranges::find(ops, "out/linear", &OpStats::name)->calls == 80);
}

TEST_CASE("memory stays flat over threads that come and go") {
  if (!in_fresh_process()) return;
  const Model model = small_mlp({.threads = 1});
  const Profiler session({.max_samples = 4, .max_events = 0});
  check_flat(10, 200, [&](int) {
    std::thread([&] {
      const Profiler::Binding binding(session);
      const Scope scope("connection");
      relu(model.run(Tensor::random({2, 16})));
      const Request request;
      model.run(Tensor::random({2, 16}));
    }).join();
  });
  CHECK(session.timing("connection").calls == 210);
}

}  // namespace tenscope::testing
