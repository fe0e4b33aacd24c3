// The members of each part of a report, listed once for the JSON writer and the reader.
#pragma once

#include <concepts>
#include <memory>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "tenscope/report.hpp"

namespace tenscope::detail {

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <class... Arguments, template <class...> class Template>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <class Member>
inline constexpr bool kIsSaved = !kIsA<std::remove_cvref_t<Member>, std::shared_ptr>;

/// Takes the first name off "a, b, c".
inline std::string_view next_name(std::string_view& names) {
  const size_t comma = names.find(',');
  const std::string_view name = names.substr(0, comma);
  names = comma == std::string_view::npos ? "" : names.substr(comma + 2);
  return name;
}

// Defines `for_each_field(part, visit)`, which calls `visit(name, member)`. The members are taken
// by a structured binding, so one that is added to a type and not here fails to compile.
#define TENSCOPE_FIELDS(Type, ...)                                                   \
  template <class Part, class Visitor>                                               \
    requires std::same_as<std::remove_const_t<Part>, Type>                           \
  void for_each_field(Part& part, Visitor visit) {                                   \
    auto& [__VA_ARGS__] = part;                                                      \
    std::string_view names = #__VA_ARGS__;                                           \
    [&](auto&... members) { (visit(next_name(names), members), ...); }(__VA_ARGS__); \
  }

TENSCOPE_FIELDS(TensorInfo, name, dtype, shape)
TENSCOPE_FIELDS(Statistics, mean, std, min, max, p25, p50, p75)
TENSCOPE_FIELDS(LatencyStats, mean, std, min, max, p50, p90, p95, p99, samples, p50_low, p50_high)
TENSCOPE_FIELDS(CacheCeiling, level, size_bytes, bytes_per_second, read_bytes_per_second)
TENSCOPE_FIELDS(PrecisionCeiling, precision, gflops)
TENSCOPE_FIELDS(Ceilings, gflops, bytes_per_second, caches, other_precisions, read_bytes_per_second,
                contention_percent)
TENSCOPE_FIELDS(MemoryBytes, weights, activations, scratch, application, peak, reserved,
                process_peak_rss)
TENSCOPE_FIELDS(BlockGroup, origin, use, file, line, shape, blocks, bytes)
TENSCOPE_FIELDS(SizeBucket, up_to_bytes, blocks)
TENSCOPE_FIELDS(MemoryProfile, current_bytes, mean_run_peak_bytes, average_bytes, cache_hit_percent,
                fragmentation_percent, at_peak, leaks, sizes)
TENSCOPE_FIELDS(Traced, runs, wall_ms, ops_ms, unattributed_ms, overhead_percent, dropped_events,
                contention_percent, contention_ms)
TENSCOPE_FIELDS(OperandStats, use, bytes, reuse_bytes, level)
TENSCOPE_FIELDS(OpStats, name, kind, layer, kernel, absorbed, absorbed_layers, input_shapes,
                output_shape, file, line, calls, time_ms, percent, flops, executed_flops, bytes,
                allocated_bytes, live_bytes, bound, intensity, roof_percent, precision, fusable,
                tuned_flops, operands, node, node_op, step, input_steps)
TENSCOPE_FIELDS(GroupStats, name, depth, calls, time_ms, total_ms, self_ms, percent, flops,
                executed_flops, bytes, allocated_bytes)
TENSCOPE_FIELDS(ScopeStats, name, depth, tag, file, line, calls, time_ms, total_ms, self_ms,
                percent, flops, bytes, allocated_bytes)
TENSCOPE_FIELDS(LineStats, file, line, function, source, hits, total_ms, per_hit_ms, percent,
                allocated_bytes)
TENSCOPE_FIELDS(EventStats, name, count, value)
TENSCOPE_FIELDS(Timeline, time_ms, values, peak)
TENSCOPE_FIELDS(Timelines, live_bytes, reserved_bytes, resident_bytes, gflops, bytes_per_second,
                cpu_percent, gpu_percent, gpu_memory_bytes)
TENSCOPE_FIELDS(Utilization, cpu_percent, gpu_percent, throttled_percent)
TENSCOPE_FIELDS(Gain, name, gain_ms)
TENSCOPE_FIELDS(Bottleneck, kind, severity, percent, ops, when, evidence, gains)
TENSCOPE_FIELDS(Finding, kind, subject, value, threshold, message)
TENSCOPE_FIELDS(Suggestion, category, priority, effort, action, gain_ms, gain_percent, gain_bytes,
                basis, evidence)
TENSCOPE_FIELDS(Prediction, index, label, probability)
TENSCOPE_FIELDS(NamedSize, name, size)
TENSCOPE_FIELDS(OmittedRows, ops, layers, at_peak)
TENSCOPE_FIELDS(Accuracy, samples, top1_percent, top5_percent, agreement_percent, relative_error,
                fp32_top1_percent, cosine)
TENSCOPE_FIELDS(LayerError, name, error, own_error, saved_ms)
TENSCOPE_FIELDS(RatePoint, rate, latency_ms)
TENSCOPE_FIELDS(Load, rate, achieved_rate, overloaded, requests, unserved, latency_ms, queue_ms,
                service_ms, samples_ms, mean_batch_size, contention_percent, budget_ms, percentile,
                predicted_ms, predicted_max_rate, max_rate, max_rate_note, predicted, trials)
TENSCOPE_FIELDS(Reproduction, arguments, model_options, sweep_options, model, model_calls)
TENSCOPE_FIELDS(Result, model, device, batch_size, threads, concurrency, precision, kernels, mode,
                weights_source, inputs, parameters, load_ms, first_run_ms, transfer_ms, enqueue_ms,
                relative_error, latency_ms, samples_ms, samples_per_second, macs, flops,
                executed_flops, achieved_gflops, ceilings, memory_bytes, memory,
                allocations_per_run, traced, ops, kinds, layers, lines, scopes, events, timelines,
                utilization, bottlenecks, findings, suggestions, warnings, predictions, images,
                source, trace, contention_percent, contention_ms, sizes, fixed_batch, omitted,
                issue_rate, tuning_ms, tuning_file, accuracy, layer_errors, float_layers, load,
                reproduction)
TENSCOPE_FIELDS(BuildInfo, commit, type, optimized)
TENSCOPE_FIELDS(GpuInfo, name, memory_bytes, compute_capability, driver, clock_mhz,
                memory_clock_mhz)
TENSCOPE_FIELDS(Machine, cpu, cores, simd, blas, compiler, gpus)
TENSCOPE_FIELDS(Failure, model, device, batch_size, error, precision)
TENSCOPE_FIELDS(Budget, latency_ms, percentile, memory_bytes, max_accuracy_loss)
TENSCOPE_FIELDS(Choice, model, result, proven, reason)
TENSCOPE_FIELDS(Loss, result, reason)
TENSCOPE_FIELDS(Recommendation, budget, choices, criterion, best, runner_up, nearest_miss, proven,
                reason, losses)
TENSCOPE_FIELDS(Source, name, label, timestamp, build, machine)
TENSCOPE_FIELDS(Report, schema_version, tenscope_version, timestamp, command, label, build, machine,
                results, failures, skipped, recommendation, sources)

#undef TENSCOPE_FIELDS

}  // namespace tenscope::detail
