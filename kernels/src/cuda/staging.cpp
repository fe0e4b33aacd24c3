#include "cuda/staging.hpp"

#include <algorithm>

namespace tenscope::detail::cuda {

void Staging::upload(std::byte* device, const std::byte* host, int64_t bytes) {
  stream_.wait();  // a download that failed half-way may still be writing to the buffers
  for (int64_t offset = 0; offset < bytes; offset += kBufferBytes) {
    const int64_t piece = std::min(kBufferBytes, bytes - offset);
    const Buffer& buffer = buffer_at(offset);
    buffer.copied->wait();
    std::memcpy(buffer.memory.get(), host + offset, piece);
    stream_.copy(device + offset, buffer.memory.get(), piece);
    stream_.record(*buffer.copied);
  }
  stream_.wait();
}

void Staging::download(std::byte* host, const std::byte* device, int64_t bytes) {
  const auto fetch = [&](int64_t offset) {
    if (offset >= bytes) return;
    const Buffer& buffer = buffer_at(offset);
    stream_.copy(buffer.memory.get(), device + offset, std::min(kBufferBytes, bytes - offset));
    stream_.record(*buffer.copied);
  };
  fetch(0);
  for (int64_t offset = 0; offset < bytes; offset += kBufferBytes) {
    fetch(offset + kBufferBytes);
    const Buffer& buffer = buffer_at(offset);
    buffer.copied->wait();
    std::memcpy(host + offset, buffer.memory.get(), std::min(kBufferBytes, bytes - offset));
  }
}

Staging::Buffer& Staging::buffer_at(int64_t offset) {
  Buffer& buffer = buffers_.at(offset / kBufferBytes % 2);
  if (!buffer.memory) buffer = {driver_.allocate_pinned(kBufferBytes), driver_.make_event()};
  return buffer;
}

}  // namespace tenscope::detail::cuda
