#include "tenscope/detail/allocator.hpp"

#include <fmt/format.h>

#include "memory/poison.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr int64_t kPageBytes = 4096;
constexpr int64_t kPartBytes = int64_t{64} << 10;
// How far what is reserved may pass the most that was ever alive before holes are given back.
constexpr int64_t kToleratedShare = 20;
constexpr int64_t kToleratedBytes = int64_t{8} << 20;
constexpr int64_t kSmallBlockBytes = int64_t{128} << 10;
constexpr int64_t kSmallSegmentBytes = int64_t{512} << 10;
// The size under which a piece that is in use stays in its free list, where no request fits it. So
// freeing it only changes an entry, and needs no memory.
constexpr int64_t kInUse = 0;

constinit thread_local StepEnd last_step_end;

int64_t block_time_ns(const Recorder& recorder) {
  return &recorder == last_step_end.recorder ? last_step_end.ns : now_ns(recorder);
}

using FreeList = std::set<std::pair<int64_t, std::byte*>>;

void resize_entry(FreeList& list, const FreeList::value_type& old, int64_t bytes) noexcept {
  auto entry = list.extract(old);
  entry.value().first = bytes;
  list.insert(std::move(entry));
}

// Adds the piece to both containers, or to neither.
template <class Piece>
auto add_free_piece(std::map<std::byte*, Piece>& pieces, FreeList& list, std::byte* address,
                    const Piece& piece) {
  FreeList entry{{piece.bytes, address}};
  const auto added = pieces.emplace(address, piece).first;
  list.merge(entry);
  return added;
}

}  // namespace

void set_step_end(const StepEnd& end) { last_step_end = end; }

class Allocator::Block final : public Memory {
 public:
  Block(std::shared_ptr<Allocator> owner, std::byte* address)
      : Memory(owner->source_->device(), address), owner_(std::move(owner)) {}

  /// Gives the address back if it throws.
  static std::shared_ptr<Block> make(Allocator& owner, std::byte* address) {
    try {
      return std::make_shared<Block>(owner.shared_from_this(), address);
    } catch (...) {
      owner.give_back(address);
      throw;
    }
  }

  ~Block() override {
    if (recorder_) {
      record_block_dead(*recorder_, data(), ledger_of(device()), block_time_ns(*recorder_));
      if (recorder_.get() == last_step_end.recorder) last_step_end.spare_hold->swap(recorder_);
    }
    owner_->give_back(data());
  }

  void report(Recorder& recorder, const MemoryBlock& block) {
    record_block_alive(recorder, block, block_time_ns(recorder));
    if (&recorder == last_step_end.recorder) last_step_end.spare_hold->swap(recorder_);
    if (recorder_.get() != &recorder) recorder_ = retain(recorder);
  }

 private:
  std::shared_ptr<Allocator> owner_;
  std::shared_ptr<Recorder> recorder_;
};

Allocator::~Allocator() { release_idle_segments(); }

std::shared_ptr<Memory> Allocator::allocate(int64_t bytes, MemoryUse use, const OpSite* origin) {
  const auto [address, cached] = take(bytes, use);
  auto block = Block::make(*this, address);
  if (Recorder* recorder = active_recorder()) {
    const auto source = cached ? MemoryBlock::Source::cache : MemoryBlock::Source::system;
    block->report(*recorder, {address, bytes, use, origin, source, ledger_of(block->device())});
  }
  return block;
}

std::shared_ptr<Memory> Allocator::allocate_arena(int64_t bytes) {
  return Block::make(*this, take(bytes, MemoryUse::activations).first);
}

void Allocator::require_room(int64_t bytes, std::string_view what) {
  if (bytes <= source_->available_bytes().value_or(bytes)) return;
  trim();
  if (bytes > source_->available_bytes().value_or(bytes)) fail(bytes, what);
}

void Allocator::trim() {
  const std::lock_guard lock(mutex_);
  release_idle_segments();
}

void Allocator::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  release_idle_segments();
}

AllocatorStats Allocator::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

std::pair<std::byte*, bool> Allocator::take(int64_t bytes, MemoryUse use) {
  const int64_t wanted_bytes = bytes;
  bytes = round_up(std::max<int64_t>(bytes, 1), kAlignmentBytes);
  Pool pool = use == MemoryUse::weights ? kWeights : kTransient;
  if (bytes <= kSmallBlockBytes) pool = kSmall;
  if (pool == kTransient && source_->releases_parts()) bytes = round_up(bytes, kPartBytes);

  const std::lock_guard lock(mutex_);
  auto& free = free_by_size_[pool];
  const auto fit = free.lower_bound({bytes, nullptr});
  const bool cached = fit != free.end();
  const auto piece = cached ? pieces_.find(fit->second) : add_segment(bytes, pool);
  std::byte* const address = piece->first;
  const int64_t rest = piece->second.bytes - bytes;
  if (rest > 0) add_free_piece(pieces_, free, address + bytes, Piece{rest, pool, true});
  resize_entry(free, {piece->second.bytes, address}, kInUse);
  piece->second = {bytes, pool, false};
  unpoison(*source_, address, wanted_bytes);
  ++stats_.allocations;
  stats_.live_bytes += bytes;
  peak_live_bytes_ = std::max(peak_live_bytes_, stats_.live_bytes);
  return {address, cached};
}

