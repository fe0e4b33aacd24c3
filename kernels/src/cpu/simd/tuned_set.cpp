#include <fmt/format.h>

#include "cpu/blas/grouped.hpp"
#include "cpu/kernel_set.hpp"
#include "cpu/shared_ops.hpp"
#include "cpu/simd/tuned_ops.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail::cpu {
namespace {

// With fewer channels a segment is too short to repay finding it. Writing the padding out first
// makes each line of the window one segment.
constexpr int64_t kFewChannels = 8;

class TunedSet final : public KernelSet {
 public:
  explicit TunedSet(const Tuned& tuned) : tuned_(tuned) {}

  const RowKernels& rows() const override { return tuned_.simd.rows; }

  void fuse(Graph& graph) const override { fuse_separable(tuned_, graph); }

  Kernel product(const Product& product, Operands& operands) const override {
    return make_gemm(tuned_, product, operands);
  }

  Kernel conv2d(const Conv2dOp& op, Operands& operands) const override {
    if (op.options.groups > 1) {
      if (auto depthwise = make_depthwise(tuned_, op, operands)) return std::move(*depthwise);
      return make_grouped(tuned_, op, operands);
    }
    if (auto winograd = make_winograd(tuned_, op, operands)) return std::move(*winograd);
    Conv2dOp direct = op;
    if (operands.inputs[ProductOp::kX].size(1) < kFewChannels && op.options.padding.width > 0) {
      operands.transform(ProductOp::kX, make_pad_op(op.options.padding));
      direct.options.padding = 0;
    }
    return KernelSet::conv2d(direct, operands);
  }

  Kernel attention(const AttentionOp& op, Operands& operands) const override {
    return make_attention(tuned_, op, operands);
  }

 private:
  Tuned tuned_;
};

}  // namespace

std::unique_ptr<KernelSet> make_tuned_set(std::string_view target, int threads) {
  for (const SimdKernels* simd : supported_simd_kernels()) {
    if (target.empty() || target == simd->name)
      return std::make_unique<TunedSet>(Tuned{*simd, threads});
  }
  throw Unavailable(fmt::format("this CPU has no SIMD target {}; it has {}", in_quotes(target),
                                fmt::join(simd_targets(), ", ")));
}

}  // namespace tenscope::detail::cpu
