// What the back end asks of the driver, and what it does when the driver fails.
#include <doctest/doctest.h>

#include "cuda/capture_guard.hpp"
#include "stand_in.hpp"
#include "support/tiny_models.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/detail/stream.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

using detail::DeviceLost;
using detail::ModelAccess;
using detail::cuda::Gemm;

Model tiny_resnet(const ModelOptions& options) {
  return {tiny_model("resnet_basic").network(), options};
}

}  // namespace

TEST_CASE_FIXTURE(FreshStandIn, "a steady planned run is one graph launch and one wait") {
  const Model model = tiny_resnet({.device = "cuda"});
  const Tensor x = Tensor::random({1, 3, 16, 16}).to("cuda");
  const Tensor out = model.run(x);
  for (int run = 0; run < 2; ++run) model.run(x, out);
  gpu.calls.clear();
  model.run(x, out);
  CHECK(gpu.calls == decltype(gpu.calls){{"launch_graph", 1}, {"wait", 1}});
}

TEST_CASE_FIXTURE(FreshStandIn, "a steady eager run only launches, and waits once") {
  for (const char* name : {"resnet_bottleneck", "vit_timm"}) {
    const Model model(tiny_model(name).network(),
                      {.device = "cuda", .precision = "fp16", .eager = true});
    const Tensor x = Tensor::random({2, 3, 16, 16}).to("cuda");
    const Tensor out = model.run(x);
    gpu.calls.clear();
    model.run(x, out);
    CHECK(gpu.calls.erase("launch") + gpu.calls.erase("multiply") == 2);
    CHECK(gpu.calls == decltype(gpu.calls){{"copy", 1}, {"wait", 1}});
  }
}

TEST_CASE_FIXTURE(FreshStandIn, "an op's time is what its own kernels took") {
  const Tensor weight = Tensor::random({8, 8});
  const auto forward = [&](const Tensor& x) { return softmax(gelu(linear(x, weight))); };
  const Model model("two", forward, {.device = "cuda"});
  const Tensor x = Tensor::random({4, 8}).to("cuda");
  const Tensor out = model.run(x);
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  for (int run = 0; run < 4; ++run) {
    detail::RunTimes times;
    Tensor result = out;
    ModelAccess::executor(model).run({&x, 1}, {&result, 1}, &times);
    CHECK(times.device_ns == 3 * kTickNs);
    CHECK(times.enqueue_ns > 0);
  }
  CHECK(profiler.timing("linear").total_ms == doctest::Approx(4 * kTickNs * 2 / 1e6));
  CHECK(profiler.timing("softmax").total_ms == doctest::Approx(4 * kTickNs / 1e6));
}

TEST_CASE_FIXTURE(FreshStandIn, "a model's products suit tensor cores, and carry the epilogues") {
  gpu.is_dry = true;
  const auto check_planned = [&](const char* name) {
    gpu.planned.clear();
    load_model(name, {.device = "cuda", .precision = "fp16"}).output_shape({2, 3, 224, 224});
    for (const Gemm& gemm : gpu.planned) {
      for (const auto& matrix : {gemm.a, gemm.b, gemm.d}) {
        CHECK(matrix.rows % 8 == 0);
        CHECK(matrix.alignment_bytes >= 16);
      }
    }
  };
  check_planned("vit_b_16");
  check_planned("resnet50");
  CHECK(std::ranges::all_of(gpu.planned, &Gemm::has_bias));
  CHECK(std::ranges::any_of(gpu.planned, [](const Gemm& it) {
    return it.has_c() && it.activation == Gemm::Epilogue::relu;
  }));
}

TEST_CASE_FIXTURE(FreshStandIn, "only tf32 lets cuBLAS use TF32") {
  for (const std::string precision : {"fp32", "tf32", "fp16"}) {
    gpu.planned.clear();
    tiny_resnet({.device = "cuda", .precision = precision}).output_shape({1, 3, 16, 16});
    CHECK(std::ranges::count(gpu.planned, precision == "tf32", &Gemm::allows_tf32) ==
          std::ssize(gpu.planned));
    CHECK(!gpu.planned.empty());
  }
}

TEST_CASE_FIXTURE(FreshStandIn, "our kernels take over an epilogue that cuBLASLt lacks") {
  gpu.has_epilogues = false;
  const Tensor x = Tensor::random({2, 3, 19, 16});
  for (const auto kernels : {KernelChoice::simple, KernelChoice::unchecked}) {
    choice.set(kernels);
    CHECK(relative_error(tiny_resnet({.device = "cuda"}).run(x).to_vector(),
                         tiny_resnet({}).run(x).to_vector()) < 1e-5);
  }
  CHECK(gpu.calls["convolve"] > 0);
}

