#include "analysis/estimates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/diagnosis.hpp"
#include "analysis/groups.hpp"
#include "analysis/roofline.hpp"
#include "analysis/settings.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

// What the tuned kernels reach in ResNet and ViT layers, on a Zen 3 core.
constexpr double kTunedShareOfCeiling = 0.85;
constexpr int64_t kWinogradGrowth = 4;  // of a 3x3 convolution's weights

double between_ops_ms(const Result& result) {
  return std::max(0.0, result.traced->unattributed_ms);
}

/// The time of a run that is saved if each op's call takes `new_ms(op, ms)` in place of `ms`, where
/// that is less.
template <class NewTime>
double saved_ms(const Result& result, NewTime new_ms) {
  double saved = 0;
  for (const OpStats& op : result.ops) {
    const double ms = ms_per_call(op, result);
    saved += std::max(0.0, ms - new_ms(op, ms)) * calls_per_run(op, result);
  }
  return saved;
}

/// The rate that the faster half of the compute-bound matrix work reaches, which one lucky op
/// cannot set. 0 if there is none.
double good_matrix_gflops(const Result& result) {
  std::vector<std::pair<double, double>> work_by_rate;
  double remaining = 0;
  for (const OpStats& op : result.ops) {
    const double ms = ms_per_call(op, result);
    if (op.flops <= 0 || op.bound != "compute" || !(ms > 0)) continue;
    const double work = static_cast<double>(op.executed_flops) * static_cast<double>(op.calls);
    work_by_rate.emplace_back(gflops_of(op.executed_flops, ms), work);
    remaining += work / 2;
  }
  std::ranges::sort(work_by_rate, std::greater{});
  for (const auto& [gflops, work] : work_by_rate) {
    remaining -= work;
    if (remaining <= 0) return gflops;
  }
  return 0;
}

double time_at(double gflops, const OpStats& op) {
  return static_cast<double>(op.executed_flops) / (gflops * 1e6);
}

int element_bytes(std::string_view precision) {
  if (precision == "int8") return 1;
  return precision == "fp16" || precision == "bf16" ? 2 : 4;
}

double elements(const std::vector<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies{});
}

bool waits_for_weights(const OpStats& op) {
  return op.bound == "memory" && op.flops > 0 && op.input_shapes.size() >= 2 &&
         elements(op.input_shapes[1]) > elements(op.input_shapes[0]) + elements(op.output_shape);
}

}  // namespace

// Fixed costs, and the reading of weights, are shared by more samples. An op that they do not
// bound takes as long for each sample as before.
std::optional<Estimate> estimate_larger_batch(const Result& result, const Machine&) {
  constexpr int kFactor = 4;
  if (result.fixed_batch) return {};
  const double best_gflops = result.ceilings.value_or(Ceilings{}).gflops * kTunedShareOfCeiling;
  const double own_gflops = good_matrix_gflops(result);
  const double gflops = own_gflops > 0 ? std::min(own_gflops, best_gflops) : best_gflops;
  const double ops_ms = saved_ms(result, [&](const OpStats& op, double ms) {
    if (op.bound == "overhead") return ms / kFactor;
    return waits_for_weights(op) && gflops > 0 ? std::max(ms / kFactor, time_at(gflops, op)) : ms;
  });
  const double saved = ops_ms + between_ops_ms(result) * (kFactor - 1) / kFactor;
  return Estimate{fmt::format("batch {:.0f}", static_cast<double>(result.batch_size) * kFactor),
                  saved,
                  {},
                  "More samples would share the cost of starting ops and of reading weights; "
                  "each run would take longer.",
                  kFactor};
}

// Amdahl's law, with the ops that arithmetic bounds as the part that scales.
std::optional<Estimate> estimate_more_threads(const Result& result, const Machine& machine) {
  constexpr double kHandoverMs = 0.005;  // to wake a pool's threads and wait for the last
  const int threads = machine.cores / std::max(1, result.concurrency);
  if (on_gpu(result) || threads <= result.threads) return {};
  double scaling_ms = 0;
  const double saved = saved_ms(result, [&](const OpStats& op, double ms) {
    if (op.bound != "compute") return ms;
    scaling_ms += ms_per_run(op, result);
    return ms * result.threads / threads + kHandoverMs;
  });
  return Estimate{counted(threads, "thread"),
                  saved,
                  {},
                  fmt::format("{:.0f}% of a run is arithmetic that more cores can share.",
                              percent_of(scaling_ms, typical_run_ms(result)))};
}

