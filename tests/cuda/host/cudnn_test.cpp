// The real cuDNN plans for a GPU that is only described. That proves the descriptors, not the
// values.
#ifdef TENSCOPE_HAS_CUDNN
#include "cuda/nvidia/cudnn.hpp"

#include <doctest/doctest.h>
#include <fmt/ranges.h>

#include "cuda/nvidia/cudnn_backend.hpp"
#include "stand_in.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

using detail::cuda::CudnnDescriptor;
using detail::cuda::LibraryPlans;

bool uses_tensor_cores(const std::shared_ptr<const detail::cuda::LibraryPlan>& plan) {
  const CudnnDescriptor engine =
      static_cast<const detail::cuda::CudnnPlan&>(*plan)
          .descriptor
          .read_parts(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                      1)
          .at(0)
          .read_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1)
          .at(0);
  const auto notes =
      engine.read(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                  std::vector<cudnnBackendNumericalNote_t>(CUDNN_NUMERICAL_NOTE_TYPE_COUNT));
  return std::ranges::count(notes, CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
}

struct DescribedH100 : FreshStandIn {
  DescribedH100() {
    gpu.is_dry = true;
    gpu.facts.memory_bytes = int64_t{16} << 30;
    choice.set(KernelChoice::unchecked);
  }

  /// Plans all that the stand-in was asked for, and gives the share that may use tensor cores.
  double plan_all() {
    const auto asked = std::exchange(gpu.planned_convolutions, {});
    REQUIRE(!asked.empty());
    double on_tensor_cores = 0;
    for (const auto& it : asked) {
      const LibraryPlans plans = planner.plan(it, int64_t{128} << 20);
      CHECK_MESSAGE(!plans.empty(), fmt::format("no plan for {} and {}", it.x, it.weight));
      on_tensor_cores += std::ranges::any_of(plans, uses_tensor_cores) ? 1 : 0;
    }
    MESSAGE(asked.size(), " convolutions, ", on_tensor_cores, " on tensor cores");
    return on_tensor_cores / static_cast<double>(asked.size());
  }

  detail::cuda::CudnnPlanner planner{read_bytes(fixture("gpus/h100.json"))};
};

}  // namespace

// They have a CTest entry of their own.
TEST_SUITE("cudnn" * doctest::skip()) {
  TEST_CASE_FIXTURE(DescribedH100,
                    "each convolution of the ResNets gets a plan, with its epilogue") {
    for (const std::string precision : {"fp32", "tf32", "fp16", "bf16"}) {
      CAPTURE(precision);
      for (const char* name : {"resnet18", "resnet50"}) {
        const Model model = load_model(name, {.device = "cuda", .precision = precision});
        for (const int64_t batch : {1, 64}) model.output_shape({batch, 3, 224, 224});
      }
      CHECK(std::ranges::all_of(gpu.planned_convolutions, &detail::cuda::Convolution::has_bias));
      const double share = plan_all();
      CHECK((precision == "fp32" ? share == 0 : share > 0.9));
    }
  }

  TEST_CASE_FIXTURE(DescribedH100, "grouped and transposed convolutions get plans") {
    for (const std::string precision : {"fp32", "tf32", "fp16", "bf16"}) {
      CAPTURE(precision);
      const Context context({.device = "cuda", .precision = precision});
      const Tensor x = Tensor::empty({2, 64, 28, 28}).to("cuda");
      const auto zeros = [](const Shape& shape) { return Tensor::zeros(shape).to("cuda"); };
      conv2d(x, zeros({64, 1, 3, 3}), {}, {.padding = 1, .groups = 64});
      conv2d(x, zeros({128, 16, 3, 3}), {}, {.padding = 1, .groups = 4});
      conv_transpose2d(x, zeros({64, 32, 2, 2}), {}, {.stride = 2});
      conv_transpose2d(x, zeros({64, 16, 3, 3}), {}, {2, 1, 1, 1, 2});
      CHECK(gpu.planned_convolutions.size() == 4);
      plan_all();
    }
  }
}

}  // namespace tenscope::testing
#endif
