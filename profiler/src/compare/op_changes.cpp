#include "compare/op_changes.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>

#include "analysis/groups.hpp"
#include "compare/interval.hpp"
#include "report/page.hpp"
#include "tenscope/detail/contention.hpp"

namespace tenscope::detail {
namespace {

constexpr size_t kMostNamed = 5;
/// Of the whole change: what is smaller explains nothing.
constexpr double kLeastPart = 0.05;

/// A step of one run of one side.
struct Step {
  size_t side = 0, run = 0;
  const OpStats* op = nullptr;
  double ms = 0;
  size_t group = 0;
};

/// Sets of the model's ops as it was written. Ops that any step fused are in one set.
class Groups {
 public:
  /// The model's `nth` op of this kind in this layer.
  size_t op(const std::string& layer, const std::string& kind, int nth) {
    const auto [entry, is_new] = numbers_.try_emplace({layer, kind, nth}, parents_.size());
    if (is_new) parents_.push_back(entry->second);
    return entry->second;
  }

  void unite(size_t a, size_t b) { parents_[find(b)] = find(a); }

  size_t find(size_t op) {
    while (parents_[op] != op) op = parents_[op] = parents_[parents_[op]];
    return op;
  }

 private:
  std::map<std::tuple<std::string, std::string, int>, size_t> numbers_;
  std::vector<size_t> parents_;
};

void add_steps(std::vector<Step>& steps, Groups& groups, const Result& result, Step step) {
  std::map<std::pair<std::string, std::string>, int> seen;
  const auto number = [&](const std::string& layer, const std::string& kind) {
    return groups.op(layer, kind, seen[{layer, kind}]++);
  };
  for (const OpStats& op : result.ops) {
    step.op = &op;
    step.ms = std::isfinite(op.time_ms.mean) ? ms_per_run(op, result) : 0;
    step.group = number(op.layer, op.kind);
    for (size_t i = 0; i < op.absorbed.size(); ++i) {
      const std::string& layer = i < op.absorbed_layers.size() ? op.absorbed_layers[i] : op.layer;
      groups.unite(step.group, number(layer, op.absorbed[i]));
    }
    steps.push_back(step);
  }
}

/// Ops that one side alone has go together by layer, since one probably replaced the others.
void unite_replaced(const std::vector<Step>& steps, Groups& groups) {
  std::map<size_t, unsigned> sides;
  for (const Step& step : steps) sides[groups.find(step.group)] |= 1U << step.side;
  std::map<std::string, std::vector<size_t>> by_layer;
  for (const Step& step : steps) {
    if (sides[groups.find(step.group)] != 3 && !step.op->layer.empty()) {
      by_layer[step.op->layer].push_back(step.group);
    }
  }
  for (const auto& [layer, members] : by_layer) {
    for (const size_t member : members) groups.unite(members[0], member);
  }
}

/// Some steps, summed for each run.
struct Sum {
  const Step* slowest = nullptr;
  std::array<std::vector<double>, 2> ms;
  std::array<std::vector<std::string>, 2> kernels;

  void add(const Step& step, const std::array<size_t, 2>& runs) {
    if (slowest == nullptr || step.ms > slowest->ms) slowest = &step;
    for (size_t side = 0; side < 2; ++side) ms[side].resize(runs[side]);
    ms[step.side][step.run] += step.ms;
    const std::string& kernel = step.op->kernel.empty() ? step.op->kind : step.op->kernel;
    if (std::ranges::count(kernels[step.side], kernel) == 0) kernels[step.side].push_back(kernel);
  }

  bool is_in_every_run() const {
    return std::ranges::count(ms[0], 0.0) + std::ranges::count(ms[1], 0.0) == 0;
  }

  OpChange change(std::string name) const {
    return {std::move(name), trimmed_mean(ms[0]), trimmed_mean(ms[1]), join(kernels[0], "+"),
            join(kernels[1], "+")};
  }
};

void keep_largest(std::vector<OpChange>& changes, double whole_ms) {
  const auto part = [&](const OpChange& op) { return (op.new_ms - op.old_ms) / whole_ms; };
  std::erase_if(changes, [&](const OpChange& op) { return !(part(op) >= kLeastPart); });
  std::ranges::stable_sort(changes, std::greater{}, part);
  changes.resize(std::min(changes.size(), kMostNamed));
}

}  // namespace

void explain(Change& change, Runs before, Runs after) {
  Groups groups;
  std::vector<Step> steps;
  std::array<size_t, 2> runs = {};
  bool abridged = false;
  for (size_t side = 0; side < 2; ++side) {
    for (const Result* result : side == 0 ? before : after) {
      if (result->ops.empty() || is_contended(*result)) continue;
      add_steps(steps, groups, *result, {side, runs[side]++});
      abridged |= result->omitted.ops > 0;
    }
    if (runs[side] == 0) return;
  }
  if (!abridged) unite_replaced(steps, groups);

  std::map<size_t, Sum> by_group;
  for (const Step& step : steps) by_group[groups.find(step.group)].add(step, runs);
  std::map<std::string, Sum> by_kind;
  for (const Step& step : steps) {
    by_kind[by_group[groups.find(step.group)].slowest->op->kind].add(step, runs);
  }
  // An op that a saved report left out is not one that it lacks.
  if (abridged) {
    std::erase_if(by_group, [](const auto& entry) { return !entry.second.is_in_every_run(); });
    by_kind.clear();
  }
  for (const auto& [group, sum] : by_group) change.ops.push_back(sum.change(sum.slowest->op->name));
  for (const auto& [kind, sum] : by_kind) change.kinds.push_back(sum.change(kind));
  keep_largest(change.ops, *change.new_ms - *change.old_ms);
  keep_largest(change.kinds, *change.new_ms - *change.old_ms);
}

}  // namespace tenscope::detail
