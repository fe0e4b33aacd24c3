// The choices made on one kind of GPU, kept in a file between runs. docs/cuda.md has the format.
#pragma once

#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>

namespace tenscope::detail::cuda {

/// Lines are only ever appended. If the file cannot be used, the choices last as long as this does.
class ChoiceFile {
 public:
  struct Record {
    /// Empty until a trial has ended.
    std::string chosen;
    /// Candidates, and what was wrong with them.
    std::map<std::string, std::string> rejected;
    /// Candidates whose last trial has started and not ended.
    std::set<std::string> unfinished;
  };

  /// `hardware` names the GPU and the libraries.
  explicit ChoiceFile(std::string hardware);

  const std::filesystem::path& path() const { return path_; }
  /// Why the file cannot be used, or nothing if it can.
  const std::string& problem() const { return problem_; }

  /// Waits for other threads' and processes' trials, and reads what they wrote. Until the result is
  /// let go of, they wait in turn, so a trial that is marked and unfinished died with its process.
  [[nodiscard]] std::shared_ptr<void> lock();

  const Record& record(const std::string& op) { return records_[op]; }
  /// A candidate that is begun twice with no end between counts as rejected.
  void begin_trial(const std::string& op, const std::string& candidate);
  /// `fault` is empty if nothing was wrong with it.
  void end_trial(const std::string& op, const std::string& candidate, std::string fault);
  void choose(const std::string& op, const std::string& candidate);

 private:
  void append(const std::string& line);
  void apply(const std::string& line);
  void fail();

  std::filesystem::path path_;
  std::string problem_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::streamoff bytes_read_ = 0;
  std::map<std::string, Record> records_;
};

}  // namespace tenscope::detail::cuda
