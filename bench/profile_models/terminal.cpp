#include "terminal.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace tenscope::cli {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

std::atomic<bool> stop = false;
std::atomic<int> status = 0;
std::atomic<int64_t> first_signal_ms = 0;

// Tools such as timeout send one signal twice, so a repeat counts only after a pause.
void on_signal(int number) {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  if (status != 0) {
    if (now_ms - first_signal_ms >= 1000) ::_exit(status);
    return;
  }
  first_signal_ms = now_ms;
  status = 128 + number;
  stop = true;
}

std::string time_left(std::optional<double> seconds) {
  if (!seconds) return "";
  return *seconds < 100 ? fmt::format(", about {:.0f} s left", 5 * std::ceil(*seconds / 5))
                        : fmt::format(", about {:.0f} min left", *seconds / 60);
}

bool stderr_is_a_screen() {
  const char* type = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (type == nullptr || std::string_view(type) != "dumb");
}

}  // namespace

ProgressLine::ProgressLine() : enabled_(stderr_is_a_screen()) {}

ProgressLine::~ProgressLine() {
  if (enabled_) std::fputs(kClearLine, stderr);
}

void ProgressLine::show(const SweepProgress& progress) const {
  if (!enabled_) return;
  winsize size{};
  const bool known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1;
  const std::string line =
      fmt::format("[{}/{}{}] {}: {}", progress.index + 1, progress.count,
                  time_left(progress.seconds_left), progress.configuration, progress.phase);
  std::fputs((kClearLine + line.substr(0, known ? size.ws_col - 1 : 79)).c_str(), stderr);
}

const std::atomic<bool>& catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
  return stop;
}

int stop_status() { return status; }

}  // namespace tenscope::cli
