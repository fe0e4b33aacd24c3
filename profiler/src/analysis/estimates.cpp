#include "analysis/estimates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/groups.hpp"
#include "analysis/roofline.hpp"
#include "analysis/settings.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

// What the tuned kernels reach in ResNet and ViT layers, on a Zen 3 core.
constexpr double kTunedShareOfCeiling = 0.85;

double between_ops_ms(const Result& result) {
  return std::max(0.0, result.traced->unattributed_ms);
}

/// The time of a run that is saved if each op's call takes `new_ms(op)`, where that is less.
template <class NewTime>
double saved_ms(const Result& result, NewTime new_ms) {
  double saved = 0;
  for (const OpStats& op : result.ops) {
    saved += std::max(0.0, op.time_ms.mean - new_ms(op)) * calls_per_run(op, result);
  }
  return saved;
}

/// The rate that the faster half of the matrix work reaches, which one lucky op cannot set.
double good_matrix_gflops(const Result& result) {
  std::vector<std::pair<double, double>> work_by_rate;
  double remaining = 0;
  for (const OpStats& op : result.ops) {
    if (op.flops <= 0 || !(op.time_ms.mean > 0)) continue;
    const double work = static_cast<double>(op.executed_flops) * static_cast<double>(op.calls);
    work_by_rate.emplace_back(gflops_of(op.executed_flops, op.time_ms.mean), work);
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
  return precision == "fp16" || precision == "bf16" ? 2 : 4;
}

double elements(const std::vector<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies{});
}

/// The roofline can't tell: it allows for weights that sit in cache, but a run's other layers
/// push them out. So this asks whether main memory would explain most of the op's time.
bool waits_for_weights(const OpStats& op, const Result& result) {
  if (op.flops <= 0 || !result.ceilings || !(result.ceilings->bytes_per_second > 0)) return false;
  if (op.input_shapes.size() < 2 ||
      elements(op.input_shapes[1]) <= elements(op.input_shapes[0]) + elements(op.output_shape)) {
    return false;
  }
  // A CPU's ceiling counts as many bytes written as read.
  const double read_rate = result.ceilings->bytes_per_second / (on_gpu(result) ? 1 : 2);
  return 1000 * static_cast<double>(op.bytes) / read_rate > op.time_ms.mean * 2 / 3;
}

}  // namespace

// Fixed costs, and the reading of weights, are shared by more samples. An op that they do not
// bound takes as long for each sample as before.
std::optional<Estimate> estimate_larger_batch(const Result& result, const Machine&) {
  constexpr int kFactor = 4;
  const double ops_ms = saved_ms(result, [&](const OpStats& op) {
    if (op.bound == "overhead") return op.time_ms.mean / kFactor;
    if (!waits_for_weights(op, result) || !(result.ceilings->gflops > 0)) return op.time_ms.mean;
    return std::max(op.time_ms.mean / kFactor,
                    time_at(result.ceilings->gflops * kTunedShareOfCeiling, op));
  });
  const double saved = ops_ms + between_ops_ms(result) * (kFactor - 1) / kFactor;
  return Estimate{fmt::format("batch {:.0f}", static_cast<double>(result.batch_size) * kFactor),
                  saved,
                  {},
                  "More samples would share the cost of starting ops and of reading weights; "
                  "each run would take longer."};
}

// Amdahl's law, with the ops that arithmetic bounds as the part that scales.
std::optional<Estimate> estimate_more_threads(const Result& result, const Machine& machine) {
  constexpr double kHandoverMs = 0.005;  // to wake a pool's threads and wait for the last
  const int threads = machine.cores / std::max(1, result.concurrency);
  if (on_gpu(result) || threads <= result.threads) return {};
  double scaling_ms = 0;
  const double saved = saved_ms(result, [&](const OpStats& op) {
    if (op.bound ? op.bound != "compute" : op.flops == 0) return op.time_ms.mean;
    scaling_ms += ms_per_run(op, result);
    return op.time_ms.mean * result.threads / threads + kHandoverMs;
  });
  return Estimate{counted(threads, "thread"),
                  saved,
                  {},
                  fmt::format("{:.0f}% of a run is arithmetic that more cores can share.",
                              percent_of(scaling_ms, result.traced->wall_ms))};
}

// Each op keeps its share of the roof, and the roof moves.
std::optional<Estimate> estimate_lower_precision(const Result& result, const Machine&) {
  if (!result.ceilings || result.ceilings->other_precisions.empty()) return {};
  const Ceilings& ceilings = *result.ceilings;
  const auto& best =
      *std::ranges::max_element(ceilings.other_precisions, {}, &PrecisionCeiling::gflops);
  if (!(best.gflops > ceilings.gflops)) return {};
  const double size = 1.0 * element_bytes(best.precision) / element_bytes(result.precision);
  const double saved = saved_ms(result, [&](const OpStats& op) {
    if (op.bound == "overhead" || op.roof_percent <= 0) return op.time_ms.mean;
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
  const double saved = saved_ms(result, [&](const OpStats& op) {
    if (!op.tuned_flops || op.bound != "compute") return op.time_ms.mean;
    return static_cast<double>(*op.tuned_flops) / (gflops * kTunedShareOfCeiling * 1e6);
  });
  return Estimate{"tuned",
                  saved,
                  {},
                  fmt::format("Matrix ops run at about {} GFLOP/s, under a ceiling of {}.",
                              format_number(good_matrix_gflops(result)), format_number(gflops))};
}

}  // namespace tenscope::detail
