#include "cpu/own_threads.hpp"

#include <pthread.h>

#include <system_error>

namespace tenscope::detail::cpu {

OwnThreads::OwnThreads(int members, std::function<void(int)> work)
    : work_(std::move(work)), woken_(members), threads_(members) {}

OwnThreads::~OwnThreads() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) {
    if (thread.joinable()) thread.join();
  }
}

void OwnThreads::wake(int member) {
  if (!threads_[member].joinable())
    threads_[member] = std::thread(&OwnThreads::serve, this, member);
  {
    const std::lock_guard lock(mutex_);
    woken_[member] = true;
  }
  changed_.notify_all();
}

void OwnThreads::serve(int member) {
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return ending_ || woken_[member]; });
      if (ending_) return;
      woken_[member] = false;
    }
    work_(member);
  }
}

void try_threads(int count, size_t stack_bytes) {
  std::vector<pthread_t> threads;
  threads.reserve(count);
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, stack_bytes);
  std::mutex gate;
  const auto pass = [](void* mutex) -> void* {
    const std::lock_guard lock(*static_cast<std::mutex*>(mutex));
    return nullptr;
  };
  int error = 0;
  {
    const std::lock_guard closed(gate);
    for (pthread_t thread{}; error == 0 && std::ssize(threads) < count;) {
      error = ::pthread_create(&thread, &attributes, pass, &gate);
      if (error == 0) threads.push_back(thread);
    }
  }
  for (const pthread_t thread : threads) ::pthread_join(thread, nullptr);
  ::pthread_attr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category());
}

}  // namespace tenscope::detail::cpu
