// Measuring models over batch sizes, threads, kernel sets and devices.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tenscope/analysis.hpp"
#include "tenscope/error.hpp"
#include "tenscope/model.hpp"
#include "tenscope/report.hpp"

namespace tenscope {

struct SweepProgress {
  /// The configuration at hand, counted from 0, and how many there are.
  int index = 0;
  int count = 0;
  /// Such as "resnet18, cpu, batch 4, 2 threads, tuned".
  std::string_view configuration;
  /// "calibrating", "loading", "warming up", "measuring", "tracing" or "scoring"; or under load
  /// such as "40 requests/s" and "confirming 95 requests/s".
  std::string_view phase;
  /// A guess from the configurations that are done; empty during the first.
  std::optional<double> seconds_left = {};
};

/// Every combination of the lists is one configuration. An empty list means what the model was
/// loaded with. Threads and kernel sets don't multiply the runs on a GPU.
struct SweepOptions {
  /// If empty: 1 and 4 on the CPU, or 1, 8, 32 and 128 on a GPU, unless the input sets it.
  std::vector<int64_t> batch_sizes;
  /// Also "all", for each device that is there.
  std::vector<std::string> devices;
  std::vector<int> threads;
  /// Callers that run the model at once, each with the configuration's threads. 1 if empty.
  std::vector<int> concurrency;
  std::vector<std::string> precisions;
  std::vector<std::string> kernels;

  /// Exact counts of runs for each caller. Unset, they go by time.
  std::optional<int64_t> warmup;
  std::optional<int64_t> iterations;
  /// Seconds of sampling for a configuration, which takes five samples at least. Unset, it is 2,
  /// or up to 30 while a contender for a latency budget has too few samples to tell.
  std::optional<double> max_time_s;

  /// The height and width of the images. Unset, it is the model's own.
  std::optional<Size2d> input_size;
  /// The input itself, which sets batch and size. Without it or `images`, it is seeded random.
  Tensor input;
  /// Photos, or folders of them, to fill the batch with. A classifier gives their top five classes.
  /// Unless the batch size is set, it is their number; over 32 run in batches of 8, and `on_result`
  /// gets the output of all.
  std::vector<std::filesystem::path> images;
  /// Called before each run, untimed, to write that run's input into a CPU tensor. Each caller
  /// numbers its own runs from 0, and calls from its own thread.
  std::function<void(int64_t run, const Tensor& input)> fill_input;

  /// If set, the report recommends a configuration within it.
  std::optional<Budget> budget;
  Thresholds thresholds;
  std::string label;

  /// These are called between runs, on the thread that called `profile`.
  std::function<void(const SweepProgress&)> on_progress;
  std::function<void(const Result&, const Tensor& output)> on_result;
  std::function<void(const Error&)> on_failure;
  /// Once this is true, the sweep ends after the run at hand, and what is left counts as skipped.
  const std::atomic<bool>* stop = nullptr;

  // For models with named inputs and outputs, as ONNX models have.

  /// The shapes of inputs, or the sizes of free dimensions, by name. `batch_sizes` replaces the
  /// batch in them. Token ids are then random, and other integer inputs, such as masks, are ones.
  NamedShapes shapes;
  /// Like `input`, for every input.
  NamedTensors inputs;
  /// Like `on_result`, which gets only the first output.
  std::function<void(const Result&, const NamedTensors& outputs)> on_outputs;

  /// Replaces the usual batch sizes, for where neither `batch_sizes` nor the input sets any.
  std::vector<int64_t> default_batch_sizes;
  /// Gets a warning that should not wait for the report, since the sweep may be about to stall. The
  /// result has it too.
  std::function<void(std::string_view warning)> on_warning = {};

  // Accuracy. Each path is a folder of photos, or a safetensors file with the model's inputs
  // stacked along the batch. docs/int8.md has the layouts.

  /// Samples that each result is scored on.
  std::filesystem::path data = {};
  /// Samples for the scales of a model that has none and is to run in int8. Without them `data`
  /// lends some, which are then not scored. With neither, the scales serve only for timing.
  std::filesystem::path calibration = {};
  /// Gets the scales that a model runs with in int8, once they are settled.
  std::function<void(const Model&, const Int8Scales&)> on_scales = {};

  // Choosing among candidates. docs/choosing.md walks through it.

  /// Requests a second. Each configuration then serves Poisson arrivals from a queue, and has one
  /// result for each rate. A caller takes what is waiting, up to the batch size. A latency budget
  /// includes the wait, and the sweep looks for the highest rate that keeps it.
  ///
  /// `iterations` counts the requests for each caller, and `max_time_s` is how long they arrive.
  /// Unset, they arrive until they can bound the percentile, for 2 to 30 s. `fill_input` is not
  /// called for them.
  std::vector<double> rates = {};
  /// Sweeps in place of `input_size`, and over `shapes`: each set adds to those, or replaces them.
  /// One that a model cannot take is skipped for it.
  std::vector<Size2d> input_sizes = {};
  std::vector<NamedShapes> shape_sets = {};
  /// With `rates` or `data`, a configuration is skipped if a smaller batch or input is already over
  /// the budget, and the highest rate of one that has lost may be only predicted. This measures
  /// all.
  bool measure_all = false;
};

/// Each configuration loads the model anew, so that its figures don't depend on any other.
///
/// Throws before measuring anything if the options are wrong (`InvalidInput`) or no configuration
/// can run here (`Unavailable`). A configuration that fails later goes into `Report::failures`,
/// and the sweep goes on.
Report profile(const std::vector<Model>& models, const SweepOptions& options = {});
Report profile(const Model& model, const SweepOptions& options = {});

}  // namespace tenscope
