#include "host_app/fresh_process.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "support/checks.hpp"

namespace tenscope::testing {

bool in_fresh_process() {
  const doctest::ContextOptions& options = *doctest::getContextOptions();
  if (options.no_skip) return true;  // no case is skipped here, so the flag serves as the mark

  const TempDir folder;
  const auto printed = folder.path() / "printed";
  const auto verdict = folder.path() / "verdict";
  std::string name = options.currentTest->m_name;
  std::ranges::replace(name, ',', '?');
  std::array<std::string, 4> words = {"/proc/self/exe", "--no-skip", "--test-case=" + name,
                                      "--out=" + verdict.string()};
  std::array<char*, 5> arguments{};
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t streams;
  ::posix_spawn_file_actions_init(&streams);
  ::posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, printed.c_str(), O_WRONLY | O_CREAT,
                                     0600);
  ::posix_spawn_file_actions_adddup2(&streams, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error =
      ::posix_spawn(&child, arguments[0], &streams, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&streams);
  REQUIRE(error == 0);
  int status = -1;
  ::waitpid(child, &status, 0);

  const std::string summary = read_bytes(verdict);
  INFO(summary);
  CHECK(status == 0);
  CHECK(contains(summary, " 1 passed | 0 failed"));
  CHECK(read_bytes(printed) == "");
  return false;
}

}  // namespace tenscope::testing
