// Everything that a sweep or a session found, as one plain value. Each format is a view of it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/result.hpp"

namespace tenscope {

struct BuildInfo {
  std::string commit;
  std::string type;  ///< "Release"
  bool optimized = true;
};

/// A configuration that gave no result.
struct Failure {
  std::string model, device;
  std::optional<int64_t> batch_size;
  std::string error;
  std::optional<std::string> precision = {};
};

/// Limits that a recommended configuration keeps to.
struct Budget {
  std::optional<double> latency_ms = {};  ///< at `percentile`, with host copies and any queueing
  double percentile = 99;
  std::optional<int64_t> memory_bytes = {};  ///< against the larger of peak and reserved
  /// In points of top-1 against fp32, or of agreement where there are no labels. A sweep returns an
  /// int8 model's layers to float until this is met.
  std::optional<double> max_accuracy_loss = {};

  bool operator==(const Budget&) const = default;
};

/// A model's configuration with the most throughput within the budget.
struct Choice {
  std::string model;
  std::optional<int64_t> result;  ///< an index into `Report::results`; empty if none fits
  bool proven = false;            ///< the samples bound the percentile with 95% confidence
  std::string reason;
};

/// Why a result is not the best.
struct Loss {
  int64_t result = 0;
  std::string reason;  ///< such as "overloaded" or "top-1 2.7 lower"
};

struct Recommendation {
  Budget budget;
  std::vector<Choice> choices;  ///< one per model

  // The verdict across models. Each number is an index into `Report::results`.

  /// What decides among the results that fit at the highest rate: "top1" if any was scored on
  /// labels, or else "latency" under load and "throughput" without.
  std::string criterion = {};
  std::optional<int64_t> best = {};  ///< empty if none fits
  /// The best of another model, precision or input size; failing that, the second best.
  std::optional<int64_t> runner_up = {};
  std::optional<int64_t> nearest_miss = {};  ///< only if none fits
  bool proven = false;                       ///< as in `Choice`, for `best`
  std::string reason = {};                   ///< about `best`, or else about `nearest_miss`
  std::vector<Loss> losses = {};             ///< for every other result that was timed
};

/// One of the reports that `rank` put together.
struct Source {
  std::string name;  ///< what its results have as their `source`
  std::string label, timestamp;
  BuildInfo build;
  Machine machine;
};

struct Report {
  int schema_version = 1;
  std::string tenscope_version;
  std::string timestamp;  ///< ISO 8601, UTC
  std::string command, label;
  BuildInfo build;
  Machine machine;
  std::vector<Result> results;
  std::vector<Failure> failures, skipped;
  std::optional<Recommendation> recommendation;
  std::vector<Source> sources;  ///< of a ranking; otherwise empty

  /// Writes the format that the name's ending says: .json, .txt, .html, .md, .csv, .ops.csv or
  /// .trace.json. Throws `InvalidInput` for another ending, or a path that cannot be written.
  void save(const std::filesystem::path& path) const;

  /// Reads a report saved as JSON. Throws `InvalidInput`.
  static Report load(const std::filesystem::path& path);
};

/// This release, as a report names it: "0.2.0".
std::string_view version();

/// `text` as one word of a shell's command, such as `Report::command`.
std::string shell_word(std::string_view text);

/// A few megabytes at most for a model: very many raw samples are thinned, and very long tables
/// lose their smallest rows. Every statistic is that of the whole.
std::string to_json(const Report& report);
/// With every sample and row.
std::string to_full_json(const Report& report);

/// Ignores unknown fields. Throws `InvalidInput` for other text, or a newer schema version.
Report report_from_json(std::string_view text);

/// `automatic` is by kind for one configuration, a session or Markdown, and otherwise none.
enum class Breakdown : uint8_t { none, op, layer, kind, line, automatic };

struct TextOptions {
  Breakdown by = Breakdown::automatic;
  /// The most rows of a breakdown; 0 for all. Unset: ten ops, or forty rows of another kind.
  std::optional<int> rows = {};
  bool color = false;  ///< with a terminal's escape codes
};

/// The summary, the best configurations, and the five weightiest findings and warnings, in 100
/// columns. Naming a breakdown adds that table and the whole analysis of each result.
std::string to_text(const Report& report, const TextOptions& options = {});
std::ostream& operator<<(std::ostream& stream, const Report& report);

/// Fits a pull request comment: breakdowns are folded, and left out past 60,000 bytes.
std::string to_markdown(const Report& report, const TextOptions& options = {});

/// One page of tables and charts that needs no network.
std::string to_html(const Report& report);

/// A row for each result.
std::string to_csv(const Report& report);
/// A row for each op of each result.
std::string to_ops_csv(const Report& report);

/// Chrome trace-event JSON, for Perfetto. Throws `InvalidInput` for a report that was read from
/// JSON, which holds no events.
std::string to_trace(const Report& report);

/// Writes as `Report::save` does: replaces a regular file atomically, keeping its permissions, and
/// follows symbolic links. Devices, pipes and open descriptors (/dev/stdout) are just written.
/// Throws `InvalidInput`, naming the path.
void write_file(const std::filesystem::path& path, std::string_view bytes);
/// Throws if `write_file` could not write there, so that a long sweep is not run in vain. Leaves
/// what is at the path untouched.
void check_writable(const std::filesystem::path& path);

}  // namespace tenscope
