// Runs profile_models as a user would.
#pragma once

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "support/checks.hpp"

namespace tenscope::testing {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
  /// As the kernel counted it.
  int64_t peak_rss_bytes = 0;
};

/// Runs a shell command in `folder`, with the program's path in $PROGRAM.
inline Outcome run_shell(const std::string& command, const TempDir& folder) {
  const TempDir streams;
  const std::string script = "PROGRAM='" TENSCOPE_PROGRAM "'; cd '" + folder.path().string() +
                             "' && exec >'" + (streams.path() / "out").string() + "' 2>'" +
                             (streams.path() / "err").string() + "' && " + command;
  const pid_t child = ::fork();
  if (child == 0) {
    ::execl("/bin/sh", "sh", "-c", script.c_str(), nullptr);
    ::_exit(127);
  }
  int status = 0;
  rusage usage{};
  REQUIRE(::wait4(child, &status, 0, &usage) == child);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
          read_bytes(streams.path() / "out"), read_bytes(streams.path() / "err"),
          int64_t{usage.ru_maxrss} * 1024};
}

inline Outcome run_program(const std::string& arguments, const TempDir& folder = TempDir()) {
  return run_shell("exec \"$PROGRAM\" " + arguments, folder);
}

/// Flags for the smallest real measurement.
inline const std::string kQuick = " --input-size 32 --warmup 0 --iterations 1 --threads 1 ";

/// Checks for the status, nothing on standard output, and one line that holds `cause`.
inline void check_refused(const Outcome& outcome, int status, std::string_view cause) {
  INFO(outcome.err);
  CHECK(outcome.status == status);
  CHECK(outcome.out.empty());
  CHECK(std::ranges::count(outcome.err, '\n') == 1);
  CHECK(contains(outcome.err, cause));
}

}  // namespace tenscope::testing
