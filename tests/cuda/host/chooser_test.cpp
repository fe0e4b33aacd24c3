// How candidates are checked, timed and remembered.
#include <doctest/doctest.h>

#include <cstring>

#include "stand_in.hpp"
#include "support/op_cases.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/detail/stream.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

// A convolution, which has cuBLASLt's two plans and then cuDNN's two.
struct Trials : FreshStandIn {
  Trials() { choice.set(KernelChoice::trials); }

  struct Outcome {
    std::string kernel;
    std::vector<std::string> warnings;
    bool was_tried;
  };

  /// Loads and runs the model anew, and checks its results.
  Outcome load() const {
    const auto forward = [&](const Tensor& in) { return relu(conv2d(in, weight, {}, {1, 1})); };
    const Model model("conv", forward, {.device = "cuda"});
    CHECK(relative_error(model.run(x).to_vector(), forward(x).to_vector()) < 1e-5);
    const Profiler profiler;
    const Profiler::Binding binding(profiler);
    model.run(x);
    const auto backend = detail::ModelAccess::executor(model).backend();
    Outcome outcome{"", backend->warnings(), backend->tuning().ms > 0};
    const Report report = profiler.report();
    for (const Result& result : report.results) {
      for (const OpStats& op : result.ops) outcome.kernel += op.kind == "conv2d" ? op.kernel : "";
    }
    return outcome;
  }

  /// Makes cuDNN's second plan by far the fastest.
  void favour(const Conduct& conduct = {}) {
    gpu.conduct = [=](PlanName plan) {
      return plan.is_convolution && plan.variant == 1 ? conduct : Conduct{.ticks = 10};
    };
  }

  std::filesystem::path file() const {
    return std::filesystem::directory_iterator(choice.cache.path() / "tenscope")->path();
  }

  Tensor x = Tensor::random({2, 8, 20, 21});
  Tensor weight = Tensor::random({8, 8, 3, 3});
};

}  // namespace

TEST_CASE_FIXTURE(Trials, "the fastest candidate is chosen once for a GPU and its libraries") {
  favour();
  const Outcome first = load();
  CHECK(first.kernel == "cudnn#2");
  CHECK(first.warnings.empty());
  CHECK(first.was_tried);

  gpu.conduct = [](PlanName plan) { return Conduct{.ticks = plan.variant == 0 ? 20 : 10}; };
  const Outcome again = load();
  CHECK(again.kernel == "cudnn#2");
  CHECK_FALSE(again.was_tried);

  gpu.has_cudnn = false;
  CHECK(load().kernel == "im2col_cublaslt#2");
}

TEST_CASE_FIXTURE(Trials, "a candidate that gives wrong values is rejected with a warning") {
  std::string fault;
  SUBCASE("all of them") {
    favour({.spoil = [](void* result, int64_t bytes) { std::memset(result, 0, bytes); }});
    fault = "where the host computes";
  }
  SUBCASE("one of them") {
    favour({.spoil = [](void* result, int64_t) { static_cast<float*>(result)[1234] += 0.01F; }});
    fault = "differs from the simple kernel by 0.01";
  }
  SUBCASE("one NaN") {
    favour({.spoil = [](void* result, int64_t) { static_cast<float*>(result)[1234] = NAN; }});
    fault = "NaN";
  }
  SUBCASE("an overrun") {
    favour(
        {.spoil = [](void* result, int64_t bytes) { static_cast<float*>(result)[bytes / 4] = 0; }});
    fault = "writes outside its result";
  }
  SUBCASE("an error") {
    favour({.is_refused = true});
    fault = "cudnnBackendExecute failed";
  }
  for (int loads = 0; loads < 2; ++loads) {
    const Outcome outcome = load();
    CHECK(outcome.kernel == "cudnn");
    REQUIRE(outcome.warnings.size() == 1);
    INFO(outcome.warnings[0]);
    CHECK(contains(outcome.warnings[0], "cudnn#2 was rejected for conv2d of [2, 8, 20, 21]"));
    CHECK(contains(outcome.warnings[0], fault));
  }
}

TEST_CASE_FIXTURE(Trials, "if no kernel passes, the error says what to do") {
  gpu.conduct = [](PlanName) {
    return Conduct{.spoil = [](void* result, int64_t bytes) { std::memset(result, 0, bytes); }};
  };
  CHECK(contains(message_of<Unavailable>([&] { load(); }), "TENSCOPE_CUDA_SIMPLE=1"));
  favour();
  CHECK(load().kernel == "im2col_cublaslt");
}

