#include "record/tables.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <unordered_map>

#include "units.hpp"

namespace tenscope::detail {
namespace {

void merge(NodeReading& sum, const NodeReading& part) {
  if (sum.node == nullptr) sum.node = part.node;
  if (part.moments.count > 0) {
    sum.first_start_ns = sum.moments.count > 0 ? std::min(sum.first_start_ns, part.first_start_ns)
                                               : part.first_start_ns;
  }
  sum.moments.merge(part.moments);
  sum.total_ns += part.total_ns;
  sum.self_ns += part.self_ns;
  sum.flops += part.flops;
  sum.bytes += part.bytes;
  sum.allocated_bytes += part.allocated_bytes;
  sum.live_bytes = std::max(sum.live_bytes, part.live_bytes);
}

OpStats op_stats(const NodeReading& op, double all_ops_ns) {
  const Site& site = *op.node->site;
  return {.name = site.name,
          .kind = site.kind,
          .layer = site.layer,
          .kernel = site.kernel,
          .absorbed = site.absorbed,
          .absorbed_layers = site.absorbed_layers,
          .input_shapes = site.input_shapes,
          .output_shape = site.output_shape,
          .file = site.file,
          .line = site.line,
          .calls = op.moments.count,
          .time_ms = op.moments.statistics(kNsPerMs),
          .percent = percent_of(op.moments.sum, all_ops_ns),
          .flops = site.flops,
          .executed_flops = site.executed_flops,
          .bytes = site.bytes,
          .allocated_bytes = op.allocated_bytes / op.moments.count,
          .live_bytes = op.live_bytes > 0 ? std::optional(op.live_bytes) : std::nullopt,
          .precision = site.precision.empty() ? std::nullopt : std::optional(site.precision),
          .fusable = site.fusable,
          .tuned_flops = site.tuned_flops,
          .node = site.node_op.empty() ? std::nullopt : std::optional(site.node),
          .node_op = site.node_op.empty() ? std::nullopt : std::optional(site.node_op)};
}

ScopeStats scope_stats(const NodeReading& scope, int depth, double wall_ms) {
  constexpr std::array kTags = {"", "io", "network", "transfer", "synchronization"};
  const Site& site = *scope.node->site;
  return {.name = site.name,
          .depth = depth,
          .tag = kTags.at(static_cast<size_t>(site.tag)),
          .file = site.file,
          .line = site.line,
          .calls = scope.moments.count,
          .time_ms = scope.moments.statistics(kNsPerMs),
          .total_ms = to_ms(scope.total_ns),
          .self_ms = to_ms(scope.self_ns),
          .percent = percent_of(to_ms(scope.total_ns), wall_ms),
          .flops = scope.flops,
          .bytes = scope.bytes,
          .allocated_bytes = scope.allocated_bytes};
}

struct ScopeBranch {
  NodeReading sum;
  size_t parent = 0;
  int depth = -1;
  bool has_calls = false;  // here or below: a scope that is still open has none of its own
  std::vector<size_t> children;
};

/// Branch 0 is the root, and a parent comes before its children.
std::vector<ScopeBranch> scope_tree(std::span<const NodeReading> nodes) {
  std::vector<ScopeBranch> tree(1);
  std::unordered_map<const Node*, size_t> branch_of{{nullptr, 0}};
  std::map<std::tuple<size_t, std::string_view, std::string_view, int, Tag>, size_t> known;
  for (const NodeReading& reading : nodes) {
    const Site& site = *reading.node->site;
    if (site.type != SiteType::scope) continue;
    const size_t parent = branch_of.at(reading.node->parent);
    const auto [entry, is_new] =
        known.try_emplace({parent, site.name, site.file, site.line, site.tag}, tree.size());
    if (is_new) {
      tree[parent].children.push_back(tree.size());
      tree.push_back({.parent = parent, .depth = tree[parent].depth + 1});
    }
    branch_of[reading.node] = entry->second;
    merge(tree[entry->second].sum, reading);
  }
  for (size_t i = tree.size() - 1; i > 0; --i) {
    tree[i].has_calls |= tree[i].sum.moments.count > 0;
    tree[tree[i].parent].has_calls |= tree[i].has_calls;
  }
  return tree;
}

}  // namespace

std::vector<OpStats> op_table(std::span<const NodeReading> nodes, std::vector<const Site*>* sites) {
  std::vector<NodeReading> sums;
  std::unordered_map<const Site*, size_t> index_of;
  double all_ops_ns = 0;
  for (const NodeReading& reading : nodes) {
    if (reading.node->site->type != SiteType::op) continue;
    const auto [entry, is_new] = index_of.try_emplace(reading.node->site, sums.size());
    merge(is_new ? sums.emplace_back() : sums[entry->second], reading);
    all_ops_ns += reading.moments.sum;
  }
  std::erase_if(sums, [](const NodeReading& op) { return op.moments.count == 0; });
  std::ranges::stable_sort(sums, {}, [](const NodeReading& op) {
    return std::pair(op.first_start_ns, op.node->site->step);
  });
  std::vector<OpStats> ops;
  ops.reserve(sums.size());
  for (const NodeReading& op : sums) {
    ops.push_back(op_stats(op, all_ops_ns));
    if (sites != nullptr) sites->push_back(op.node->site);
  }
  return ops;
}

std::vector<ScopeStats> scope_table(std::span<const NodeReading> nodes, double wall_ms) {
  const auto tree = scope_tree(nodes);
  std::vector<ScopeStats> scopes;
  for (std::vector<size_t> pending{0}; !pending.empty();) {
    const ScopeBranch& branch = tree[pending.back()];
    pending.pop_back();
    if (!branch.has_calls) continue;
    if (branch.depth >= 0) scopes.push_back(scope_stats(branch.sum, branch.depth, wall_ms));
    pending.insert(pending.end(), branch.children.rbegin(), branch.children.rend());
  }
  return scopes;
}

std::vector<LineStats> line_table(std::span<const NodeReading> nodes) {
  std::map<std::pair<std::string_view, int>, LineStats> by_place;
  double all_lines_ms = 0;
  for (const NodeReading& reading : nodes) {
    const Site& site = *reading.node->site;
    const bool timed = site.type == SiteType::op || site.type == SiteType::scope;
    const int64_t hits = timed ? reading.moments.count : 0;
    if (site.line == 0 || (hits == 0 && reading.allocated_bytes == 0)) continue;
    LineStats& line = by_place[{site.file, site.line}];
    if (line.line == 0) line = {.file = site.file, .line = site.line, .function = site.function};
    const double time_ms =
        site.type == SiteType::op ? reading.moments.sum / kNsPerMs : to_ms(reading.self_ns);
    line.hits += hits;
    line.total_ms += time_ms;
    line.allocated_bytes += reading.allocated_bytes;
    all_lines_ms += time_ms;
  }
  std::vector<LineStats> lines;
  lines.reserve(by_place.size());
  for (auto& [place, line] : by_place) {
    line.per_hit_ms = line.hits > 0 ? line.total_ms / static_cast<double>(line.hits) : 0;
    line.percent = percent_of(line.total_ms, all_lines_ms);
    lines.push_back(std::move(line));
  }
  return lines;
}

std::vector<EventStats> event_table(std::span<const NodeReading> nodes) {
  std::map<std::pair<std::string_view, SiteType>, Moments> by_name;
  for (const NodeReading& reading : nodes) {
    const Site& site = *reading.node->site;
    const bool is_event = site.type == SiteType::instant || site.type == SiteType::counter;
    if (is_event && reading.moments.count > 0) {
      by_name[{site.name, site.type}].merge(reading.moments);
    }
  }
  std::vector<EventStats> events;
  for (const auto& [key, moments] : by_name) {
    events.push_back({std::string(key.first), moments.count});
    if (key.second == SiteType::counter) events.back().value = moments.statistics();
  }
  return events;
}

}  // namespace tenscope::detail
