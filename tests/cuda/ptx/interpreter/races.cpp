#include "races.hpp"

#include "ptx.hpp"

namespace tenscope::testing::ptx {
namespace {

[[noreturn]] void report_race(int other_thread, const char* deed) {
  const std::string other =
      other_thread < 0 ? "other threads" : "thread " + std::to_string(other_thread);
  throw Fault("a race in shared memory: there is no barrier since " + other + " " + deed + " it");
}

}  // namespace

RaceDetector::Access RaceDetector::access_by(int thread) const {
  return {now_, static_cast<int16_t>(thread / kWarpSize), static_cast<int16_t>(thread)};
}

bool RaceDetector::is_ordered(Access earlier, Access later) const {
  return earlier.time < block_barrier_ || earlier.thread == later.thread ||
         (earlier.warp == later.warp && earlier.time < warp_barriers_[later.warp]);
}

void RaceDetector::check_last_write(const History& history, Access access) const {
  if (history.is_copying && history.write.time >= block_start_) {
    throw Fault("a race in shared memory: thread " + std::to_string(history.write.thread) +
                " has not waited for its cp.async to it");
  }
  if (!is_ordered(history.write, access)) report_race(history.write.thread, "wrote");
}

void RaceDetector::read(size_t offset, size_t bytes, int thread) {
  const Access access = access_by(thread);
  for (History& history : std::span(history_).subspan(offset, bytes)) {
    check_last_write(history, access);
    if (is_ordered(history.read, access)) {
      history.read = access;
    } else {
      history.read = {now_, history.read.warp == access.warp ? access.warp : kSeveral, kSeveral};
    }
  }
}

void RaceDetector::write(size_t offset, size_t bytes, int thread) {
  const Access access = access_by(thread);
  for (History& history : std::span(history_).subspan(offset, bytes)) {
    check_last_write(history, access);
    if (!is_ordered(history.read, access)) report_race(history.read.thread, "read");
    history.write = access;
    history.is_copying = false;
  }
}

void RaceDetector::start_copy(size_t offset, size_t bytes, int thread) {
  write(offset, bytes, thread);
  for (History& history : std::span(history_).subspan(offset, bytes)) history.is_copying = true;
}

void RaceDetector::finish_copy(size_t offset, size_t bytes) {
  for (History& history : std::span(history_).subspan(offset, bytes)) {
    history.write.time = now_;
    history.is_copying = false;
  }
}

}  // namespace tenscope::testing::ptx
