#include "tenscope/detail/operand_log.hpp"

#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "record/op_site.hpp"
#include "tenscope/detail/snapshot.hpp"

namespace tenscope::detail {
namespace {

thread_local OperandLog* bound_operand_log = nullptr;

/// An LRU stack of address ranges. Time counts steps.
class ReuseDistances {
 public:
  explicit ReuseDistances(size_t steps) : bytes_by_time_(steps + 1) {}

  /// Steps may have touched parts of the range at different times; the largest part decides.
  int64_t of(ByteRange range) {
    const auto [first, last] = pieces_in(range);
    std::map<size_t, int64_t> bytes_at;
    for (auto piece = first; piece != last; ++piece)
      bytes_at[piece->second.time] += size_of(*piece);
    const auto most =
        std::ranges::max_element(bytes_at, {}, [](auto& entry) { return entry.second; });
    return all_bytes_ - (most != bytes_at.end() ? bytes_before(most->first) : 0);
  }

  void touch(ByteRange range, size_t time) {
    if (range.bytes <= 0) return;
    const auto [first, last] = pieces_in(range);
    for (auto piece = first; piece != last; ++piece) add(piece->second.time, -size_of(*piece));
    pieces_.erase(first, last);
    const auto begin = reinterpret_cast<uintptr_t>(range.address);
    pieces_[begin] = {begin + range.bytes, time};
    add(time, range.bytes);
  }

 private:
  struct Piece {
    uintptr_t end = 0;
    size_t time = 0;
  };
  using Pieces = std::map<uintptr_t, Piece>;

  static int64_t size_of(const Pieces::value_type& piece) {
    return static_cast<int64_t>(piece.second.end - piece.first);
  }

  /// The first piece from `address` on, after one that spans it is cut in two.
  Pieces::iterator cut_at(uintptr_t address) {
    const auto after = pieces_.lower_bound(address);
    if (after == pieces_.begin() || std::prev(after)->second.end <= address) return after;
    Piece& spanning = std::prev(after)->second;
    const Piece rest{std::exchange(spanning.end, address), spanning.time};
    return pieces_.emplace_hint(after, address, rest);
  }

  std::pair<Pieces::iterator, Pieces::iterator> pieces_in(ByteRange range) {
    const auto begin = reinterpret_cast<uintptr_t>(range.address);
    const auto last = cut_at(begin + range.bytes);
    return {cut_at(begin), last};
  }

  void add(size_t time, int64_t bytes) {
    all_bytes_ += bytes;
    for (size_t i = time + 1; i < bytes_by_time_.size(); i += i & -i) bytes_by_time_[i] += bytes;
  }

  int64_t bytes_before(size_t time) const {
    int64_t bytes = 0;
    for (size_t i = time; i > 0; i &= i - 1) bytes += bytes_by_time_[i];
    return bytes;
  }

  Pieces pieces_;
  /// The bytes that were last touched at each time, as a Fenwick tree.
  std::vector<int64_t> bytes_by_time_;
  int64_t all_bytes_ = 0;
};

}  // namespace

OperandLog* OperandLog::current() noexcept { return bound_operand_log; }

OperandLog::Binding::Binding(OperandLog* log) noexcept
    : previous_(std::exchange(bound_operand_log, log)) {}

OperandLog::Binding::~Binding() { bound_operand_log = previous_; }

void OperandLog::add_step(const OpSite& site, std::span<const void* const> inputs,
                          std::span<void* const> outputs, ByteRange scratch) {
  Step& step = steps_.emplace_back(Step{&site, {}, {}, scratch});
  const std::vector<int64_t>& bytes = site.operand_bytes;
  if (bytes.size() != inputs.size() + outputs.size()) return;
  // An input that is overwritten, or given twice, is moved once.
  std::unordered_set<const void*> seen;
  const auto add = [&](std::vector<ByteRange>& ranges, const void* address, size_t operand) {
    if (bytes[operand] > 0 && seen.insert(address).second)
      ranges.push_back({address, bytes[operand]});
  };
  for (size_t i = 0; i < outputs.size(); ++i) add(step.outputs, outputs[i], inputs.size() + i);
  for (size_t i = 0; i < inputs.size(); ++i) add(step.inputs, inputs[i], i);
}

void OperandLog::add_edges(const OpSite& site, std::vector<const OpSite*> producers) {
  producers_[&site] = std::move(producers);
}

void OperandLog::describe_graph(Snapshot& snapshot) const {
  std::unordered_map<const Site*, int64_t> numbers;
  for (const Site* site : snapshot.op_sites) numbers.emplace(site, std::ssize(numbers));
  for (const auto& [site, producers] : producers_) {
    const auto number = numbers.find(site);
    if (number == numbers.end()) continue;
    OpStats& op = snapshot.ops[number->second];
    op.step = number->second;
    for (const OpSite* producer : producers) {
      if (const auto other = numbers.find(producer); other != numbers.end())
        op.input_steps.push_back(other->second);
    }
  }
}

// The first pass leaves the caches as the run before would.
void OperandLog::describe_operands(Snapshot& snapshot) const {
  std::unordered_map<const Site*, OpStats*> ops;
  for (size_t i = 0; i < snapshot.op_sites.size(); ++i)
    ops[snapshot.op_sites[i]] = &snapshot.ops[i];
  ReuseDistances distances(2 * steps_.size());
  for (size_t time = 0; time < 2 * steps_.size(); ++time) {
    const Step& step = steps_[time % steps_.size()];
    if (const auto op = ops.find(step.site); op != ops.end() && time >= steps_.size()) {
      std::vector<OperandStats>& operands = op->second->operands;
      operands.clear();
      for (const ByteRange& input : step.inputs) {
        operands.push_back({"read", input.bytes, distances.of(input)});
      }
      for (const ByteRange& output : step.outputs) {
        operands.push_back({"write", output.bytes, distances.of(output)});
      }
    }
    for (const ByteRange& input : step.inputs) distances.touch(input, time);
    distances.touch(step.scratch, time);
    for (const ByteRange& output : step.outputs) distances.touch(output, time);
  }
}

}  // namespace tenscope::detail