TEST_CASE_FIXTURE(FreshStandIn, "the next algorithm runs if cuBLASLt refuses one") {
  const Tensor x = Tensor::from({1, 2}, {1, 2}).to("cuda");
  const Context context({.device = "cuda"});
  gpu.conduct = [](PlanName plan) { return Conduct{.is_refused = plan.variant == 0}; };
  CHECK(linear(x, x).to_vector() == std::vector<float>{5});
  gpu.conduct = [](PlanName) { return Conduct{.is_refused = true}; };
  CHECK(contains(message_of<Unavailable>([&] { linear(x, x); }), "cuBLASLt cannot multiply"));
}

TEST_CASE("a capture refuses its own thread's allocations, and puts off its releases") {
  detail::cuda::CaptureGuard guard;
  int calls = 0;
  {
    const detail::cuda::CaptureGuard::Capture capture(guard);
    CHECK_THROWS_AS(guard.allocate([&] { ++calls; }), Unavailable);
    guard.release([&] { ++calls; });
    CHECK(calls == 0);
  }
  guard.allocate([&] { ++calls; });
  CHECK(calls == 2);
}

TEST_CASE_FIXTURE(FreshStandIn, "reserved bytes are the driver's, the workspace included") {
  gpu.workspace_bytes = 3 << 20;
  const int64_t before = gpu.held_bytes;
  {
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    const Model model = tiny_resnet({.device = "cuda"});
    model.run(Tensor::random({1, 3, 16, 16}));
    CHECK(ModelAccess::executor(model).allocator_stats().reserved_bytes == gpu.held_bytes - before);
    CHECK(profiler.report().results.at(0).memory_bytes->scratch >= gpu.workspace_bytes);
  }
  CHECK(gpu.held_bytes == before);
}

TEST_CASE_FIXTURE(FreshStandIn, "ops are named for NVIDIA's profilers") {
  tiny_resnet({.device = "cuda"}).run(Tensor::random({1, 3, 16, 16}));
  CHECK(std::ranges::count(gpu.ranges, "layer1.0.conv1 conv2d") == 1);
  CHECK(gpu.open_ranges == 0);
}

TEST_CASE_FIXTURE(FreshStandIn, "after any one call fails, the model runs on and nothing leaks") {
  const Tensor weight = Tensor::random({8, 8});
  const auto forward = [&](const Tensor& x) { return softmax(relu(linear(x, weight))); };
  const Tensor x = Tensor::random({4, 8});
  const std::vector<float> expected = forward(x).to_vector();
  const int64_t before = gpu.held_bytes;
  for (const bool eager : {false, true}) {
    for (int failing = 0, made = 1; made > failing; ++failing) {
      INFO("call ", failing, " eager ", eager);
      made = 0;
      gpu.before_call = [&](std::string_view) {
        if (made++ == failing) throw Unavailable("planted");
      };
      const Profiler profiler;
      const Profiler::Binding binding(profiler);
      const Model model("small", forward, {.device = "cuda", .eager = eager});
      int failures = 0;
      for (int run = 0; run < 4; ++run) {
        try {
          CHECK(relative_error(model.run(x).to_vector(), expected) < 1e-5);
        } catch (const Unavailable&) {
          ++failures;
        }
      }
      CHECK(failures == (made > failing ? 1 : 0));
      CHECK(gpu.open_ranges == 0);
    }
  }
  CHECK(gpu.held_bytes == before);
}

TEST_CASE_FIXTURE(FreshStandIn, "a lost device is reported as such, and can be let go of") {
  const int64_t before = gpu.held_bytes;
  {
    const Model model = tiny_resnet({.device = "cuda"});
    const Tensor x = Tensor::random({1, 3, 16, 16});
    model.run(x);
    gpu.before_call = [](std::string_view) { throw DeviceLost("planted"); };
    CHECK_THROWS_AS(model.run(x), DeviceLost);
  }
  CHECK(gpu.held_bytes == before);
}

TEST_CASE_FIXTURE(FreshStandIn, "tensors move between GPUs, and ops refuse to mix them") {
  const Tensor first = Tensor::from({2}, {1, 2}).to("cuda:0");
  const Tensor second = first.to("cuda:1");
  CHECK(to_string(second.device()) == "cuda:1");
  CHECK((second * 2.0F).to_vector() == std::vector<float>{2, 4});
  CHECK_THROWS_AS(first + second, InvalidInput);
  CHECK(contains(message_of<Unavailable>([&] { relu(first.to(DType::i32)); }), "holds i32"));
}

}  // namespace tenscope::testing
