// The figures of one configuration or session. Members are named as in the JSON report, and an
// empty optional is a figure that could not be measured. docs/reports.md describes each.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tenscope/machine.hpp"

namespace tenscope {

namespace detail {
struct Trace;
}

struct TensorInfo {
  std::string name;
  std::string dtype;
  std::vector<int64_t> shape;
};

/// `std` is the population's standard deviation, as NumPy's is.
struct Statistics {
  double mean = 0, std = 0, min = 0, max = 0;
  /// The quartiles. Only an op has them, and only if the event of each call was kept.
  std::optional<double> p25 = {}, p50 = {}, p75 = {};
};

struct LatencyStats {
  double mean = 0, std = 0, min = 0, max = 0;
  double p50 = 0, p90 = 0, p95 = 0, p99 = 0;
  int64_t samples = 0;
  /// A 95% confidence interval for the median, which takes six samples.
  std::optional<double> p50_low, p50_high;
};

/// `peak` is the most bytes alive at once; the four before it are its split at that moment.
struct MemoryBytes {
  int64_t weights = 0, activations = 0, scratch = 0;
  int64_t application = 0;  ///< from `record_alloc`
  int64_t peak = 0;
  int64_t reserved = 0;
  std::optional<int64_t> process_peak_rss;
};

/// Blocks of memory that share an origin.
struct BlockGroup {
  std::string origin;  ///< the op that made them, or the name given to `record_alloc`
  std::string use;     ///< "weights", "activations", "scratch" or "application"
  std::string file;
  int line = 0;
  std::vector<int64_t> shape;  ///< of the op's output, for activations
  int64_t blocks = 0;
  int64_t bytes = 0;
};

/// Blocks of more than half `up_to_bytes`.
struct SizeBucket {
  int64_t up_to_bytes = 0;
  int64_t blocks = 0;
};

struct MemoryProfile {
  int64_t current_bytes = 0;
  std::optional<double> mean_run_peak_bytes;
  std::optional<double> average_bytes;  ///< over time
  std::optional<double> cache_hit_percent;
  std::optional<double> fragmentation_percent;  ///< reserved bytes that the peak left unused
  std::vector<BlockGroup> at_peak;              ///< largest first
  std::vector<BlockGroup> leaks;                ///< largest first
  std::vector<SizeBucket> sizes;
};

/// Times are per run. A session that marked no runs counts whole, with `runs` 0.
struct Traced {
  int64_t runs = 0;
  double wall_ms = 0, ops_ms = 0, unattributed_ms = 0;
  std::optional<double> overhead_percent;
  int64_t dropped_events = 0;
  /// As in `Result`, for the traced runs.
  std::optional<double> contention_percent = {}, contention_ms = {};
};

/// An input or the output of a step.
struct OperandStats {
  std::string use;  ///< "read" or "write". An input that the step overwrites is left out.
  int64_t bytes = 0;
  /// The reuse distance: the distinct bytes that were touched from its last use on.
  int64_t reuse_bytes = 0;
  /// The nearest memory that holds so many: "L1", "L2", "L3" or "memory".
  std::optional<std::string> level = {};
};

/// One step. `calls` counts over all traced runs; times, FLOPs and bytes are per call.
struct OpStats {
  std::string name, kind, layer, kernel;
  std::vector<std::string> absorbed;         ///< the kinds of the ops fused into this one
  std::vector<std::string> absorbed_layers;  ///< their layers, in the same order
  std::vector<std::vector<int64_t>> input_shapes;
  std::vector<int64_t> output_shape;
  std::string file;
  int line = 0;
  int64_t calls = 0;
  Statistics time_ms;
  double percent = 0;  ///< of the time of all ops
  int64_t flops = 0, executed_flops = 0, bytes = 0;
  int64_t allocated_bytes = 0;
  std::optional<int64_t> live_bytes;
  std::optional<std::string> bound;  ///< "compute", "memory", "overhead" or "neither"
  std::optional<double> intensity;   ///< executed FLOPs per byte
  std::optional<double> roof_percent;
  /// What the step computes in: "fp32", "tf32", "fp16", "bf16", "int8", "int32" or "int64".
  std::optional<std::string> precision;
  /// Whether a plan can fuse this kind of op into a product that feeds it.
  bool fusable = false;
  /// For a product of the `blas` kernels, the FLOPs that the `tuned` ones would execute.
  std::optional<int64_t> tuned_flops;
  /// Known for the steps of a sweep on the CPU.
  std::vector<OperandStats> operands = {};
  /// The name and the op of the ONNX node that the step came from.
  std::optional<std::string> node = {}, node_op = {};
  /// Of a planned model in a sweep: the step's number, and those of the steps whose results it
  /// reads.
  std::optional<int64_t> step = {};
  std::vector<int64_t> input_steps = {};
};

/// The ops of a kind or under a layer. `calls` counts over all traced runs and `time_ms` is per
/// call; the other figures are per run.
struct GroupStats {
  std::string name;
  int depth = 0;  ///< in the layer tree, where a parent comes before its children
  int64_t calls = 0;
  Statistics time_ms;
  double total_ms = 0, self_ms = 0, percent = 0;
  int64_t flops = 0, executed_flops = 0, bytes = 0, allocated_bytes = 0;
};

/// A scope under one chain of parents. `time_ms` is per call; the rest covers the whole session.
struct ScopeStats {
  std::string name;
  int depth = 0;
  std::string tag;  ///< "io", "network", "transfer", "synchronization" or empty
  std::string file;
  int line = 0;
  int64_t calls = 0;
  Statistics time_ms;
  double total_ms = 0;
  double self_ms = 0;  ///< outside its child scopes and CPU ops
  double percent = 0;  ///< `total_ms` against the wall time
  int64_t flops = 0, bytes = 0, allocated_bytes = 0;
};

/// `hits` counts over all traced runs; `total_ms` and `allocated_bytes` are per run.
struct LineStats {
  std::string file;
  int line = 0;
  std::string function;
  std::optional<std::string> source;  ///< the line's text, if the file was at hand
  int64_t hits = 0;
  double total_ms = 0, per_hit_ms = 0, percent = 0;
  int64_t allocated_bytes = 0;
};

/// The calls of `record_event` under one name.
struct EventStats {
  std::string name;
  int64_t count = 0;
  std::optional<Statistics> value;
};

/// Each value holds from its time, counted from the session's start, until the next.
struct Timeline {
  std::vector<double> time_ms;
  std::vector<double> values;
  double peak = 0;
};

struct Timelines {
  std::optional<Timeline> live_bytes, reserved_bytes, resident_bytes;
  std::optional<Timeline> gflops, bytes_per_second;
  std::optional<Timeline> cpu_percent, gpu_percent, gpu_memory_bytes;
};

struct Utilization {
  std::optional<double> cpu_percent;  ///< of the process; 100 is one core
  std::optional<double> gpu_percent;
  std::optional<double> throttled_percent;  ///< of the cgroup's scheduling periods
};

/// The time of a run that an op or scope would save at its roof; with no roof, all of its time.
struct Gain {
  std::string name;
  double gain_ms = 0;
};

struct Bottleneck {
  /// "compute", "memory_bandwidth", "below_roofs", "dispatch_overhead", "synchronization",
  /// "transfer", "io", "network" or "none"
  std::string kind;
  std::string severity;  ///< "high", "medium" or "low"
  double percent = 0;    ///< of the time
  std::vector<std::string> ops;
  std::string when;
  std::string evidence;
  std::vector<Gain> gains = {};  ///< the largest few, largest first
};

struct Finding {
  std::string kind;  ///< "slow_op", "many_calls", "slow_matrix_op", "large_allocation" or "leak"
  std::string subject;
  double value = 0, threshold = 0;
  std::string message;
};

struct Suggestion {
  std::string category;  ///< "batch_size", "threads", "precision", "planning", "kernels", ...
  std::string priority;  ///< "high", "medium" or "low"
  std::string effort;    ///< "low", "medium" or "high"
  std::string action;
  std::optional<double> gain_ms;  ///< per sample
  std::optional<double> gain_percent;
  std::optional<int64_t> gain_bytes;
  std::string basis;  ///< "measured" or "estimated"
  std::string evidence;
};

struct Prediction {
  int64_t index = 0;
  std::optional<std::string> label;
  double probability = 0;
};

/// A free dimension of a model's inputs.
struct NamedSize {
  std::string name;
  int64_t size = 0;
};

/// The smallest rows that a saved report left out of each table.
struct OmittedRows {
  int64_t ops = 0, layers = 0, at_peak = 0;
};

/// A score on samples. What compares with fp32 ran it on the same samples, device and kernels.
struct Accuracy {
  int64_t samples = 0;
  std::optional<double> top1_percent = {}, top5_percent = {};  ///< of labelled samples
  std::optional<double> agreement_percent = {};                ///< with fp32's likeliest class
  std::optional<double> relative_error = {};  ///< the norm of the difference, over fp32's norm
  std::optional<double> fp32_top1_percent = {};
  std::optional<double> cosine = {};  ///< of a sample's first output with fp32's, as a mean
};

/// A layer that runs in int8. Errors are norms of the difference from fp32, over fp32's norm.
struct LayerError {
  std::string name;
  double error = 0;      ///< of its result in the int8 plan
  double own_error = 0;  ///< of the layer alone, given fp32's input
  double saved_ms = 0;   ///< against fp32, at batch 1 on the sweep's most threads
};

/// The latency at `Load::percentile`, queueing included, at so many requests a second.
struct RatePoint {
  double rate = 0, latency_ms = 0;
};

/// An open-loop run: requests of one sample each arrive by a Poisson process, and wait for a
/// caller. Rates are in requests a second.
struct Load {
  double rate = 0, achieved_rate = 0;
  /// The callers did not keep up. The queue then grows for as long as the run lasts, and the
  /// latency with it.
  bool overloaded = false;
  /// Those that arrived, and of them those still waiting at the end, which count with their wait
  /// until then.
  int64_t requests = 0, unserved = 0;
  /// From a request's planned arrival to its answer; to the start of its run; and of that run.
  LatencyStats latency_ms, queue_ms, service_ms;
  std::vector<double> samples_ms;  ///< the latencies; a saved report keeps 10,000 at most
  double mean_batch_size = 1;
  std::optional<double> contention_percent;

