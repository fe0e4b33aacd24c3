// Where a report goes: the summary on the terminal, and the files that flags ask for.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/report.hpp"

namespace tenscope::cli {

struct OutputRequest;

struct Format {
  /// Such as "--json"; empty for a file that only `--output-dir` writes.
  std::string_view flag;
  std::string_view help;
  /// Within `--output-dir`.
  std::string_view file_name;
  std::string (*render)(const Report& report, const OutputRequest& request);
  bool needs_events = false;
};

std::span<const Format> formats();

struct OutputRequest {
  TextOptions text;
  /// By `Format::flag`. "-" is standard output.
  std::map<std::string_view, std::string> files;
  std::filesystem::path folder;
  /// The report was read from a file, and so holds no events.
  bool redraw = false;
  bool full_json = false;
};

class Outputs {
 public:
  /// Makes the folder, and throws `InvalidInput` if a path cannot be written, is named twice, or is
  /// one of `inputs`. `others` are more paths that the program will write, or empty.
  Outputs(const OutputRequest& request, std::span<const std::filesystem::path> inputs,
          const std::vector<std::string>& others = {});

  /// Writes each file and then the summary, whatever fails. False if something did. A sweep with no
  /// results replaces no file.
  bool write(const Report& report) const;

 private:
  struct Target {
    const Format* format;
    std::string path;
  };

  OutputRequest request_;
  std::vector<Target> targets_;
  bool stdout_taken_ = false;
};

/// Throws `InvalidInput` as `Outputs` does. True if one of the paths is standard output.
bool check_paths(std::span<const std::string> paths, std::span<const std::filesystem::path> inputs);

/// Prints `render(color)` on standard output, or on standard error if that is taken. Only a
/// terminal gets colour, and not under NO_COLOR.
bool print_summary(const std::function<std::string(bool color)>& render, bool stdout_taken);

/// Writes to a file, or to standard output for "-". Prints the error and returns false on failure.
bool write_output(const std::string& path, std::string_view bytes);

/// One line on standard error.
void print_error(std::string_view message);
void print_warning(std::string_view message);

}  // namespace tenscope::cli
