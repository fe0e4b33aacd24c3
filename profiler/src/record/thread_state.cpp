#include "record/thread_state.hpp"

#include <pthread.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "record/recorder.hpp"

namespace tenscope::detail {

constinit std::atomic<bool> global_session_enabled = false;
constinit std::atomic<Recorder*> global_recorder = nullptr;
thread_local constinit const std::atomic<bool>* session_enabled = &global_session_enabled;
thread_local constinit ThreadState thread_state;

namespace {

constinit const std::atomic<bool> never_enabled = false;

/// Slots come back through a POSIX key, whose destructor runs after those of C++ thread-locals,
/// and runs again if a later one records.
class ThreadSlots {
 public:
  static ThreadSlots& instance() {
    static auto* const slots = new ThreadSlots;
    return *slots;
  }

  int32_t take() {
    const std::lock_guard lock(mutex_);
    const auto slot = std::find(taken_.begin(), taken_.end(), false) - taken_.begin();
    if (slot == std::ssize(taken_)) taken_.push_back(false);
    taken_[slot] = true;
    if (has_key_) pthread_setspecific(key_, this);
    return static_cast<int32_t>(slot);
  }

 private:
  ThreadSlots() : has_key_(pthread_key_create(&key_, give_back) == 0) {
    // This also runs when a shared library is unloaded, after which `give_back` would be gone.
    std::atexit([] {
      ThreadSlots& slots = instance();
      const std::lock_guard lock(slots.mutex_);
      if (slots.has_key_) pthread_key_delete(slots.key_);
      slots.has_key_ = false;
    });
  }

  static void give_back(void* self) {
    auto& slots = *static_cast<ThreadSlots*>(self);
    const std::lock_guard lock(slots.mutex_);
    slots.taken_[thread_state.slot] = false;
    thread_state = {.bound = thread_state.bound};
  }

  std::mutex mutex_;
  std::vector<bool> taken_;
  pthread_key_t key_{};
  bool has_key_;
};

void bind(Recorder* recorder, bool muted) {
  thread_state.bound = recorder;
  if (muted) {
    session_enabled = &never_enabled;
  } else {
    session_enabled = recorder != nullptr ? &recorder->enabled_flag() : &global_session_enabled;
  }
}

}  // namespace

void take_thread_slot() {
  if (thread_state.serial != 0) return;
  thread_state.slot = ThreadSlots::instance().take();
  thread_state.serial = unique_number();
}

Recorder* active_recorder() noexcept {
  return session_enabled->load(std::memory_order_acquire) ? current_recorder() : nullptr;
}

RecorderBinding::RecorderBinding(Recorder* recorder) noexcept
    : previous_(thread_state.bound), was_muted_(session_enabled == &never_enabled) {
  bind(recorder, recorder == nullptr);
}

RecorderBinding::~RecorderBinding() { bind(previous_, was_muted_); }

}  // namespace tenscope::detail
