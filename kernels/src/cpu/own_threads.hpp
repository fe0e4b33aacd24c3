// Threads that tenscope starts itself, where oneTBB's cannot be used.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tenscope::detail::cpu {

/// A thread for each member of a team, started when it is first woken.
class OwnThreads {
 public:
  OwnThreads(int members, std::function<void(int member)> work);
  OwnThreads(const OwnThreads&) = delete;
  OwnThreads& operator=(const OwnThreads&) = delete;
  /// Waits for the calls under way.
  ~OwnThreads();

  /// Has the member's thread call `work` once. Throws `std::system_error` if it cannot start.
  void wake(int member);

 private:
  void serve(int member);

  std::function<void(int)> work_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<bool> woken_;
  bool ending_ = false;
  std::vector<std::thread> threads_;
};

/// Starts `count` threads that are all alive at once, and ends them. Throws `std::system_error` if
/// the system refuses one.
void try_threads(int count, size_t stack_bytes);

}  // namespace tenscope::detail::cpu