  /// What the rest refers to: the sweep's latency budget, and its percentile.
  std::optional<double> budget_ms;
  double percentile = 99;
  /// What a long run at `rate` would give, simulated with the measured service times.
  std::optional<double> predicted_ms;
  /// The highest rate that keeps the budget: as simulated, and as a run confirmed.
  std::optional<double> predicted_max_rate, max_rate;
  std::string max_rate_note;  ///< why a budget has no `max_rate`
  /// The simulation at rising rates, and the runs that looked for `max_rate`.
  std::vector<RatePoint> predicted, trials;
};

/// How to measure one configuration again.
struct Reproduction {
  /// For profile_models. Empty for a model or an input that only the application has.
  std::vector<std::string> arguments;
  /// What to initialise `ModelOptions` and `SweepOptions` with, such as ".threads = 2".
  std::vector<std::string> model_options, sweep_options;
  std::string model;  ///< for `load_model`; empty for a model of the application's own
  /// What to call on the model then, such as ".with_preprocessing(preprocessing)".
  std::vector<std::string> model_calls = {};
};

struct Result {
  std::string model, device;
  int64_t batch_size = 1;
  int threads = 1;
  int concurrency = 1;
  std::string precision, kernels;
  std::string mode;  ///< "planned", "eager", or "session" for a `Profiler`'s own report
  std::string weights_source;
  std::vector<TensorInfo> inputs;
  std::optional<int64_t> parameters;