// Assumes that each op reaches the same fraction of peak as it does now.
std::optional<Estimate> estimate_lower_precision(const Result& result, const Machine&) {
  if (!result.ceilings || result.ceilings->other_precisions.empty()) return {};
  const Ceilings& ceilings = *result.ceilings;
  const auto& best =
      *std::ranges::max_element(ceilings.other_precisions, {}, &PrecisionCeiling::gflops);
  if (!(best.gflops > ceilings.gflops)) return {};
  const double size = 1.0 * element_bytes(best.precision) / element_bytes(result.precision);
  const double saved = saved_ms(result, [&](const OpStats& op, double ms) {
    if ((op.bound != "compute" && op.bound != "memory") || op.roof_percent <= 0) return ms;
    // A step in another type than the run's would stay in it.
    if (op.flops > 0 && op.precision.value_or(result.precision) != result.precision) return ms;
    const double roof_ms =
        std::max(time_at(op.flops > 0 ? best.gflops : ceilings.gflops, op),
                 least_memory_ms(static_cast<double>(op.bytes) * size, ceilings));
    return roof_ms * 100 / *op.roof_percent;
  });
  Estimate estimate{best.precision,
                    saved,
                    {},
                    fmt::format("Its ceiling is {} GFLOP/s against {}; check the error it brings.",
                                format_number(best.gflops), format_number(ceilings.gflops))};
  if (result.memory_bytes && size < 1) {
    estimate.saved_bytes =
        static_cast<int64_t>(static_cast<double>(result.memory_bytes->peak) * (1 - size));
  }
  return estimate;
}

std::optional<Estimate> estimate_planning(const Result& result, const Machine&) {
  if (result.mode != "eager") return {};
  double fused_ms = 0;
  const OpStats* producer = nullptr;
  for (const OpStats& op : result.ops) {
    if (producer != nullptr && op.output_shape == producer->output_shape && op.fusable) {
      fused_ms += ms_per_run(op, result);
    } else {
      producer = op.flops > 0 ? &op : nullptr;
    }
  }
  return Estimate{"planned",
                  fused_ms + between_ops_ms(result),
                  {},
                  fmt::format("{} of a run is in ops that a plan fuses away, and {} between ops.",
                              format_time(fused_ms), format_time(between_ops_ms(result)))};
}

std::optional<Estimate> estimate_tuned_kernels(const Result& result, const Machine&) {
  if (!std::ranges::any_of(result.ops,
                           [](const OpStats& op) { return op.tuned_flops.has_value(); }) ||
      !result.ceilings || !(result.ceilings->gflops > 0)) {
    return {};
  }
  const double gflops = result.ceilings->gflops;
  const double saved = saved_ms(result, [&](const OpStats& op, double ms) {
    if (!op.tuned_flops || op.bound != "compute") return ms;
    return static_cast<double>(*op.tuned_flops) / (gflops * kTunedShareOfCeiling * 1e6);
  });
  return Estimate{"tuned",
                  saved,
                  {},
                  fmt::format("Matrix ops run at about {} GFLOP/s, under a ceiling of {}.",
                              format_number(good_matrix_gflops(result)), format_number(gflops)),
                  1,
                  kWinogradGrowth};
}

// A step that saves arithmetic has the plain product as a candidate, which would run as the run's
// other plain products do.
std::optional<Estimate> estimate_tuning(const Result& result, const Machine&) {
  if (on_gpu(result) || result.tuning_file || result.mode != "planned") return {};
  const auto saves_arithmetic = [](const OpStats& op) { return op.executed_flops < op.flops; };
  Result plain{.traced = result.traced};
  std::ranges::remove_copy_if(result.ops, std::back_inserter(plain.ops), saves_arithmetic);
  const double gflops = good_matrix_gflops(plain);
  if (!(gflops > 0)) return {};
  const double saved = saved_ms(result, [&](const OpStats& op, double ms) {
    const bool has_candidate = op.kind == "conv2d" && saves_arithmetic(op) &&
                               op.precision.value_or(result.precision) == result.precision;
    return has_candidate ? static_cast<double>(op.flops) / (gflops * 1e6) : ms;
  });
  return Estimate{"--tune",
                  saved,
                  {},
                  fmt::format("Some convolutions save arithmetic, but take longer than plain ones "
                              "would at this run's {} GFLOP/s.",
                              format_number(gflops))};
}

}  // namespace tenscope::detail
