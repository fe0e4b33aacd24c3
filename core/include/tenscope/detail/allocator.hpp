// The caching allocator. It never touches the memory it manages, so it serves any device.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string_view>

#include "tenscope/detail/recording.hpp"
#include "tenscope/detail/storage.hpp"

namespace tenscope::detail {

/// Every block starts at a multiple of this: whole cache lines, and what cuBLAS assumes.
inline constexpr int64_t kAlignmentBytes = 256;

/// Where an allocator gets its memory.
class MemorySource {
 public:
  virtual ~MemorySource() = default;
  virtual Device device() const = 0;
  /// Aligned memory, or null if there is not that much.
  virtual void* acquire(int64_t bytes) = 0;
  virtual void release(void* address, int64_t bytes) noexcept = 0;
  /// Whether `release` also takes a part of what was acquired, cut at multiples of 64 KiB.
  virtual bool releases_parts() const { return false; }
  /// How much more could be acquired, if that is known.
  virtual std::optional<int64_t> available_bytes() const = 0;
};

/// Pages from the operating system, huge ones where they fit.
std::unique_ptr<MemorySource> make_host_memory();

struct AllocatorStats {
  int64_t allocations = 0;
  int64_t live_bytes = 0;
  int64_t reserved_bytes = 0;
  int64_t peak_reserved_bytes = 0;
};

/// Takes segments from the source, and hands out the best-fitting free piece of one. Freed pieces
/// merge. When nothing fits, idle segments go back before a new one is taken, which keeps what is
/// reserved close to the most that was ever alive. Thread-safe. Blocks may outlive its owner.
class Allocator : public std::enable_shared_from_this<Allocator> {
 public:
  explicit Allocator(std::unique_ptr<MemorySource> source) : source_(std::move(source)) {}
  ~Allocator();

  /// Reports the block to the thread's recorder. Throws `OutOfMemory`.
  std::shared_ptr<Memory> allocate(int64_t bytes, MemoryUse use, const OpSite* origin = nullptr);
  /// A block that only counts as reserved: the plan that runs in it reports each tensor.
  std::shared_ptr<Memory> allocate_arena(int64_t bytes);

  /// Throws `OutOfMemory`, saying that `what` needs `bytes`, if that much more cannot be had.
  void require_room(int64_t bytes, std::string_view what);
  /// Gives idle segments back to the source.
  void trim();
  /// Trims now and after every later free. For when the owner goes away.
  void close();
  AllocatorStats stats() const;

 private:
  class Block;
  /// Small and long-lived blocks are kept apart, so that they pin no large segment.
  enum Pool : uint8_t { kSmall, kWeights, kTransient, kPoolCount };

  struct Segment {
    int64_t bytes;
    std::shared_ptr<Recorder> recorder;
  };
  struct Piece {
    int64_t bytes;
    Pool pool;
    bool free;
  };
  using Pieces = std::map<std::byte*, Piece>;

  /// The address, and whether it came from memory already held.
  std::pair<std::byte*, bool> take(int64_t bytes, MemoryUse use);
  void give_back(std::byte* address) noexcept;
  Pieces::iterator add_segment(int64_t bytes, Pool pool);
  void detach_free_pieces();
  void cut_segment_at(std::byte* address);
  void merge_with_next(Pieces::iterator piece) noexcept;
  void release_idle_segments() noexcept;
  [[noreturn]] void fail(int64_t bytes, std::string_view what) const;

  std::unique_ptr<MemorySource> source_;
  mutable std::mutex mutex_;
  std::map<std::byte*, Segment> segments_;
  Pieces pieces_;
  std::array<std::set<std::pair<int64_t, std::byte*>>, kPoolCount> free_by_size_;
  AllocatorStats stats_;
  int64_t peak_live_bytes_ = 0;
  bool closed_ = false;
};

struct StepEnd {
  const Recorder* recorder = nullptr;
  int64_t ns = 0;
  /// Where a block that dies leaves its hold on the recorder for the next, which saves two atomic
  /// operations.
  std::shared_ptr<Recorder>* spare_hold = nullptr;
};

/// In an eager run, as in a plan, this thread's blocks are born and die at the end of a step, to
/// spare reading the clock for each. An empty value ends that.
void set_step_end(const StepEnd& end);

/// The device's number in the profiler's ledgers.
inline int32_t ledger_of(Device device) { return device.is_cpu() ? -1 : device.index; }

}  // namespace tenscope::detail
