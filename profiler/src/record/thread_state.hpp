// What a thread knows about its session. It has no destructor, so scopes in the destructors of
// statics and thread-locals find it intact.
#pragma once

#include <atomic>
#include <cstdint>

namespace tenscope::detail {

class Recorder;
class ThreadLog;

struct ThreadState {
  Recorder* bound = nullptr;  ///< null for the global session

  // The log last used, which is valid for as long as a session has this epoch.
  uint64_t epoch = 0;
  ThreadLog* log = nullptr;

  /// A small number that no other living thread has, so that a session needs only as many logs as
  /// threads have lived at once. `serial` is 0 until the thread takes one, and is never reused.
  int32_t slot = 0;
  uint64_t serial = 0;
};

extern thread_local constinit ThreadState thread_state;

/// The global session's switch, which threads read before that session exists.
extern constinit std::atomic<bool> global_session_enabled;

/// Null until somebody asks for `Profiler::global()`.
extern constinit std::atomic<Recorder*> global_recorder;

/// This thread's session, enabled or not. It is never null while the thread's switch is on.
inline Recorder* current_recorder() noexcept {
  return thread_state.bound != nullptr ? thread_state.bound
                                       : global_recorder.load(std::memory_order_acquire);
}

/// Gives this thread a slot if it has none.
void take_thread_slot();

}  // namespace tenscope::detail
