#include <doctest/doctest.h>

#include <future>

#include "kernel_choice.hpp"
#include "precisions.hpp"
#include "support/tiny_models.hpp"
#include "tenscope/detail/network.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {

TEST_CASE("small models match the CPU: eager, planned and replayed, in every precision") {
  const KernelChoice choice(KernelChoice::unchecked);
  for (const char* name : {"resnet_basic", "resnet_bottleneck", "vit_timm"}) {
    const TinyModel tiny = tiny_model(name);
    const Model cpu(tiny.network(), {});
    for (const TestedPrecision& precision : precisions()) {
      for (const bool eager : {false, true}) {
        const Model gpu(tiny.network(),
                        {.device = "cuda", .precision = precision.name, .eager = eager});
        for (const std::string& size : tiny.sizes) {
          INFO(tiny.name, " ", precision.name, " ", size, " eager ", eager);
          // New values each time, which a stale graph would not follow.
          for (int run = 0; run < 3; ++run) {
            const Tensor x = Tensor::random(TinyModel::input(size).shape(), run);
            CHECK(relative_error(gpu.run(x).to_vector(), cpu.run(x).to_vector()) < precision.error);
          }
        }
      }
    }
  }
}

TEST_CASE("inputs and outputs may be views at any offset") {
  const TinyModel tiny = tiny_model("resnet_basic");
  const Tensor images = Tensor::random({3, 3, 17, 15});
  const std::vector<float> expected =
      Model(tiny.network(), {}).run(images.slice(0, 1, 2)).to_vector();
  for (const bool eager : {false, true}) {
    const Tensor outputs = Tensor::zeros({3, std::ssize(expected)}).to("cuda");
    Model(tiny.network(), {.device = "cuda", .eager = eager})
        .run(images.to("cuda").slice(0, 1, 2), outputs.slice(0, 1, 2));
    CHECK(relative_error(outputs.select(0, 1).to_vector(), expected) < 1e-4);
    CHECK(outputs.select(0, 2).to_vector() == std::vector<float>(expected.size()));
  }
}

TEST_CASE("wrapped device memory may start anywhere, and have strides") {
  const Tensor whole = Tensor::from({7}, {0, 1, 2, 3, 4, 5, 6}).to("cuda");
  ExternalMemory memory = whole.slice(0, 1, 7).memory();
  const Model twice("twice", [](const Tensor& x) { return x + x; }, {.device = "cuda"});
  CHECK(twice.run(Tensor::wrap(memory)).to_vector() == std::vector<float>{2, 4, 6, 8, 10, 12});
  memory.shape = {3};
  memory.strides = {2};
  const Tensor odd = from_dlpack(to_dlpack(Tensor::wrap(memory)));
  CHECK(odd.device() == whole.device());
  CHECK(twice.run(odd).to_vector() == std::vector<float>{2, 6, 10});
}

TEST_CASE("a tensor may cross threads and outlive its context") {
  const Tensor x = std::async(std::launch::async, [] {
                     const Context context({.device = "cuda"});
                     return Tensor::from({2}, {1, 2}).to("cuda") * 3.0F;
                   }).get();
  CHECK((x + 1.0F).to_vector() == std::vector<float>{4, 7});
}

TEST_CASE("a model's code may use another context") {
  const auto forward = [](const Tensor& x) {
    const Tensor doubled = x * 2.0F;
    const Context inner({.device = "cuda"});
    return doubled + 1.0F;
  };
  const Model model("nested", forward, {.device = "cuda", .eager = true});
  CHECK(model.run(Tensor::from({2}, {1, 2})).to_vector() == std::vector<float>{3, 5});
}

TEST_CASE("threads may run one model at once") {
  const TinyModel tiny = tiny_model("vit_timm");
  const Model cpu(tiny.network(), {});
  const Model gpu(tiny.network(), {.device = "cuda"});
  const auto worst_error = [&](int thread) {
    double worst = 0;
    for (int run = 0; run < 6; ++run) {
      const Tensor x = Tensor::random({1 + run % 2, 3, 16, 16}, 10 * thread + run);
      const double error = relative_error(gpu.run(x).to_vector(), cpu.run(x).to_vector());
      if (!(error <= worst)) worst = error;
    }
    return worst;
  };
  std::vector<std::future<double>> threads(4);
  for (int i = 0; i < 4; ++i) threads[i] = std::async(std::launch::async, worst_error, i);
  for (auto& thread : threads) CHECK(thread.get() < 1e-4);
}

TEST_CASE("a session gets every step of every run, first launched and then replayed") {
  for (const bool eager : {false, true}) {
    const Model model(tiny_model("resnet_basic").network(), {.device = "cuda", .eager = eager});
    const Tensor x = Tensor::random({2, 3, 16, 16}).to("cuda");
    model.prepare(x.shape());
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    for (int i = 0; i < 3; ++i) {
      const Profiler::Run run(profiler);
      model.run(x);
    }
    const Result result = profiler.report().results.at(0);
    CHECK(result.device == "cuda:0");
    CHECK(result.ops.size() > 10);
    for (const OpStats& op : result.ops) {
      CHECK(op.calls == 3);
      CHECK(op.time_ms.min > 0);
      CHECK(op.live_bytes > 0);
    }
  }
}

TEST_CASE("running out of memory leaves the model usable") {
  const Model model(tiny_model("resnet_basic").network(), {.device = "cuda"});
  CHECK(contains(message_of<OutOfMemory>([&] {
                   model.prepare({50'000'000, 3, 224, 224});
                 }),
                 "not enough memory on cuda:0"));
  CHECK(model.run(Tensor::random({2, 3, 16, 16})).size(0) == 2);
}

}  // namespace tenscope::testing