TEST_CASE_FIXTURE(Trials, "a candidate that loses the GPU is not tried again") {
  favour({.spoil = [](void*, int64_t) { throw detail::DeviceLost("an illegal address"); }});
  CHECK_THROWS_AS(load(), detail::DeviceLost);
  const Outcome next = load();
  CHECK(next.kernel == "cudnn");
  CHECK(contains(next.warnings.at(0), "an illegal address"));
}

TEST_CASE_FIXTURE(Trials, "a trial that ended with its process gets one more try") {
  const auto die_in_trial = [&] {
    const std::string lines = read_bytes(file());
    std::ofstream(file()) << lines.substr(0, lines.rfind("\tcudnn#2\tcleared") + 12);
  };
  favour();
  load();
  die_in_trial();
  const Outcome second = load();
  CHECK(second.kernel == "cudnn#2");
  CHECK(second.warnings.empty());
  die_in_trial();
  const Outcome third = load();
  CHECK(third.kernel == "cudnn");
  CHECK(contains(third.warnings.at(0), "its process ended during two trials"));
  CHECK_FALSE(load().was_tried);
}

TEST_CASE_FIXTURE(Trials, "if cuDNN fails to plan, the other kernels are used, with a warning") {
  gpu.before_call = [](std::string_view call) {
    if (call == "plan convolution") throw Unavailable("cudnnCreate failed");
  };
  const Outcome outcome = load();
  CHECK(outcome.kernel.starts_with("im2col_cublaslt"));
  CHECK(contains(outcome.warnings.at(0), "cudnnCreate failed"));
}

TEST_CASE_FIXTURE(Trials, "a file of format 1 is read") {
  const std::string name = "cuda-v1-Stand-in-driver13000-both-sm90.tsv";
  choice.cache.write("tenscope/" + name, read_bytes(fixture("gpus/" + name)));
  const Outcome outcome = load();
  CHECK(outcome.kernel == "cudnn#2");
  CHECK_FALSE(outcome.was_tried);
}

TEST_CASE_FIXTURE(Trials, "choices that cannot be saved are used, with a warning") {
  choice.cache.write("tenscope", "a file in the folder's place");
  favour();
  const Outcome outcome = load();
  CHECK(outcome.kernel == "cudnn#2");
  CHECK(contains(outcome.warnings.at(0), "cannot be kept"));
}

TEST_CASE_FIXTURE(Trials, "without room for a trial, the simple kernel is used for now") {
  favour();
  int allocations = 0;
  gpu.before_call = [&](std::string_view call) {
    if (call == "allocate" && ++allocations == 2) throw OutOfMemory("planted");
  };
  const Outcome outcome = load();
  CHECK(outcome.kernel == "im2col_cublaslt");
  CHECK(contains(outcome.warnings.at(0), "no room"));
  CHECK(load().kernel == "cudnn#2");
}

TEST_CASE_FIXTURE(Trials, "every right candidate passes its trial" * doctest::test_suite("slow")) {
  gpu.conduct = [](PlanName plan) { return Conduct{.ticks = plan.is_convolution ? 1 : 3}; };
  for (const std::string precision : {"fp32", "fp16", "bf16"}) {
    const Tolerance tolerance = precision == "fp32" ? Tolerance{} : Tolerance{3e-2, 1e-1};
    for (const char* prefix :
         {"attention in tiles with a", "conv_transpose2d", "grouped conv2d of 3", "linear in packs",
          "linear, gelu", "conv2d + residual", "matmul"}) {
      const OpCheck check =
          check_all_ops({.device = "cuda", .precision = precision}, tolerance, prefix);
      for (const std::string& failure : check.failures) FAIL_CHECK(failure);
    }
  }
  std::map<std::string, int> events;
  std::ifstream lines(file());
  for (std::string line; std::getline(lines, line);) {
    CHECK_MESSAGE(!contains(line, "\trejected"), line);
    for (const char* name : {"fused_attention", "cublaslt_gelu_tanh", "cudnn"}) {
      events[name] += contains(line, std::string("\t") + name + "\tchosen") ? 1 : 0;
    }
  }
  for (const auto& [name, count] : events) CHECK_MESSAGE(count > 0, name, " was never chosen");
}

}  // namespace tenscope::testing