void Allocator::give_back(std::byte* address) noexcept {
  const std::lock_guard lock(mutex_);
  const auto piece = pieces_.find(address);
  stats_.live_bytes -= piece->second.bytes;
  piece->second.free = true;
  resize_entry(free_by_size_[piece->second.pool], {kInUse, address}, piece->second.bytes);
  poison(*source_, address, piece->second.bytes);
  merge_with_next(piece);
  if (piece != pieces_.begin()) merge_with_next(std::prev(piece));
  if (closed_) release_idle_segments();
}

Allocator::Pieces::iterator Allocator::add_segment(int64_t bytes, Pool pool) {
  bytes = pool == kSmall ? kSmallSegmentBytes : round_up(bytes, kPageBytes);
  if (pool != kSmall) release_idle_segments();
  const int64_t needed = std::max(peak_live_bytes_, stats_.live_bytes + bytes);
  if (source_->releases_parts() &&
      stats_.reserved_bytes + bytes > needed + needed / kToleratedShare + kToleratedBytes) {
    detach_free_pieces();
    release_idle_segments();
  }
  auto* address = static_cast<std::byte*>(source_->acquire(bytes));
  if (address == nullptr && pool == kSmall) {
    release_idle_segments();
    address = static_cast<std::byte*>(source_->acquire(bytes));
  }
  if (address == nullptr) fail(bytes, "a tensor");

  Pieces::iterator piece;
  try {
    segments_[address] = {bytes, nullptr};
    piece = add_free_piece(pieces_, free_by_size_[pool], address, Piece{bytes, pool, true});
  } catch (...) {
    segments_.erase(address);
    source_->release(address, bytes);
    throw;
  }
  poison(*source_, address, bytes);
  stats_.reserved_bytes += bytes;
  stats_.peak_reserved_bytes = std::max(stats_.peak_reserved_bytes, stats_.reserved_bytes);
  if (Recorder* recorder = active_recorder()) {
    segments_.at(address).recorder = retain(*recorder);
    record_reserved(*recorder, bytes, ledger_of(source_->device()));
  }
  return piece;
}

// Makes each hole between live blocks a segment of its own, and so an idle one.
void Allocator::detach_free_pieces() {
  for (const auto& [bytes, address] : free_by_size_[kTransient]) {
    if (bytes == kInUse) continue;
    cut_segment_at(address);
    cut_segment_at(address + bytes);
  }
}

void Allocator::cut_segment_at(std::byte* address) {
  auto& [start, segment] = *std::prev(segments_.upper_bound(address));
  const int64_t head_bytes = address - start;
  if (head_bytes == 0 || head_bytes >= segment.bytes) return;
  segments_.emplace(address, Segment{segment.bytes - head_bytes, segment.recorder});
  segment.bytes = head_bytes;
}

void Allocator::merge_with_next(Pieces::iterator piece) noexcept {
  const auto next = std::next(piece);
  if (next == pieces_.end() || !piece->second.free || !next->second.free ||
      segments_.contains(next->first)) {
    return;
  }
  auto& free = free_by_size_[piece->second.pool];
  free.erase({next->second.bytes, next->first});
  const int64_t bytes = piece->second.bytes + next->second.bytes;
  resize_entry(free, {piece->second.bytes, piece->first}, bytes);
  piece->second.bytes = bytes;
  pieces_.erase(next);
}

void Allocator::release_idle_segments() noexcept {
  std::erase_if(segments_, [&](const auto& entry) {
    const auto& [address, segment] = entry;
    const auto piece = pieces_.find(address);
    if (!piece->second.free || piece->second.bytes != segment.bytes) return false;
    free_by_size_[piece->second.pool].erase({segment.bytes, address});
    pieces_.erase(piece);
    unpoison(*source_, address, segment.bytes);
    source_->release(address, segment.bytes);
    stats_.reserved_bytes -= segment.bytes;
    if (segment.recorder) {
      record_reserved(*segment.recorder, -segment.bytes, ledger_of(source_->device()));
    }
    return true;
  });
}

void Allocator::fail(int64_t bytes, std::string_view what) const {
  const std::optional<int64_t> available = source_->available_bytes();
  throw OutOfMemory(
      fmt::format("not enough memory on {}: {} needs {}{}", to_string(source_->device()), what,
                  format_bytes(bytes),
                  available ? fmt::format(", and {} is available", format_bytes(*available)) : ""));
}

}  // namespace tenscope::detail
