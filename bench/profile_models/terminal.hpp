// The progress line and Ctrl-C.
#pragma once

#include <atomic>

#include "tenscope/sweep.hpp"

namespace tenscope::cli {

/// One line on standard error that is rewritten in place. Silent unless that is a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  void show(const SweepProgress& progress) const;

 private:
  bool enabled_;
};

/// From now on SIGINT and SIGTERM set the flag. One more, a second or more later, ends the program.
const std::atomic<bool>& catch_stop_signals();
/// 128 plus the signal's number, or 0 if none came.
int stop_status();

}  // namespace tenscope::cli
