// What one thread has recorded in one session. Only that thread writes it, and it takes the
// session's lock only to add a node. Other threads read it under that lock.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <source_location>
#include <string_view>
#include <vector>

#include "record/event_buffer.hpp"
#include "record/hash.hpp"
#include "record/op_site.hpp"
#include "record/tally.hpp"
#include "tenscope/scope.hpp"

namespace tenscope::detail {

/// The totals of a site on one thread. Nodes live as long as their session.
struct Node {
  const Site* site = nullptr;
  Node* parent = nullptr;  ///< the enclosing scope, for a scope
  Track track;

  Tally tally;  ///< of nanoseconds, or of a counter's values
  Published<int64_t> first_start_ns;
  Published<int64_t> total_ns, self_ns;  ///< of a scope; a recursive call adds to the total once
  Published<int64_t> flops, bytes;       ///< declared for a scope
  Published<int64_t> allocated_bytes;
  Published<int64_t> live_bytes;  ///< 0 if no block came from here

  // Read by the owning thread alone.
  int64_t open_calls = 0;
  int64_t child_ns = 0;  ///< spent in the children of the innermost open call
};

/// A place in an application's code, and the name it gave.
struct NamedPlace {
  SiteType type = SiteType::scope;
  Tag tag = Tag::none;
  std::string_view name;
  std::source_location where;
};

class ThreadLog {
 public:
  /// Names made up at run time would otherwise take memory without end.
  static constexpr size_t most_names = 16384;
  static constexpr std::string_view overflow_name = "(other names)";

  struct StartedScope {
    std::string name;
    Frame frame;
  };

  ThreadLog(int32_t track, std::mutex& session_mutex);

  Node& op_node(const OpSite& site, int32_t stream) {
    const uint64_t hash = site.hash + static_cast<uint64_t>(stream);
    const Slot& slot = probe(hash, [&](const Slot& candidate) {
      return candidate.node->site == &site && candidate.stream == stream;
    });
    return slot.node != nullptr ? *slot.node : add_op_node(site, stream, hash);
  }

  Node& named_node(const NamedPlace& place, Node* parent) {
    const uint64_t hash = mix_text(
        reinterpret_cast<uintptr_t>(parent) + (uint64_t{place.where.line()} << 44), place.name);
    const Slot& slot = probe(hash, [&](const Slot& candidate) {
      return candidate.parent == parent && is_at(*candidate.node, candidate.file_address, place);
    });
    return slot.node != nullptr ? *slot.node : add_named_node(place, parent, hash);
  }

  /// Adds a value to the node's tally, and keeps the event if there is room.
  void record(Node& node, double value, const Event& event) {
    if (node.tally.empty()) [[unlikely]] {
      node.first_start_ns.set(event.start_ns);
    }
    node.tally.add(value);
    if (cursor_.next == cursor_.end) {
      cursor_ = events_->claim();
      if (cursor_.next == nullptr) {
        dropped_events_.add(1);
        return;
      }
    }
    *cursor_.next++ = event;
    cursor_.written_end->set(cursor_.next);
  }

  // The rest needs the session's lock.

  /// Starts afresh after a reset. Open scopes stay open.
  void restart(uint64_t new_epoch, int64_t start_ns, std::shared_ptr<EventBuffer> events);
  /// Passes the log of a thread that has ended to the calling one.
  void hand_over(uint64_t thread_serial);

  const std::deque<Node>& nodes() const { return nodes_; }
  int64_t dropped_events() const { return dropped_events_.get(); }
  bool overflowed() const { return overflowed_; }

  uint64_t id = 0;  ///< unique in the process, and new for each thread that takes the log over
  uint64_t owner_serial = 0;
  uint64_t epoch = 0;
  int64_t epoch_start_ns = 0;
  Node* current_scope = nullptr;
  std::vector<StartedScope> started;

 private:
  struct Slot {
    uint64_t hash = 0;
    Node* node = nullptr;
    const Node* parent = nullptr;  // not the node's own, for a recursive call
    const char* file_address = nullptr;
    int32_t stream = -1;
  };

  static bool is_at(const Node& node, const char* file_address, const NamedPlace& place) {
    const Site& site = *node.site;
    return site.type == place.type && site.tag == place.tag &&
           site.line == static_cast<int>(place.where.line()) && same_text(site.name, place.name) &&
           (file_address == place.where.file_name() || site.file == place.where.file_name());
  }

  /// The slot that matches, or an empty one.
  template <class Matches>
  Slot& probe(uint64_t hash, Matches matches) {
    for (uint64_t i = hash;; ++i) {
      Slot& slot = slots_[i & slot_mask_];
      if (slot.node == nullptr || (slot.hash == hash && matches(slot))) return slot;
    }
  }

  Node& add_op_node(const OpSite& site, int32_t stream, uint64_t hash);
  Node& add_named_node(const NamedPlace& place, Node* parent, uint64_t hash);
  Node& add_node(const Site& site, Node* parent, Track track);
  void insert(const Slot& slot);

  std::vector<Slot> slots_;
  size_t slot_mask_;
  EventBuffer::Cursor cursor_;
  std::shared_ptr<EventBuffer> events_;
  Published<int64_t> dropped_events_;

  int32_t track_;
  std::mutex& session_mutex_;
  size_t used_slots_ = 0;
  size_t names_ = 0;
  bool overflowed_ = false;
  std::deque<Node> nodes_;
  std::deque<Site> named_sites_;
};

/// A number that the process has not used before, and never 0.
uint64_t unique_number();

}  // namespace tenscope::detail
