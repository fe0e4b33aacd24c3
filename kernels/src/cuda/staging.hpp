// Copies between the device and ordinary host memory.
#pragma once

#include <array>

#include "cuda/driver.hpp"

namespace tenscope::detail::cuda {

/// Data passes through two pinned buffers in turn, so the host fills or empties one while the
/// device works on the other. Both calls follow the stream's earlier work, and wait for the copy.
class Staging {
 public:
  static constexpr int64_t kBufferBytes = int64_t{1} << 20;

  Staging(Driver& driver, DriverStream& stream) : driver_(driver), stream_(stream) {}

  void upload(std::byte* device, const std::byte* host, int64_t bytes);
  void download(std::byte* host, const std::byte* device, int64_t bytes);

 private:
  struct Buffer {
    std::shared_ptr<void> memory;
    std::unique_ptr<Event> copied;
  };
  /// For the piece that starts at `offset`. It is made on first use.
  Buffer& buffer_at(int64_t offset);

  Driver& driver_;
  DriverStream& stream_;
  std::array<Buffer, 2> buffers_;
};

}  // namespace tenscope::detail::cuda
