#include "cpu/cpu_backend.hpp"

#include <fmt/format.h>

#include "cpu/ceilings.hpp"
#include "cpu/kernel_set.hpp"
#include "cpu/shared_ops.hpp"
#include "tenscope/detail/system.hpp"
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
  throw InvalidInput(fmt::format("unknown kernel set \"{}\"; use tuned or blas", name));
}

template <class Kind>
const Kind* as(const Op& op) {
  return dynamic_cast<const Kind*>(&op);
}

void require_f32(const Op& op, const Operands& operands) {
  for (const Tensor& input : operands.inputs) {
    if (input.dtype() == DType::f32) continue;
    throw Unavailable(fmt::format("{}: the CPU computes in f32, but an operand holds {}", op.kind(),
                                  to_string(input.dtype())));
  }
}

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(ContextOptions options)
      : options_(std::move(options)), set_(make_kernel_set(options_.kernels, options_.threads)) {}

  const ContextOptions& options() const override { return options_; }
  Device device() const override { return {}; }
  std::unique_ptr<Queue> make_queue() const override { return cpu::make_queue(options_.threads); }
  std::unique_ptr<MemorySource> make_memory() const override { return make_host_memory(); }

  Kernel make_kernel(const Op& op, Operands& operands) const override {
    if (const auto* it = as<CopyOp>(op)) return cpu::make_kernel(*it, operands);
    if (const auto* it = as<ConcatOp>(op)) return cpu::make_kernel(*it, operands);
    require_f32(op, operands);
    if (const auto* it = as<HelperOp>(op)) return it->make_kernel(operands);
    if (const auto* it = as<Conv2dOp>(op)) return set_->conv2d(*it, operands);
    if (const auto* it = as<LinearOp>(op))
      return set_->product(as_product(*it, operands), operands);
    if (const auto* it = as<MatmulOp>(op))
      return set_->product(as_product(*it, operands), operands);
    if (as<AttentionOp>(op) != nullptr) return set_->attention(operands);

    const RowKernels& rows = set_->rows();
    if (const auto* it = as<ActivationOp>(op)) return cpu::make_kernel(*it, operands, rows);
    if (const auto* it = as<ArithmeticOp>(op)) return cpu::make_kernel(*it, operands, rows);
    if (const auto* it = as<BatchNormOp>(op)) return cpu::make_kernel(*it, operands, rows);
    if (const auto* it = as<LayerNormOp>(op)) return cpu::make_kernel(*it, operands, rows);
    if (const auto* it = as<SoftmaxOp>(op)) return cpu::make_kernel(*it, operands, rows);
    if (const auto* it = as<Pool2dOp>(op)) return cpu::make_kernel(*it, operands, rows);
    if (const auto* it = as<ReduceOp>(op)) return cpu::make_kernel(*it, operands, rows);
    throw Unavailable(fmt::format("the CPU has no kernel for the op \"{}\"", op.kind()));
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
