// A caller and the oneTBB workers that help it through a series of short jobs.
#pragma once

#include <memory>

#include "tenscope/detail/function_ref.hpp"

namespace tenscope::detail::cpu {

/// Waking a sleeping thread can take as long as a whole step of a model. So a helper stays for a
/// moment after each job, and the next one reaches it through one word of memory. Used by one
/// thread at a time.
class Team {
 public:
  /// Starts no thread yet.
  explicit Team(int members);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  ~Team();

  /// Calls `work(0)`, and meanwhile `work(member)` on each helper below `members` that turns up in
  /// time. Returns when all those calls have, and throws if one did. Throws `Unavailable` if the
  /// system refuses a helper its thread.
  void run(int members, FunctionRef<void(int member)> work);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tenscope::detail::cpu
