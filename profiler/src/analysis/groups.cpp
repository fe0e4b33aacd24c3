#include "analysis/groups.hpp"

#include <map>
#include <string>

#include "moments.hpp"

namespace tenscope::detail {
namespace {

class Group {
 public:
  /// `own` is false for an op that belongs to a layer below this one.
  void add(const OpStats& op, const Result& result, bool own = true) {
    time_ms_.merge(Moments::of(op.time_ms, op.calls));
    const double ms = ms_per_call(op, result) * static_cast<double>(op.calls);
    total_ms_ += ms;
    if (own) self_ms_ += ms;
    percent_ += op.percent;
    flops_ += total(op.flops, op.calls);
    executed_flops_ += total(op.executed_flops, op.calls);
    bytes_ += total(op.bytes, op.calls);
    allocated_bytes_ += total(op.allocated_bytes, op.calls);
  }

  GroupStats stats(std::string name, int depth, int64_t runs) const {
    const auto per_run = [&](Wide sum) {
      return static_cast<int64_t>(std::min<Wide>(sum / runs, INT64_MAX));
    };
    return {.name = std::move(name),
            .depth = depth,
            .calls = time_ms_.count,
            .time_ms = time_ms_.statistics(),
            .total_ms = total_ms_ / static_cast<double>(runs),
            .self_ms = self_ms_ / static_cast<double>(runs),
            .percent = percent_,
            .flops = per_run(flops_),
            .executed_flops = per_run(executed_flops_),
            .bytes = per_run(bytes_),
            .allocated_bytes = per_run(allocated_bytes_)};
  }

 private:
  using Wide = __int128_t;  // a GPU does 2^63 FLOPs in a few hours

  // Bounded, so that those of all the ops in a report add up.
  static Wide total(int64_t each, int64_t calls) {
    return std::clamp<Wide>(Wide{each} * calls, 0, Wide{1} << 100);
  }

  Moments time_ms_;
  double total_ms_ = 0, self_ms_ = 0, percent_ = 0;
  Wide flops_ = 0, executed_flops_ = 0, bytes_ = 0, allocated_bytes_ = 0;
};

/// "3" and "layer_3" are one of a series; "layer3" and "fc1" are names of their own.
std::string without_index(std::string_view part) {
  const size_t stem = part.find_last_not_of("0123456789") + 1;
  const bool indexed = stem < part.size() && (stem == 0 || part[stem - 1] == '_');
  return indexed ? std::string(part.substr(0, stem)) + "*" : std::string(part);
}

/// Each level has a copy of the path above it, so what lies very deep is left in one part.
std::vector<std::string_view> parts_of(std::string_view layer) {
  constexpr size_t kMostLevels = 32;
  std::vector<std::string_view> parts;
  for (size_t dot = layer.find('.'); dot < layer.size() && parts.size() + 1 < kMostLevels;
       dot = layer.find('.')) {
    parts.push_back(layer.substr(0, dot));
    layer.remove_prefix(dot + 1);
  }
  parts.push_back(layer);
  return parts;
}

struct Branch {
  std::string path;
  int depth = -1;
  Group group;
  std::vector<size_t> children;
};

}  // namespace

GroupStats all_ops(const Result& result) {
  Group group;
  for (const OpStats& op : result.ops) group.add(op, result);
  return group.stats("all", 0, run_count(result));
}

std::vector<GroupStats> kind_table(const Result& result) {
  std::map<std::string, Group> by_kind;
  for (const OpStats& op : result.ops) by_kind[op.kind].add(op, result);
  std::vector<GroupStats> kinds;
  kinds.reserve(by_kind.size());
  for (const auto& [kind, group] : by_kind)
    kinds.push_back(group.stats(kind, 0, run_count(result)));
  std::ranges::stable_sort(kinds, std::greater{}, &GroupStats::total_ms);
  return kinds;
}

std::vector<GroupStats> layer_table(const Result& result, Repeats repeats) {
  std::vector<Branch> tree(1);
  std::map<std::string, size_t> index_of;
  for (const OpStats& op : result.ops) {
    const auto parts = parts_of(op.layer.empty() ? "(no layer)" : std::string_view(op.layer));
    size_t parent = 0;
    std::string path;
    for (size_t depth = 0; depth < parts.size(); ++depth) {
      if (depth > 0) path += '.';
      path += repeats == Repeats::merged ? without_index(parts[depth]) : std::string(parts[depth]);
      const auto [entry, is_new] = index_of.try_emplace(path, tree.size());
      if (is_new) {
        tree[parent].children.push_back(tree.size());
        tree.push_back({path, static_cast<int>(depth)});
      }
      parent = entry->second;
      tree[parent].group.add(op, result, depth + 1 == parts.size());
    }
  }
  std::vector<GroupStats> layers;
  for (std::vector<size_t> pending{0}; !pending.empty();) {
    const Branch& branch = tree[pending.back()];
    pending.pop_back();
    if (branch.depth >= 0) {
      layers.push_back(branch.group.stats(branch.path, branch.depth, run_count(result)));
    }
    pending.insert(pending.end(), branch.children.rbegin(), branch.children.rend());
  }
  return layers;
}

std::vector<BlockGroup> peak_with_weights_merged(const MemoryProfile& memory) {
  std::vector<BlockGroup> groups;
  BlockGroup weights{.origin = "(weights)", .use = "weights"};
  for (const BlockGroup& group : memory.at_peak) {
    if (group.use != weights.use) {
      groups.push_back(group);
      continue;
    }
    weights.blocks = saturating_sum(weights.blocks, group.blocks);
    weights.bytes = saturating_sum(weights.bytes, group.bytes);
  }
  if (weights.blocks > 0) groups.push_back(weights);
  std::ranges::stable_sort(groups, std::greater{}, &BlockGroup::bytes);
  return groups;
}

}  // namespace tenscope::detail
