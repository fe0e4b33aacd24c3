// The full-size models, against counts taken with PyTorch.
#include <doctest/doctest.h>

#include "tenscope/tenscope.hpp"

namespace tenscope {
namespace {

Result measured(const char* name, const ModelOptions& options, int64_t batch = 1) {
  return profile(load_model(name, options), {.batch_sizes = {batch}, .warmup = 0, .iterations = 1})
      .results.at(0);
}

TEST_CASE("a run's steps add up to PyTorch's FLOPs, eager or planned, on either kernel set") {
  for (const auto& [name, parameters, flops] :
       std::initializer_list<std::tuple<const char*, int64_t, int64_t>>{
           {"resnet18", 11'689'512, 3'628'146'688},
           {"resnet50", 25'557'032, 8'178'368'512},
           {"vit_b_16", 86'567'656, 35'127'656'448}}) {
    for (const char* kernels : {"tuned", "blas"}) {
      for (const bool eager : {false, true}) {
        const Result result = measured(name, {.kernels = kernels, .eager = eager});
        INFO(result.model, " ", result.kernels, " ", result.mode);
        int64_t sum = 0;
        for (const OpStats& op : result.ops) sum += op.flops;
        CHECK(result.parameters == parameters);
        CHECK(result.flops == flops);
        CHECK(result.macs == flops / 2);
        CHECK(sum == flops);
      }
    }
  }
}

TEST_CASE("FLOPs are per batch, and Winograd executes fewer") {
  const Result result = measured("resnet18", {}, 3);
  CHECK(result.flops == 3 * 3'628'146'688);
  CHECK(result.executed_flops < result.flops * 2 / 3);
}

TEST_CASE("ResNet-50 at batch 1 needs at most 12 MiB of activations, and allocates nothing") {
  const Result result = measured("resnet50", {.threads = 2});
  const MemoryBytes memory = result.memory_bytes.value();
  // The first block's input and output, 64 and 256 channels of 56 x 56, are alive together.
  CHECK(memory.activations >= (64 + 256) * 56 * 56 * 4);
  CHECK(memory.reserved - memory.weights <= 12 << 20);
  CHECK(memory.peak == memory.weights + memory.activations + memory.scratch);
  CHECK(result.allocations_per_run == 0);
}

}  // namespace
}  // namespace tenscope
