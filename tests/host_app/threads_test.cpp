// One model under many callers.
#include <doctest/doctest.h>

#include "host_app/service.hpp"
#include "support/tiny_models.hpp"

namespace tenscope::testing {
namespace {

constexpr int kCallers = 8;

void check_same_logits(const char* name, const ModelOptions& options) {
  INFO(std::string(name), " ", options.kernels, " eager ", options.eager, " threads ",
       options.threads);
  std::vector<Tensor> inputs;
  std::vector<std::vector<float>> expected;
  const Model alone(tiny_model(name).network(), options);
  for (const int64_t batch : {1, 2, 3, 5}) {
    inputs.push_back(Tensor::random({batch, 3, 32, 32}, batch));
    expected.push_back(alone.run(inputs.back()).to_vector());
  }
  // Not prepared, so that the callers also race to plan and to load.
  const Model shared(tiny_model(name).network(), options);
  on_threads(kCallers, [&](int caller) {
    for (size_t run = 0; run < inputs.size(); ++run) {
      const size_t which = (caller + run) % inputs.size();
      CHECK(shared.run(inputs[which]).to_vector() == expected[which]);
    }
  });
}

}  // namespace

TEST_CASE("eight threads on one model give the same logits as one, bit for bit") {
  for (const char* name : {"resnet_bottleneck", "vit_timm"}) {
    for (const char* kernels : {"tuned", "blas"}) {
      check_same_logits(name, {.kernels = kernels, .threads = 1});
      check_same_logits(name, {.kernels = kernels, .threads = 2});
      check_same_logits(name, {.kernels = kernels, .threads = 1, .eager = true});
    }
  }
}

TEST_CASE("requests on eight threads each see their own ops and peak") {
  const Model model = small_mlp({.kernels = "blas", .threads = 1});
  model.prepare({kCallers, 16}, kCallers);
  RollingProfile rolling;
  on_threads(kCallers, [&](int caller) {
    const int64_t batch = caller + 1;
    const Tensor x = Tensor::random({batch, 16});
    for (int run = 0; run < 20; ++run) {
      Request request;
      model.run(x);
      const RequestProfile profile = request.close();
      CHECK(profile.ops().size() == 2);
      CHECK(profile.ops().front().flops == 2 * batch * 16 * 32);
      // The hidden values and the output. The weights and the input were there before.
      CHECK(profile.peak_bytes() == batch * (32 + 4) * 4);
      rolling.add(profile);
    }
  });
  const RollingSummary summary = rolling.summary().value();
  CHECK(summary.requests == 160);
  CHECK(summary.peak_bytes.p50 == 4.5 * 144);
  CHECK(summary.ops.size() == 2);
}

TEST_CASE("a request that loads the weights has them in its peak") {
  const Model model = small_mlp({.threads = 1});
  const Tensor x = Tensor::random({1, 16});
  const auto peak_bytes = [&] {
    Request request;
    model.run(x);
    return request.close().peak_bytes();
  };
  constexpr int kWeightBytes = (16 * 32 + 32 + 32 * 4 + 4) * 4;
  CHECK(peak_bytes() > kWeightBytes);
  CHECK(peak_bytes() < kWeightBytes);
}

}  // namespace tenscope::testing
