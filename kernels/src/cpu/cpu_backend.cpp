#include "cpu/cpu_backend.hpp"

#include <fmt/format.h>

#include "cpu/ceilings.hpp"
#include "cpu/kernel_set.hpp"
#include "cpu/shared_ops.hpp"
#include "kernel_among.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/detail/user_op.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail::cpu {
namespace {

constexpr int kMostThreads = 4096;

std::unique_ptr<KernelSet> make_kernel_set(std::string_view name, int threads) {
  constexpr std::string_view kTargeted = "tuned:";
  if (name == "blas") return make_blas_set(threads);
  if (name == "tuned") return make_tuned_set({}, threads);
  if (name.starts_with(kTargeted) && name != kTargeted) {
    return make_tuned_set(name.substr(kTargeted.size()), threads);
  }
  throw InvalidInput(fmt::format("unknown kernel set {}; use tuned or blas", in_quotes(name)));
}

void require_f32(const Op& op, const Operands& operands) {
  for (const Tensor& input : operands.inputs) {
    if (input.dtype() == DType::f32) continue;
    throw Unavailable(fmt::format("{}: the CPU computes in f32, but an operand holds {}", op.kind(),
                                  to_string(input.dtype())));
  }
}

// Products and rows of floats are what the kernel sets differ in.
std::optional<Kernel> kernel_of_set(const KernelSet& set, const Op& op, Operands& operands) {
  const auto make = [&]<class Kind>(const Kind& known) {
    constexpr bool kTakesIntegers =
        std::is_same_v<Kind, ArithmeticOp> || std::is_same_v<Kind, CumulativeSumOp>;
    if (!kTakesIntegers || is_floating(operands.output.dtype)) require_f32(op, operands);
    if constexpr (std::is_same_v<Kind, HelperOp>) {
      return known.make_kernel(operands);
    } else if constexpr (std::is_same_v<Kind, Conv2dOp>) {
      return set.conv2d(known, operands);
    } else if constexpr (std::is_same_v<Kind, LinearOp> || std::is_same_v<Kind, MatmulOp>) {
      return set.product(as_product(known, operands), operands);
    } else if constexpr (std::is_same_v<Kind, AttentionOp>) {
      return set.attention(known, operands);
    } else if constexpr (std::is_same_v<Kind, CumulativeSumOp>) {
      return make_kernel(known, operands);
    } else {
      return make_kernel(known, operands, set.rows());
    }
  };
  return kernel_among<HelperOp, Conv2dOp, LinearOp, MatmulOp, AttentionOp, ActivationOp,
                      ArithmeticOp, BatchNormOp, LayerNormOp, SoftmaxOp, Pool2dOp, ReduceOp,
                      CumulativeSumOp>(op, make);
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(ContextOptions options)
      : options_(std::move(options)), set_(make_kernel_set(options_.kernels, options_.threads)) {}

  const ContextOptions& options() const override { return options_; }
  Device device() const override { return {}; }
  std::unique_ptr<Queue> make_queue() const override { return cpu::make_queue(options_.threads); }
  std::unique_ptr<MemorySource> make_memory() const override { return make_host_memory(); }

  void fuse(Graph& graph) const override { set_->fuse(graph); }

  Kernel make_kernel(const Op& op, Operands& operands) const override {
    if (const auto* own = dynamic_cast<const UserOp*>(&op)) return own->make_kernel(operands);
    auto kernel = kernel_among<CopyOp, ConcatOp, PadOp, GatherOp, CompareOp, SelectOp>(
        op, [&](const auto& known) { return cpu::make_kernel(known, operands); });
    if (!kernel) kernel = kernel_of_set(*set_, op, operands);
    if (kernel) return std::move(*kernel);
    throw Unavailable(fmt::format("the CPU has no kernel for the op {}", in_quotes(op.kind())));
  }

  Ceilings measure_ceilings() const override { return cpu::measure_ceilings(options_.threads); }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings = set_->warnings();
    const int most = std::min(usable_cores(), pool_thread_limit());
    if (options_.threads > most) {
      warnings.push_back(fmt::format("{} threads were asked for, but only {} can run at once here",
                                     options_.threads, most));
    }
    return warnings;
  }

 private:
  ContextOptions options_;
  std::unique_ptr<KernelSet> set_;
};

}  // namespace

std::shared_ptr<const Backend> make_backend(ContextOptions options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw InvalidInput(fmt::format("the thread count is {}, but must be from 1 to {}",
                                   options.threads, kMostThreads));
  }
  if (options.precision != "fp32") {
    throw Unavailable(fmt::format("the CPU has no {} kernels; use fp32", options.precision));
  }
  if (options.threads == 0) options.threads = usable_cores();
  return std::make_shared<CpuBackend>(std::move(options));
}

}  // namespace tenscope::detail::cpu
