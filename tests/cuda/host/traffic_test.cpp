// What the built-in models ask of a GPU in fp16 at batch 64, counted in a dry run.
#include <doctest/doctest.h>

#include "stand_in.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

struct Traffic {
  int64_t launches;
  double gigabytes;
};

struct DryRun : FreshStandIn {
  Traffic count(const char* name, KernelChoice::Mode mode) {
    gpu.is_dry = true;
    gpu.facts.memory_bytes = int64_t{16} << 30;
    choice.set(mode);
    const Model model = load_model(name, {.device = "cuda", .precision = "fp16"});
    const Tensor x = Tensor::empty({64, 3, 224, 224}).to("cuda");
    const Tensor out = model.run(x);
    gpu.launches = gpu.moved_bytes = 0;
    model.run(x, out);
    const Traffic traffic{gpu.launches, static_cast<double>(gpu.moved_bytes) / 1e9};
    MESSAGE(std::string(name), ": ", traffic.launches, " launches, ", traffic.gigabytes, " GB");
    return traffic;
  }
};

}  // namespace

// The simple kernels' figures were counted separately, from the plans, and so check the counting.
TEST_CASE_FIXTURE(DryRun,
                  "ViT-B moves at most 7 GB in 100 launches" * doctest::test_suite("slow")) {
  const Traffic simple = count("vit_b_16", KernelChoice::simple);
  CHECK(simple.launches == 152);
  // 14.5 GB for twelve whole blocks, less most of the last, which needs only the class token.
  CHECK(simple.gigabytes > 14.5 * 11 / 12);
  CHECK(simple.gigabytes < 14.5 * 11.5 / 12);
  const Traffic fast = count("vit_b_16", KernelChoice::unchecked);
  CHECK(fast.launches <= 100);
  CHECK(fast.gigabytes <= 7);
}

TEST_CASE_FIXTURE(DryRun, "ResNet-50 moves at most 4 GB" * doctest::test_suite("slow")) {
  const Traffic simple = count("resnet50", KernelChoice::simple);
  CHECK(simple.launches == 109);
  CHECK(simple.gigabytes == doctest::Approx(7.3).epsilon(0.02));
  CHECK(count("resnet50", KernelChoice::unchecked).gigabytes <= 4);
}

}  // namespace tenscope::testing
