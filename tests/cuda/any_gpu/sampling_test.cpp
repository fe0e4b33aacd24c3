// Ops whose CPU kernels the ONNX standard's own cases check: here the GPU must give the same.
#include <doctest/doctest.h>

#include "support/checks.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/detail/ops/sampling.hpp"
#include "tenscope/detail/ops/selection.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::testing {
namespace {

// Compares the op's result `index`, and gives its kernel.
template <class Op>
std::string check_against_cpu(const Op& op, std::vector<Tensor> inputs, size_t index = 0) {
  const auto run = [&] { return detail::apply_all(std::make_shared<Op>(op), inputs, {})[index]; };
  const std::vector<float> expected = run().to_vector();
  for (Tensor& input : inputs) input = input.to("cuda");
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  CHECK(relative_error(run().to_vector(), expected) < 1e-5);
  const Report report = profiler.report();
  for (const Result& result : report.results) {
    const auto step = std::ranges::find(result.ops, op.kind(), &OpStats::kind);
    if (step != result.ops.end()) return step->kernel;
  }
  return "";
}

TEST_CASE("sampling at given places") {
  const Tensor images = Tensor::random({2, 3, 5, 6});
  for (int i = 0; i < 9; ++i) {
    const detail::GridSampling how{static_cast<detail::GridSampling::Filter>(i % 3),
                                   static_cast<detail::GridSampling::Border>(i / 3), i % 2 == 0};
    check_against_cpu(detail::GridSampleOp(how), {images, Tensor::random({2, 4, 3, 2}, i)});
  }
  detail::RoiAlignOp bins;
  bins.height = bins.width = 2;
  for (const bool takes_max : {false, true}) {
    bins.takes_max = takes_max;
    check_against_cpu(bins, {images, Tensor::from({2, 4}, {0, 0, 4, 3, 1.5F, 0.2F, 7, 4}),
                             Tensor::from({2}, {1, 0}).to(DType::i64)});
  }
}

TEST_CASE("a seed gives the same noise on every device") {
  for (const bool normal : {false, true})
    check_against_cpu(detail::RandomOp({7, 9}, 3, normal), {Tensor::full({}, 5).to(DType::i64)});
}

TEST_CASE("ops whose work depends on data run on the host, and say so") {
  const Tensor flags = Tensor::from({2, 3}, {0, 1, 1, 0, 0, 1}).to(DType::boolean);
  CHECK(contains(check_against_cpu(detail::NonZeroOp(3), {flags}), "host"));
  const Tensor rows = Tensor::from({4, 1}, {3, 1, 3, 2});
  CHECK(contains(check_against_cpu(detail::UniqueOp(true), {rows}, 1), "host"));
  const Tensor boxes = Tensor::from({1, 3, 4}, {0, 0, 1, 1, 0, 0.1F, 1, 1.1F, 5, 5, 6, 6});
  const std::vector<Tensor> inputs = {boxes, Tensor::from({1, 1, 3}, {0.8F, 0.9F, 0.7F}),
                                      Tensor::full({}, 0.5F), Tensor::full({}, 0)};
  for (const size_t index : {0, 1})
    CHECK(contains(check_against_cpu(detail::SuppressionOp(2, false), inputs, index), "host"));
}

}  // namespace
}  // namespace tenscope::testing
