#include "cpu/cpu_backend.hpp"

#include <fmt/format.h>

#include <cmath>

#include "cpu/algorithms.hpp"
#include "cpu/blas/eigen_rows.hpp"
#include "cpu/blas/openblas.hpp"
#include "cpu/ceilings.hpp"
#include "cpu/tuner.hpp"
#include "host/host_ops.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/detail/user_op.hpp"

namespace tenscope::detail::cpu {
namespace {

constexpr int kMostThreads = 4096;

// The tables are never destroyed, so that a model may run while the process exits.
const Algorithms& make_table(std::string_view rows,
                             std::initializer_list<void (*)(Algorithms&)> own) {
  auto table = std::make_unique<Algorithms>();
  for (const auto add : {add_elementwise, add_normalization, add_pooling, add_reduction})
    add(*table, rows);
  for (const auto add :
       {add_group_norm, add_fold, add_sampling, add_recurrent, add_packing, add_indexing,
        add_movement, add_conv_transpose, add_int8_conversions, add_int8_gemm, add_int8_winograd,
        add_int8_attention, add_int8_packing, add_weight_rounding}) {
    add(*table);
  }
  for (const auto add : own) add(*table);
  const auto call_user = [](const UserOp& op, Operands& operands, const Target&) {
    return op.make_kernel(operands);
  };
  table->add<UserOp>({"custom", call_user, Accepts::anything});
  for_each_host_op([&]<class Kind>(std::type_identity<Kind>) {
    const auto build = [](const Kind& op, Operands& operands, const Target&) {
      return Kernel{prepare_for_host(op, operands)};
    };
    table->add<Kind>({"scalar", build, Accepts::anything});
  });
  return *table.release();
}

const Algorithms& tuned_algorithms() {
  static const Algorithms& table =
      make_table("simd", {add_stem, add_gemm, add_balancing, add_winograd, add_depthwise,
                          add_grouped, add_separable, add_attention});
  return table;
}

const Algorithms& blas_algorithms() {
  static const Algorithms& table = make_table("eigen", {add_blas_products, add_blas_grouped});
  return table;
}

// `kernels` is "blas", "tuned" or "tuned:TARGET".
const Int8Kernels& target_for(std::string_view kernels) {
  constexpr std::string_view kTargeted = "tuned:";
  if (kernels == "blas" || kernels == "tuned") return *supported_int8_kernels().front();
  if (!kernels.starts_with(kTargeted) || kernels == kTargeted) {
    throw InvalidInput(fmt::format("unknown kernel set {}; use tuned or blas", in_quotes(kernels)));
  }
  const std::string_view name = kernels.substr(kTargeted.size());
  for (const Int8Kernels* int8 : supported_int8_kernels()) {
    if (name == int8->name) return *int8;
  }
  throw Unavailable(fmt::format("this CPU has no SIMD target {}; it has {}", in_quotes(name),
                                fmt::join(int8_targets(), ", ")));
}

const SimdKernels& float_kernels(const Int8Kernels& int8) {
  return **std::ranges::find(supported_simd_kernels(), int8.float_target, &SimdKernels::name);
}

class CpuBackend final : public Backend {
 public:
  CpuBackend(ContextOptions options, const Int8Kernels& int8)
      : options_(std::move(options)),
        blas_(options_.kernels == "blas" ? &OpenBlas::get() : nullptr),
        target_{blas_ != nullptr ? blas_algorithms() : tuned_algorithms(),
                blas_ != nullptr ? eigen_rows() : float_kernels(int8).rows,
                float_kernels(int8),
                int8,
                options_.threads,
                options_.precision == "int8"} {}

  const Target& target() const { return target_; }

  const ContextOptions& options() const override { return options_; }
  Device device() const override { return {}; }
  std::unique_ptr<Queue> make_queue() const override { return cpu::make_queue(options_.threads); }
  std::unique_ptr<MemorySource> make_memory() const override { return make_host_memory(); }

  std::vector<RewriteRule> rules() const override {
    if (blas_ != nullptr) return {};
    return {make_separable_rule(target_), make_stem_rule(target_),
            make_pointwise_pair_rule(target_), make_slope_rule()};
  }

  Kernel make_kernel(const Op& op, Operands& operands) const override {
    if (blas_ == nullptr) return tuned_algorithms().make_kernel(op, operands, target_);
    const Algorithms::Row& algorithm = blas_algorithms().select(op, operands, target_);
    const std::optional<int64_t> flops = tuned_flops(op, operands, algorithm);
    Kernel kernel = algorithm.build(op, operands, target_);
    kernel.tuned_flops = flops;
    return kernel;
  }

  Ceilings measure_ceilings() const override {
    return cpu::measure_ceilings(options_.threads,
                                 options_.precision == "int8" ? Precision::int8 : Precision::fp32);
  }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings;
    if (blas_ != nullptr) warnings = blas_->warnings();
    const int most = std::min(usable_cores(), pool_thread_limit());
    if (options_.threads > most) {
      warnings.push_back(fmt::format("{} threads were asked for, but only {} can run at once here",
                                     options_.threads, most));
    }
    return warnings;
  }

 private:
  // For a product that the tuned set computes in another way.
  std::optional<int64_t> tuned_flops(const Op& op, const Operands& operands,
                                     const Algorithms::Row& own) const {
    const Cost cost = op.cost(operands.inputs, operands.output().shape);
    if (cost.macs == 0) return std::nullopt;
    const Algorithms::Row& tuned = tuned_algorithms().select(op, operands, target_);
    if (tuned.name == own.name) return std::nullopt;
    return std::llround(tuned.estimate(op, operands, target_).flops) + cost.elementwise_flops;
  }

  ContextOptions options_;
  /// Null for the tuned set.
  const OpenBlas* blas_;
  Target target_;
};

}  // namespace

std::shared_ptr<const Backend> make_backend(ContextOptions options) {
  if (options.threads < 0 || options.threads > kMostThreads) {
    throw InvalidInput(fmt::format("the thread count is {}, but must be from 1 to {}",
                                   options.threads, kMostThreads));
  }
  if (options.precision != "fp32" && options.precision != "int8") {
    throw Unavailable(
        fmt::format("the CPU has no {} kernels; use fp32 or int8", options.precision));
  }
  if (options.precision == "int8" && options.kernels == "blas") {
    throw Unavailable("OpenBLAS has no int8 kernels; use the tuned set");
  }
  if (options.threads == 0) options.threads = usable_cores();
  const Int8Kernels& int8 = target_for(options.kernels);
  return make_backend(std::move(options), int8);
}

std::shared_ptr<const Backend> make_backend(ContextOptions options, const Int8Kernels& int8) {
  return std::make_shared<CpuBackend>(std::move(options), int8);
}

std::shared_ptr<const Backend> make_backend(ContextOptions options, ChoiceStore store) {
  const auto by_rule = std::static_pointer_cast<const CpuBackend>(make_backend(std::move(options)));
  return with_tuner(by_rule, by_rule->target(), std::move(store));
}

}  // namespace tenscope::detail::cpu
