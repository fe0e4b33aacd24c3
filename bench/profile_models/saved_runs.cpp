#include "saved_runs.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "exit_status.hpp"

namespace tenscope::cli {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_of(const std::vector<std::string>& paths) {
  std::vector<fs::path> files;
  for (const std::string& path : paths) {
    for (fs::path& file : report_files(path)) files.push_back(std::move(file));
  }
  return files;
}

/// The file's stem; where several share that, as those of --output-dir do, its folder's name.
std::string name_among(const fs::path& file, const std::vector<fs::path>& files) {
  const bool shared = std::ranges::count(files, file.stem(), &fs::path::stem) > 1;
  const fs::path folder = fs::absolute(file).lexically_normal().parent_path().filename();
  return shared && !folder.empty() ? folder : file.stem();
}

Report ranked(const std::vector<fs::path>& files) {
  std::vector<NamedReport> reports;
  reports.reserve(files.size());
  for (const fs::path& file : files)
    reports.push_back({name_among(file, files), Report::load(file)});
  return rank(std::move(reports));
}

}  // namespace

int run_report(Request request) {
  if (request.saved.empty()) throw InvalidInput("report needs a saved report; see report --help");
  const std::vector<fs::path> files = files_of(request.saved);
  Report report = files.size() == 1 ? Report::load(files[0]) : ranked(files);
  if (request.sweep.budget) apply_budget(report, *request.sweep.budget);
  static constexpr Budget kNoLimits;
  const bool can_fail =
      report.recommendation &&
      (report.recommendation->budget != kNoLimits ||
       std::ranges::any_of(report.results, [](const Result& it) { return it.load.has_value(); }));
  if (request.fail_over_budget && !can_fail) {
    throw InvalidInput("--fail-over-budget needs a budget, and the reports have no common one");
  }
  request.outputs.redraw = true;
  const bool written = Outputs(request.outputs, files).write(report);
  if (request.fail_over_budget && is_over_budget(report)) return kRegression;
  return written ? kDone : kBadInput;
}

int run_compare(const Request& request) {
  if (request.saved.size() != 2) {
    throw InvalidInput(
        fmt::format("compare takes two paths, OLD and NEW, not {}; put repeated runs in a folder",
                    request.saved.size()));
  }
  std::vector<std::string> paths;
  paths.reserve(request.outputs.files.size());
  for (const auto& [flag, path] : request.outputs.files) paths.push_back(path);
  const bool stdout_taken = check_paths(paths, files_of(request.saved));
  const std::vector<Report> old_runs = load_reports(request.saved[0]);
  CompareOptions options = request.gate;
  options.as_model = request.as_model;
  const Comparison comparison = compare(old_runs, load_reports(request.saved[1]), options);

  bool written = true;
  for (const auto& [flag, path] : request.outputs.files) {
    written =
        write_output(path, flag == "--html" ? to_html(comparison) : to_markdown(comparison)) &&
        written;
  }
  const auto summary = [&](bool color) { return to_text(comparison, color); };
  written = print_summary(summary, stdout_taken) && written;
  if (comparison.gate == Comparison::Gate::failed) return kRegression;
  if (!written) return kBadInput;
  return comparison.gate == Comparison::Gate::too_noisy ? kTooNoisy : kDone;
}

}  // namespace tenscope::cli
