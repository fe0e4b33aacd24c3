#include "outputs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "tenscope/error.hpp"
#include "tenscope/report.hpp"

namespace tenscope::cli {
namespace {

namespace fs = std::filesystem;

bool is_stdout(const std::string& path) {
  struct stat file {};
  struct stat out {};
  return path == "-" || (path != "/dev/null" && ::stat(path.c_str(), &file) == 0 &&
                         ::fstat(STDOUT_FILENO, &out) == 0 && file.st_dev == out.st_dev &&
                         file.st_ino == out.st_ino);
}

bool same_file(const fs::path& a, const fs::path& b) {
  std::error_code error;
  if (fs::exists(a, error) && !fs::is_regular_file(a, error)) return false;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(a), error);
  return !error && resolved == fs::weakly_canonical(fs::absolute(b), error);
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw InvalidInput(fmt::format("{}: {}", folder.string(), error.message()));
}

template <std::string (*render)(const Report&)>
std::string whole(const Report& report, const OutputRequest&) {
  return render(report);
}

template <std::string (*render)(const Report&, const TextOptions&)>
std::string with_breakdown(const Report& report, const OutputRequest& request) {
  return render(report, request.text);
}

std::string as_json(const Report& report, const OutputRequest& request) {
  return request.full_json ? to_full_json(report) : to_json(report);
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

bool check_paths(std::span<const std::string> paths, std::span<const fs::path> inputs) {
  if (std::ranges::count_if(paths, is_stdout) > 1) {
    throw InvalidInput("only one output can go to standard output");
  }
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::string& path = paths[i];
    if (path == "-") continue;
    const auto is_this = [&](const fs::path& other) { return same_file(path, other); };
    if (std::ranges::any_of(inputs, is_this)) {
      throw InvalidInput(fmt::format("{}: is an input, and would be overwritten", path));
    }
    if (std::ranges::any_of(paths.first(i), is_this)) {
      throw InvalidInput(fmt::format("{}: two outputs would go to this file", path));
    }
    check_writable(path);
  }
  return std::ranges::any_of(paths, is_stdout);
}

bool print_summary(const std::function<std::string(bool color)>& render, bool stdout_taken) {
  const std::string summary =
      render(isatty(stdout_taken ? STDERR_FILENO : STDOUT_FILENO) == 1 &&
             environment("NO_COLOR").empty() && environment("TERM") != "dumb");
  if (!stdout_taken) return write_output("-", summary);
  std::fputs(summary.c_str(), stderr);
  return true;
}

std::span<const Format> formats() {
  static constexpr std::array kFormats = {
      Format{"--json", "Write the report as JSON; - is standard output", "report.json", as_json},
      Format{"--html", "One page of charts that works offline", "report.html", whole<to_html>},
      Format{"--markdown", "A pull request comment", "report.md", with_breakdown<to_markdown>},
      Format{"--csv", "A row for each configuration", "report.csv", whole<to_csv>},
      Format{"", "", "ops.csv", whole<to_ops_csv>},
      Format{"--trace", "The traced runs, for Perfetto; not from a saved report", "trace.json",
             whole<to_trace>, true},
      Format{"", "", "report.txt", with_breakdown<to_text>},
      Format{"", "", "profiler_stats.txt",
             [](const Report& report, const OutputRequest&) {
               return to_text(report, {.by = Breakdown::line, .rows = 0});
             }},
  };
  return kFormats;
}

Outputs::Outputs(const OutputRequest& request, std::span<const fs::path> inputs,
                 const std::vector<std::string>& others)
    : request_(request) {
  if (!request.folder.empty()) make_folder(request.folder);
  for (const Format& format : formats()) {
    const auto named = request.files.find(format.flag);
    if (request.redraw && format.needs_events) {
      if (named == request.files.end()) continue;
      throw InvalidInput(fmt::format(
          "a saved report holds no events: give {} to the run that measures", format.flag));
    }
    if (named != request.files.end()) targets_.push_back({&format, named->second});
    if (request.folder.empty()) continue;
    const fs::path path = request.folder / format.file_name;
    if (request.redraw && inputs.size() == 1 && same_file(path, inputs[0])) continue;
    if (named == request.files.end() || !same_file(path, named->second)) {
      targets_.push_back({&format, path});
    }
  }
  std::vector<std::string> paths;
  paths.reserve(targets_.size() + others.size());
  for (const Target& target : targets_) paths.push_back(target.path);
  std::ranges::remove_copy(others, std::back_inserter(paths), "");
  stdout_taken_ = check_paths(paths, inputs);
}

bool Outputs::write(const Report& report) const {
  bool written = true;
  for (const Target& target : targets_) {
    std::error_code absent;
    if (report.results.empty() && !request_.redraw && !is_stdout(target.path) &&
        fs::is_regular_file(target.path, absent)) {
      print_warning(
          fmt::format("nothing was measured, so {} is left as it was", in_quotes(target.path)));
      continue;
    }
    written = write_output(target.path, target.format->render(report, request_)) && written;
  }
  const auto summary = [&](bool color) {
    return to_text(report, {request_.text.by, request_.text.rows, color});
  };
  return print_summary(summary, stdout_taken_) && written;
}

bool write_output(const std::string& path, std::string_view bytes) {
  if (path == "-") {
    const bool written = std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size();
    // A reader that has seen enough, such as head, is no failure.
    if ((written && std::fflush(stdout) == 0) || errno == EPIPE) return true;
    print_error("standard output: " + std::generic_category().message(errno));
    return false;
  }
  try {
    write_file(path, bytes);
    return true;
  } catch (const Error& error) {
    print_error(error.what());
    return false;
  }
}

void print_error(std::string_view message) {
  std::string line = "profile_models: ";
  for (const char c : message) line += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
  line += '\n';
  std::fputs(line.c_str(), stderr);
}

void print_warning(std::string_view message) { print_error(fmt::format("warning: {}", message)); }

}  // namespace tenscope::cli