  std::optional<double> load_ms, first_run_ms, transfer_ms;
  std::optional<double> enqueue_ms;      ///< the host's time to launch a run on a GPU
  std::optional<double> relative_error;  ///< of a reduced precision's output against fp32
  std::optional<LatencyStats> latency_ms;
  std::vector<double> samples_ms;  ///< a saved report keeps 10,000 at most
  std::optional<double> samples_per_second;

  int64_t macs = 0, flops = 0, executed_flops = 0;
  std::optional<double> achieved_gflops;
  std::optional<Ceilings> ceilings;

  std::optional<MemoryBytes> memory_bytes;
  std::optional<MemoryProfile> memory;
  std::optional<double> allocations_per_run;

  std::optional<Traced> traced;
  std::vector<OpStats> ops;
  std::vector<GroupStats> kinds, layers;
  std::vector<LineStats> lines;
  std::vector<ScopeStats> scopes;
  std::vector<EventStats> events;
  Timelines timelines;
  Utilization utilization;

  std::vector<Bottleneck> bottlenecks;
  std::vector<Finding> findings;
  std::vector<Suggestion> suggestions;
  std::vector<std::string> warnings;
  std::vector<std::vector<Prediction>> predictions;  ///< per image
  std::vector<std::string> images;                   ///< their names, in the same order
  std::string source;  ///< in a ranking, the report that this came from

  /// The raw events, for a trace file. They are the one thing that JSON does not hold.
  std::shared_ptr<const detail::Trace> trace;

  /// What other work took from the untraced runs: as a share of the cores asked for, and as time
  /// summed over those cores.
  std::optional<double> contention_percent = {}, contention_ms = {};
  std::vector<NamedSize> sizes = {};  ///< the batch aside
  bool fixed_batch = false;           ///< the model or the given input allows no other
  OmittedRows omitted = {};
  /// How fast a caller's core issued instructions between the untraced runs. It falls when another
  /// hardware thread uses the same physical core, and compares only on one model of CPU.
  std::optional<double> issue_rate = {};
  /// The time spent trying kernels, which `load_ms` leaves out, and the file that has the choices.
  std::optional<double> tuning_ms = {};
  std::optional<std::string> tuning_file = {};
  std::optional<Accuracy> accuracy = {};
  /// Of a model that was quantised and had samples.
  std::vector<LayerError> layer_errors = {};
  /// The layers that would be faster in int8, but stay in float for their accuracy.
  std::vector<std::string> float_layers = {};
  /// In a sweep over rates. The other figures are still those of back-to-back runs.
  std::optional<Load> load = {};
  std::optional<Reproduction> reproduction = {};
};

}  // namespace tenscope
