#include <doctest/doctest.h>

#include "host_app/fresh_process.hpp"
#include "host_app/heap.hpp"
#include "host_app/service.hpp"
#include "support/tiny_models.hpp"
#include "tenscope/detail/model_access.hpp"

namespace tenscope::testing {

TEST_CASE("prepared for a largest batch, a model runs each smaller one without allocating") {
  constexpr int64_t kLargest = 9;
  relu(Tensor::zeros({1 << 20}));  // oneTBB allocates when it starts its threads
  for (const std::string name : {"resnet_bottleneck", "vit_timm"}) {
    for (const std::string kernels : {"tuned", "blas"}) {
      for (const int threads : {1, 2}) {
        INFO(name, " ", kernels, " ", threads);
        const Model model(tiny_model(name.c_str()).network(),
                          {.kernels = kernels, .threads = threads});
        const Tensor images = Tensor::random({kLargest, 3, 32, 32});
        const Tensor logits = Tensor::empty(model.output_shape(images.shape()));
        model.prepare(images.shape());

        const detail::Executor& executor = detail::ModelAccess::executor(model);
        const int64_t blocks = executor.allocator_stats().allocations;
        const int64_t calls = heap_calls();
        for (int64_t batch = 1; batch <= kLargest; ++batch) {
          model.run(images.slice(0, 0, batch), logits.slice(0, 0, batch));
        }
        const int64_t calls_after = heap_calls();
        CHECK(calls_after == calls);
        CHECK(executor.allocator_stats().allocations == blocks);
      }
    }
  }
}

TEST_CASE("prepared for eight callers, a model takes no memory for eight threads") {
  const Model model = small_mlp({.threads = 1});
  model.prepare({8, 16}, 8);
  const detail::Executor& executor = detail::ModelAccess::executor(model);
  const int64_t blocks = executor.allocator_stats().allocations;
  on_threads(8, [&](int caller) {
    const Tensor x = Tensor::random({caller + 1, 16});
    const Tensor y = Tensor::empty({caller + 1, 4});
    for (int run = 0; run < 200; ++run) model.run(x, y);
  });
  CHECK(executor.allocator_stats().allocations == blocks);
  CHECK_THROWS_AS(model.prepare({8, 16}, 0), InvalidInput);
}

TEST_CASE("the plans of all batch sizes share one packing of a plain tensor") {
  const Tensor weight = Tensor::random({512, 512});
  const auto forward = [=](const Tensor& x) {
    return linear(x, weight.slice(0, 0, 256)) + linear(x, weight.slice(0, 256, 512));
  };
  const Model model("plain", forward, {.threads = 1});
  model.prepare({16, 512});
  CHECK(detail::ModelAccess::executor(model).allocator_stats().live_bytes < 2 * weight.bytes());
  const Tensor x = Tensor::random({3, 512});
  CHECK(relative_error(model.run(x).to_vector(), forward(x).to_vector()) < 1e-6);
}

TEST_CASE("a model whose first axis is no batch can be prepared") {
  const auto square_only = [](const Tensor& x) {
    if (x.size(0) != x.size(1)) throw std::logic_error("not square");
    return matmul(x, x);
  };
  const Model model("square", square_only, {.threads = 1});
  model.prepare({3, 3});
  CHECK(model.run(Tensor::full({3, 3}, 2)).to_vector() == std::vector<float>(9, 12));
}

TEST_CASE("what a model computes while it is planned keeps to its thread count") {
  if (!in_fresh_process()) return;
  const auto count_threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  const auto forward = [](const Tensor& x) { return x + mean(relu(Tensor::full({1 << 20}, 2))); };
  const auto before = count_threads();
  const Model model("folds", forward, {.threads = 1});
  CHECK(model.run(Tensor::full({1}, 1)).data()[0] == 3);
  CHECK(count_threads() == before);
}

}  // namespace tenscope::testing
