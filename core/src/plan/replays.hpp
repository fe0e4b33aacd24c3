// A caller's recordings of whole runs.
#pragma once

#include <algorithm>
#include <array>
#include <list>
#include <vector>

#include "tenscope/detail/stream.hpp"

namespace tenscope::detail {

/// A recording is bound to addresses, and making one costs many runs' worth of launches. So a run
/// is recorded only when its addresses come a second time, and the first has warmed its kernels up.
class Replays {
 public:
  struct Key {
    uint64_t plan;
    /// Of the arena, the inputs and the outputs.
    std::vector<const void*> addresses;
    friend bool operator==(const Key&, const Key&) = default;
  };

  /// The recording of `work`, or null if the key is new. A timed run has a recording of its own.
  Replay* find(const Key& key, bool timed, Stream& stream, FunctionRef<void()> work) {
    const auto entry = std::ranges::find(entries_, key, &Entry::key);
    if (entry == entries_.end()) {
      if (entries_.size() == kMostEntries) entries_.pop_back();
      entries_.push_front({key});
      return nullptr;
    }
    entries_.splice(entries_.begin(), entries_, entry);
    std::unique_ptr<Replay>& replay = entry->replays.at(timed ? 1 : 0);
    if (!replay) replay = stream.record(work);
    return replay.get();
  }

 private:
  static constexpr size_t kMostEntries = 64;

  struct Entry {
    Key key;
    std::array<std::unique_ptr<Replay>, 2> replays;
  };
  /// The most recently used first.
  std::list<Entry> entries_;
};

}  // namespace tenscope::detail
