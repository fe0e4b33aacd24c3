// What one thread has recorded in one session. Only that thread writes it, and it takes the
// session's lock only to add a node. Other threads read it under that lock.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <source_location>
#include <string_view>
#include <vector>

#include "record/event_buffer.hpp"
#include "record/hash.hpp"
#include "record/op_site.hpp"
#include "record/tally.hpp"
#include "tenscope/detail/prefetch.hpp"
#include "tenscope/scope.hpp"

namespace tenscope::detail {

/// The totals of a site on one thread. Nodes live as long as their session.
struct Node {
  const Site* site = nullptr;
  Node* parent = nullptr;  ///< the enclosing scope, for a scope
  Track track;

  Tally<int64_t> durations_ns;
  Published<int64_t> first_start_ns;
  Published<int64_t> self_ns;       ///< of a scope
  Published<int64_t> recursive_ns;  ///< of a scope's calls within its own calls
  Published<int64_t> flops, bytes;  ///< declared for a scope
  Published<int64_t> allocated_bytes;
  Published<int64_t> live_bytes;  ///< 0 if no block came from here
  Tally<double> values;           ///< of a counter

  // Read by the owning thread alone.
  int64_t open_calls = 0;
  int64_t child_ns = 0;     ///< spent in the children of the innermost open call
  Node* next_op = nullptr;  ///< the op that last came after this one, on the host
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
  static constexpr size_t kMostNames = 16384;
  static constexpr std::string_view kOverflowName = "(other names)";

  struct StartedScope {
    std::string name;
    Frame frame;
  };

  ThreadLog(int32_t track, std::mutex& session_mutex);

  /// A step is asked for several times, and mostly follows the one that it followed before.
  Node& op_node(const OpSite& site, int32_t stream) {
    if (stream >= 0) return find_op_node(site, stream);
    if (last_op_->site == &site) return *last_op_;
    Node*& next = last_op_->next_op;
    if (next == nullptr || next->site != &site) next = &find_op_node(site, stream);
    last_op_ = next;
    prefetch<sizeof(Node)>(last_op_->next_op);
    return *last_op_;
  }

  Node& named_node(const NamedPlace& place, Node* parent) {
    const Slot& recent = recent_[place.where.line() % recent_.size()];
    if (recent.node != nullptr && holds(recent, place, parent)) [[likely]] {
      return *recent.node;
    }
    return find_named_node(place, parent);
  }

  /// Adds a call to the node's tally, and keeps its event if there is room.
  [[gnu::always_inline]] void record(const Event& event) {
    Node& node = *event.node;
    if (node.durations_ns.empty()) [[unlikely]] {
      node.first_start_ns.set(event.start_ns);
    }
    node.durations_ns.add(event.end_ns - event.start_ns);
    if (cursor_.next == cursor_.end) [[unlikely]] {
      cursor_ = events_->claim();
      if (cursor_.next == nullptr) return dropped_events_.add(1);
    }
    *cursor_.next = {&node, event.start_ns, event.end_ns, event.flops, event.bytes};
    cursor_.written_end->set(++cursor_.next);
  }

  // The rest needs the session's lock.

  /// Starts afresh after a reset. Open scopes stay open.
  void restart(uint64_t new_epoch, int64_t start_ns, std::shared_ptr<EventBuffer> events);
  /// Passes the log of a thread that has ended to the calling one.
  void hand_over(uint64_t thread_serial);

  const std::pmr::deque<Node>& nodes() const { return nodes_; }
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
    const Site* site = nullptr;
    const Node* parent = nullptr;  // not the node's own, for a recursive call
    const char* file_address = nullptr;
    int32_t stream = -1;
  };

  static bool is_at(const Site& site, const NamedPlace& place) {
    return site.line == static_cast<int>(place.where.line()) && site.type == place.type &&
           site.tag == place.tag && same_text(site.name, place.name);
  }

  /// A file whose name is at two addresses gets two nodes, which the tables merge.
  static bool holds(const Slot& slot, const NamedPlace& place, const Node* parent) {
    return slot.parent == parent && slot.file_address == place.where.file_name() &&
           is_at(*slot.site, place);
  }

  /// The slot that matches, or an empty one.
  template <class Matches>
  Slot& probe(uint64_t hash, Matches matches) {
    for (uint64_t i = hash;; ++i) {
      Slot& slot = slots_[i & slot_mask_];
      if (slot.node == nullptr || (slot.hash == hash && matches(slot))) return slot;
    }
  }

  Node& find_op_node(const OpSite& site, int32_t stream);
  Node& find_named_node(NamedPlace place, Node* parent);
  Node& add_named_node(const NamedPlace& place, Node* parent, uint64_t hash);
  Node& add_node(const Site& site, Node* parent, Track track);
  void insert(const Slot& slot);

  Node before_ops_;
  Node* last_op_ = &before_ops_;
  std::array<Slot, 64> recent_;  // by source line, which spares hashing the name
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
  // A few large blocks, since a request's log is made and freed within its budget of time.
  std::pmr::monotonic_buffer_resource node_memory_{16384, std::pmr::new_delete_resource()};
  std::pmr::deque<Node> nodes_{&node_memory_};
  std::deque<Site> named_sites_;
  std::vector<std::shared_ptr<const OpSite>> op_sites_;  // those that are not interned for ever
};

/// A number that the process has not used before, and never 0.
uint64_t unique_number();

}  // namespace tenscope::detail
