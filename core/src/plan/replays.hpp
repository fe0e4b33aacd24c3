// A caller's recordings of whole runs.
#pragma once

#include <algorithm>
#include <array>
#include <list>
#include <span>
#include <vector>

#include "tenscope/detail/stream.hpp"

namespace tenscope::detail {

/// A recording is bound to addresses, and making one costs many runs' worth of launches. So a run
/// is recorded only when its addresses come a second time, and the first has warmed its kernels up.
class Replays {
 public:
  struct Key {
    uint64_t plan;
    const std::byte* arena;
    std::span<std::byte* const> inputs, outputs;
  };

  /// The recording of `work`, or null if the key is new. A timed run has a recording of its own.
  Replay* find(const Key& key, bool timed, Stream& stream, FunctionRef<void()> work) {
    const auto entry = std::ranges::find_if(entries_, [&](const Entry& it) { return it.has(key); });
    if (entry == entries_.end()) {
      if (entries_.size() == kMostEntries) entries_.pop_back();
      entries_.push_front({key.plan,
                           key.arena,
                           {key.inputs.begin(), key.inputs.end()},
                           {key.outputs.begin(), key.outputs.end()}});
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
    uint64_t plan;
    const std::byte* arena;
    std::vector<std::byte*> inputs, outputs;
    std::array<std::unique_ptr<Replay>, 2> replays;

    bool has(const Key& key) const {
      return plan == key.plan && arena == key.arena && std::ranges::equal(inputs, key.inputs) &&
             std::ranges::equal(outputs, key.outputs);
    }
  };
  /// The most recently used first.
  std::list<Entry> entries_;
};

}  // namespace tenscope::detail
