#include "outputs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "tenscope/detail/output_file.hpp"
#include "tenscope/error.hpp"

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

void check_paths(std::span<const std::string> paths, std::span<const fs::path> inputs) {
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
    detail::check_writable(path);
  }
}

}  // namespace

std::span<const Format> formats() {
  static constexpr std::array kFormats = {
      Format{"--json", "Write the report as JSON; - is standard output", "report.json",
             [](const Report& report, const TextOptions&) { return to_json(report); }},
      Format{"", "", "report.txt", to_text},
      Format{"", "", "profiler_stats.txt",
             [](const Report& report, const TextOptions&) {
               return to_text(report, {.by = Breakdown::line, .rows = 0});
             }},
  };
  return kFormats;
}

Outputs::Outputs(const OutputRequest& request, std::span<const fs::path> inputs,
                 const std::string& other)
    : text_(request.text) {
  if (!request.folder.empty()) make_folder(request.folder);
  for (const Format& format : formats()) {
    const auto named = request.files.find(format.flag);
    if (named != request.files.end()) targets_.push_back({&format, named->second});
    if (request.folder.empty()) continue;
    const fs::path path = request.folder / format.file_name;
    if (named == request.files.end() || !same_file(path, named->second)) {
      targets_.push_back({&format, path});
    }
  }
  std::vector<std::string> paths;
  paths.reserve(targets_.size() + 1);
  for (const Target& target : targets_) paths.push_back(target.path);
  if (!other.empty()) paths.push_back(other);
  check_paths(paths, inputs);
  stdout_taken_ = std::ranges::any_of(paths, is_stdout);
}

bool Outputs::write(const Report& report) const {
  bool written = true;
  for (const Target& target : targets_) {
    written = write_output(target.path, target.format->render(report, text_)) && written;
  }
  const std::string summary = to_text(report, text_);
  if (!stdout_taken_) return write_output("-", summary) && written;
  std::fputs(summary.c_str(), stderr);
  return written;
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
    detail::write_file(path, bytes);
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

}  // namespace tenscope::cli
