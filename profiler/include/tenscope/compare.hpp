// Saved runs against each other. docs/comparing.md explains the statistics.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/report.hpp"

namespace tenscope {

struct CompareOptions {
  /// Gates on a slowdown of more than this that is also beyond the noise.
  std::optional<double> fail_above_percent = {};
  /// Gates on a growth of peak memory of more than this.
  std::optional<double> fail_memory_above_percent = {};
  /// Gates on a growth of more than this in FLOPs, or in p99 latency beyond the noise.
  std::optional<double> fail_flops_above_percent = {}, fail_p99_above_percent = {};
  /// Gates on a fall of more than so many points of top-1, or of agreement without labels.
  std::optional<double> fail_accuracy_loss = {};
  /// Compares the one model of each side under this name, whatever their own. If each side has one
  /// precision, those need not match either.
  std::string_view as_model = {};
};

/// The time per run of some ops, on each side.
struct OpChange {
  std::string name;
  double old_ms = 0, new_ms = 0;
  std::string old_kernels, new_kernels;  ///< empty on a side that lacks the ops
};

/// One configuration that both sides measured.
struct Change {
  enum class Verdict : uint8_t { slower, faster, unchanged, inconclusive };

  std::string name;
  Verdict verdict = Verdict::inconclusive;
  int old_runs = 0, new_runs = 0;  ///< reports that timed it
  /// Median latency, as the typical value over those reports. Empty if a side has none.
  std::optional<double> old_ms, new_ms, percent;
  std::optional<double> low_percent, high_percent;  ///< the 95% confidence interval
  std::optional<int64_t> old_peak_bytes, new_peak_bytes;
  int64_t old_flops = 0, new_flops = 0;
  /// What explains a verdict of slower or faster, the largest first. Steps that either side fused
  /// count together.
  std::vector<OpChange> ops, kinds;
  /// The typical `contention_percent` of each side.
  std::optional<double> old_contention_percent = {}, new_contention_percent = {};
  /// How other work on the machine made the verdict inconclusive; otherwise empty.
  std::string reason = {};
  /// Runs that were left out, since other work shared their physical core.
  int shared_runs = 0;
  /// Of the first run on each side that was scored.
  std::optional<Accuracy> old_accuracy = {}, new_accuracy = {};
  /// p99 latency, with queueing for a result under load, and the 95% interval of its change.
  std::optional<double> old_p99_ms = {}, new_p99_ms = {};
  std::optional<double> p99_low_percent = {}, p99_high_percent = {};
  /// Whether most runs of that side could not keep up with their rate.
  bool old_overloaded = false, new_overloaded = false;
};

struct Comparison {
  enum class Gate : uint8_t { none, passed, failed, too_noisy };

  Gate gate = Gate::none;
  std::vector<std::string> reasons;  ///< why the gate did not pass
  std::string old_origin, new_origin;
  std::vector<Change> changes;
  std::vector<std::string> only_old, only_new;
  std::vector<std::string> failed_in_new;  ///< each with its error
  std::vector<std::string> warnings;
};

/// Each side is one report, or several of repeated runs. Throws `InvalidInput` if the sides have no
/// configuration in common, or a threshold is negative.
Comparison compare(std::span<const Report> old_runs, std::span<const Report> new_runs,
                   const CompareOptions& options = {});

std::string to_text(const Comparison& comparison, bool color = false);
std::string to_markdown(const Comparison& comparison);
/// One page of tables and charts that needs no network.
std::string to_html(const Comparison& comparison);

/// A file itself, or the .json files under a folder, traces aside. Throws `InvalidInput` for a
/// folder that has none.
std::vector<std::filesystem::path> report_files(const std::filesystem::path& path);
/// The reports in `report_files(path)`.
std::vector<Report> load_reports(const std::filesystem::path& path);

struct NamedReport {
  std::string name;
  Report report;
};

/// One report with the results of all, each model's by falling throughput. Every format shows the
/// ranks and where each result came from. A name that repeats gets a number. Reports that were
/// made with one budget get a verdict within it.
Report rank(std::vector<NamedReport> reports);

}  // namespace tenscope
