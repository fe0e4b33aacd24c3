#include <sys/mman.h>
#include <unistd.h>

#include "tenscope/detail/allocator.hpp"
#include "tenscope/detail/system.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t kHugePageBytes = int64_t{2} << 20;
// Linux grants more than it has and kills the process later, so requests from this size on are
// checked first. The check reads several files, which is too slow for small ones.
constexpr int64_t kCheckedBytes = int64_t{32} << 20;

class HostMemory final : public MemorySource {
 public:
  Device device() const override { return {}; }

  void* acquire(int64_t bytes) override {
    if (bytes >= kCheckedBytes && bytes > available_bytes().value_or(bytes)) return nullptr;
    bytes = round_up(bytes, ::sysconf(_SC_PAGESIZE));
    const int64_t slack = bytes >= kHugePageBytes ? kHugePageBytes : 0;
    void* mapped =
        ::mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    if (slack == 0) return mapped;

    // Only an aligned range can be a huge page, so the ends are cut off.
    const auto start = reinterpret_cast<int64_t>(mapped);
    const int64_t lead = round_up(start, kHugePageBytes) - start;
    std::byte* aligned = static_cast<std::byte*>(mapped) + lead;
    if (lead > 0) ::munmap(mapped, lead);
    ::munmap(aligned + bytes, slack - lead);
    ::madvise(aligned, bytes, MADV_HUGEPAGE);
    return aligned;
  }

  void release(void* address, int64_t bytes) noexcept override { ::munmap(address, bytes); }

  bool releases_parts() const override { return true; }

  std::optional<int64_t> available_bytes() const override { return available_memory_bytes(); }
};

}  // namespace

std::unique_ptr<MemorySource> make_host_memory() { return std::make_unique<HostMemory>(); }

}  // namespace tenscope::detail
