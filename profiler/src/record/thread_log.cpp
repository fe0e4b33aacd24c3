#include "record/thread_log.hpp"

#include <atomic>
#include <utility>

namespace tenscope::detail {

uint64_t unique_number() {
  static constinit std::atomic<uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

ThreadLog::ThreadLog(int32_t track, std::mutex& session_mutex)
    : slots_(64), slot_mask_(slots_.size() - 1), track_(track), session_mutex_(session_mutex) {}

void ThreadLog::restart(uint64_t new_epoch, int64_t start_ns, std::shared_ptr<EventBuffer> events) {
  epoch = new_epoch;
  epoch_start_ns = start_ns;
  events_ = std::move(events);
  cursor_ = {};
  dropped_events_.set(0);
  overflowed_ = false;
  for (Node& node : nodes_) {
    node.durations_ns.clear();
    node.values.clear();
    for (auto* figure : {&node.recursive_ns, &node.self_ns, &node.flops, &node.bytes,
                         &node.allocated_bytes, &node.live_bytes}) {
      figure->set(0);
    }
  }
}

void ThreadLog::hand_over(uint64_t thread_serial) {
  id = unique_number();
  owner_serial = thread_serial;
  current_scope = nullptr;
  started.clear();
  for (Node& node : nodes_) node.open_calls = 0;
}

Node& ThreadLog::find_op_node(const OpSite& site, int32_t stream) {
  const uint64_t hash = site.hash + static_cast<uint64_t>(stream);
  const Slot& slot = probe(hash, [&](const Slot& candidate) {
    return candidate.site == &site && candidate.stream == stream;
  });
  if (slot.node != nullptr) return *slot.node;
  if (auto counted = site.weak_from_this().lock()) op_sites_.push_back(std::move(counted));
  Node& node = add_node(site, nullptr, stream < 0 ? Track{false, track_} : Track{true, stream});
  insert({.hash = hash, .node = &node, .site = &site, .stream = stream});
  return node;
}

Node& ThreadLog::find_named_node(NamedPlace place, Node* parent) {
  const uint64_t hash = mix_text(mix(place.where.line(), parent), place.name);
  const Slot& slot =
      probe(hash, [&](const Slot& candidate) { return holds(candidate, place, parent); });
  if (slot.node == nullptr) return add_named_node(place, parent, hash);
  recent_[place.where.line() % recent_.size()] = slot;
  return *slot.node;
}

Node& ThreadLog::add_named_node(const NamedPlace& place, Node* parent, uint64_t hash) {
  const bool is_overflow = place.name == kOverflowName && parent == nullptr;
  if (names_ >= kMostNames && !is_overflow) {
    if (!overflowed_) {
      const std::lock_guard lock(session_mutex_);
      overflowed_ = true;
    }
    return named_node({.type = place.type, .name = kOverflowName}, nullptr);
  }
  // A recursive call goes to the node that is already open, which keeps the tree finite.
  Node* node = parent;
  while (node != nullptr &&
         !(is_at(*node->site, place) && node->site->file == place.where.file_name())) {
    node = node->parent;
  }
  if (node == nullptr) {
    const Site& site =
        named_sites_.emplace_back(Site{.type = place.type,
                                       .tag = place.tag,
                                       .name = std::string(place.name),
                                       .file = place.where.file_name(),
                                       .function = place.where.function_name(),
                                       .line = static_cast<int>(place.where.line())});
    node = &add_node(site, parent, {false, track_});
  }
  insert({.hash = hash,
          .node = node,
          .site = node->site,
          .parent = parent,
          .file_address = place.where.file_name()});
  ++names_;
  return *node;
}

Node& ThreadLog::add_node(const Site& site, Node* parent, Track track) {
  const std::lock_guard lock(session_mutex_);
  Node& node = nodes_.emplace_back();
  node.site = &site;
  node.parent = parent;
  node.track = track;
  return node;
}

void ThreadLog::insert(const Slot& slot) {
  const auto place = [this](const Slot& entry) {
    probe(entry.hash, [](const Slot&) { return false; }) = entry;
  };
  if (2 * used_slots_ >= slots_.size()) {
    const auto old = std::exchange(slots_, std::vector<Slot>(2 * slots_.size()));
    slot_mask_ = slots_.size() - 1;
    for (const Slot& entry : old) {
      if (entry.node != nullptr) place(entry);
    }
  }
  place(slot);
  ++used_slots_;
}

}  // namespace tenscope::detail
