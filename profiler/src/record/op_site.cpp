// The process's table of op descriptions. Finding a known one takes no lock.
#include "record/op_site.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <set>
#include <vector>

#include "record/hash.hpp"
#include "tenscope/detail/shared_sites.hpp"

namespace tenscope::detail {
namespace {

/// Leaves out the kind and the shapes, which the costs and the line almost always tell apart.
uint64_t hash_of(const OpDescription& op) {
  // A sum of terms, which the processor computes side by side.
  return mix_text(1, op.layer) +
         mix(uint64_t{op.where.line()} << 32, static_cast<uint32_t>(op.step)) +
         mix(0, op.executed_flops) + mix(2, op.bytes);
}

bool same_shape(const std::vector<int64_t>& a, std::span<const int64_t> b) {
  if (a.size() != b.size()) return false;
  if (a.size() == 4) return ((a[0] ^ b[0]) | (a[1] ^ b[1]) | (a[2] ^ b[2]) | (a[3] ^ b[3])) == 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

bool same_absorbed(const OpSite& site, std::span<const AbsorbedOp> absorbed) {
  if (site.absorbed.size() != absorbed.size()) return false;
  for (size_t i = 0; i < absorbed.size(); ++i) {
    if (site.absorbed[i] != absorbed[i].kind) return false;
    if (site.absorbed_layers[i] != absorbed[i].layer) return false;
  }
  return true;
}

bool matches(const OpSite& site, const OpDescription& op) {
  return site.step == op.step && same_shape(site.operand_bytes, op.operand_bytes) &&
         site.flops == op.flops && site.executed_flops == op.executed_flops &&
         site.bytes == op.bytes && site.line == static_cast<int>(op.where.line()) &&
         (site.file_address == op.where.file_name() || site.file == op.where.file_name()) &&
         same_text(site.kind, op.kind) && same_text(site.layer, op.layer) &&
         same_text(site.kernel, op.kernel) && same_text(site.precision, op.precision) &&
         same_text(site.node, op.node) && same_text(site.node_op, op.node_op) &&
         site.fusable == op.fusable && site.tuned_flops == op.tuned_flops &&
         same_shape(site.output_shape, op.output_shape) &&
         std::ranges::equal(site.input_shapes, op.input_shapes, same_shape) &&
         same_absorbed(site, op.absorbed);
}

OpSite site_for(const OpDescription& op, uint64_t hash) {
  OpSite site;
  site.hash = hash;
  site.kind = op.kind;
  site.layer = op.layer;
  site.name = op.layer.empty() ? site.kind : site.layer + "/" + site.kind;
  site.kernel = op.kernel;
  site.file = site.file_address = op.where.file_name();
  site.function = op.where.function_name();
  site.line = static_cast<int>(op.where.line());
  for (const auto& absorbed : op.absorbed) {
    site.absorbed.emplace_back(absorbed.kind);
    site.absorbed_layers.emplace_back(absorbed.layer);
  }
  for (const auto& shape : op.input_shapes) {
    site.input_shapes.emplace_back(shape.begin(), shape.end());
  }
  site.output_shape.assign(op.output_shape.begin(), op.output_shape.end());
  site.flops = op.flops;
  site.executed_flops = op.executed_flops;
  site.bytes = op.bytes;
  site.step = op.step;
  site.precision = op.precision;
  site.node = op.node;
  site.node_op = op.node_op;
  site.fusable = op.fusable;
  site.tuned_flops = op.tuned_flops;
  site.operand_bytes.assign(op.operand_bytes.begin(), op.operand_bytes.end());
  return site;
}

class SiteTable {
 public:
  [[gnu::noinline]] SiteTable() { current_ = &generations_.emplace_back(1024); }

  const OpSite* find(const OpDescription& op, uint64_t hash) const {
    const Slots& slots = *current_.load(std::memory_order_acquire);
    for (uint64_t i = hash;; ++i) {
      const OpSite* site = slots[i & (slots.size() - 1)].load(std::memory_order_acquire);
      if (site == nullptr || (site->hash == hash && matches(*site, op))) return site;
    }
  }

  /// Null if the op is new and there are `most_sites` already.
  [[gnu::noinline]] const OpSite* insert(const OpDescription& op, uint64_t hash,
                                         size_t most_sites) {
    const std::lock_guard lock(mutex_);
    if (const OpSite* site = find(op, hash)) return site;
    if (sites_.size() >= most_sites) return nullptr;
    if (2 * sites_.size() >= generations_.back().size()) {
      Slots& larger = generations_.emplace_back(2 * generations_.back().size());
      for (const OpSite& site : sites_) place(larger, site);
      current_.store(&larger, std::memory_order_release);
    }
    const OpSite& site = sites_.emplace_back(site_for(op, hash));
    place(generations_.back(), site);
    return &site;
  }

 private:
  using Slots = std::vector<std::atomic<const OpSite*>>;

  static void place(Slots& slots, const OpSite& site) {
    uint64_t i = site.hash;
    while (slots[i & (slots.size() - 1)].load(std::memory_order_relaxed) != nullptr) ++i;
    slots[i & (slots.size() - 1)].store(&site, std::memory_order_release);
  }

  std::atomic<const Slots*> current_;
  std::mutex mutex_;
  std::deque<Slots> generations_;  // outgrown ones stay, since a reader may still be in them
  std::deque<OpSite> sites_;
};

/// The sites that the table has no room for. Each leaves when its last owner does.
class CountedSites {
 public:
  [[gnu::noinline]] static std::shared_ptr<const OpSite> share(const OpDescription& op,
                                                               uint64_t hash) {
    CountedSites& sites = instance();
    const std::lock_guard lock(sites.mutex_);
    for (auto entry = sites.by_hash_.lower_bound({hash, nullptr});
         entry != sites.by_hash_.end() && entry->first == hash; ++entry) {
      if (!matches(*entry->second, op)) continue;
      if (auto known = entry->second->weak_from_this().lock()) return known;
    }
    std::shared_ptr<OpSite> fresh(new OpSite(site_for(op, hash)), release);
    sites.by_hash_.emplace(hash, fresh.get());
    return fresh;
  }

 private:
  static CountedSites& instance() {
    static auto* const sites = new CountedSites;
    return *sites;
  }

  static void release(const OpSite* site) {
    const std::unique_ptr<const OpSite> owned(site);
    const std::lock_guard lock(instance().mutex_);
    instance().by_hash_.erase({site->hash, site});
  }

  std::recursive_mutex mutex_;  // `share` calls `release` if it runs out of memory
  std::set<std::pair<uint64_t, const OpSite*>> by_hash_;
};

const OpSite* interned(const OpDescription& op, uint64_t hash, size_t most_sites) {
  static auto* const table = new SiteTable;  // outlives static destructors, which may run ops
  const OpSite* site = table->find(op, hash);
  return site != nullptr ? site : table->insert(op, hash, most_sites);
}

}  // namespace

[[gnu::flatten]] const OpSite& intern_op(const OpDescription& description) {
  return *interned(description, hash_of(description), SIZE_MAX);
}

[[gnu::flatten]] std::shared_ptr<const OpSite> share_op(const OpDescription& description) {
  const uint64_t hash = hash_of(description);
  const OpSite* site = interned(description, hash, kMostInternedSites);
  if (site == nullptr) return CountedSites::share(description, hash);
  return {std::shared_ptr<void>(), site};  // with no owner, so that copies count nothing
}

}  // namespace tenscope::detail
