// Memory and weights that tests can watch.
#pragma once

#include <atomic>

#include "support/guarded_backend.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/random.hpp"

namespace tenscope::testing {

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;

struct MemoryBooks {
  int64_t limit_bytes = 1024 * kMiB;
  int64_t held_bytes = 0;
  int acquisitions = 0;
};

/// The host's memory, up to a limit.
class LimitedMemory final : public detail::MemorySource {
 public:
  explicit LimitedMemory(MemoryBooks& books) : books_(books) {}

  Device device() const override { return {}; }
  void* acquire(int64_t bytes) override {
    if (books_.held_bytes + bytes > books_.limit_bytes) return nullptr;
    books_.held_bytes += bytes;
    ++books_.acquisitions;
    return host_->acquire(bytes);
  }
  void release(void* address, int64_t bytes) noexcept override {
    books_.held_bytes -= bytes;
    host_->release(address, bytes);
  }
  std::optional<int64_t> available_bytes() const override {
    return books_.limit_bytes - books_.held_bytes;
  }

 private:
  MemoryBooks& books_;
  std::unique_ptr<detail::MemorySource> host_ = detail::make_host_memory();
};

class LimitedBackend final : public ForwardingBackend {
 public:
  explicit LimitedBackend(MemoryBooks& books) : ForwardingBackend({.threads = 1}), books_(books) {}
  std::unique_ptr<detail::MemorySource> make_memory() const override {
    return std::make_unique<LimitedMemory>(books_);
  }

 private:
  MemoryBooks& books_;
};

/// A constant with values in [0.05, 0.3), whose readings are counted in `reads` if that is given.
inline Tensor weight(const Shape& shape, uint64_t seed = 0, std::atomic<int>* reads = nullptr) {
  return detail::make_constant(shape, [=](std::span<float> values) {
    if (reads != nullptr) ++*reads;
    detail::fill_uniform(values, seed, 0.05F, 0.3F);
  });
}

}  // namespace tenscope::testing
