#include "cpu/tuner.hpp"

#include <fmt/format.h>

#include <chrono>
#include <list>
#include <mutex>

#include "tenscope/detail/plan.hpp"
#include "tenscope/detail/recording.hpp"
#include "tenscope/machine.hpp"

namespace tenscope::detail::cpu {
namespace {

using TrialClock = std::chrono::steady_clock;

/// A candidate must beat the rule's by more than two timings of one kernel differ.
constexpr double kLeastGain = 0.97;
constexpr int kLeastTurns = 5;
constexpr int kMostTurns = 25;
constexpr double kTrialSeconds = 3;
/// A plan that is this quick may keep its weights in cache, so each turn starts with an untimed
/// run.
constexpr double kCachedRunSeconds = 0.05;

double seconds_since(TrialClock::time_point start) {
  return std::chrono::duration<double>(TrialClock::now() - start).count();
}

// A back end that differs from another only in its kernels.
class Decorator : public Backend {
 public:
  explicit Decorator(std::shared_ptr<const Backend> inner) : inner_(std::move(inner)) {}
  const ContextOptions& options() const override { return inner_->options(); }
  Device device() const override { return inner_->device(); }
  std::vector<RewriteRule> rules() const override { return inner_->rules(); }
  std::unique_ptr<Queue> make_queue() const override { return inner_->make_queue(); }
  std::unique_ptr<MemorySource> make_memory() const override { return inner_->make_memory(); }
  Ceilings measure_ceilings() const override { return inner_->measure_ceilings(); }
  std::vector<std::string> warnings() const override { return inner_->warnings(); }

 protected:
  std::shared_ptr<const Backend> inner_;
};

// Each algorithm that applies, with the blocks of this machine's caches, and of half and twice
// those.
class Candidates {
 public:
  struct Candidate {
    std::string name;
    const Algorithms::Row* row;
    Target target;
    Kernel build(const Op& op, Operands& operands) const {
      return row->build(op, operands, target);
    }
  };

  Candidates(const Target& target, const ContextOptions& options)
      : target_(target),
        prefix_(
            fmt::format("{}, {}, {} threads", options.kernels, options.precision, options.threads)),
        halved_(target.simd),
        doubled_(target.simd) {
    halved_.tuning = target.simd.tuning.for_l2(target.simd.tuning.l2_bytes / 2);
    doubled_.tuning = target.simd.tuning.for_l2(target.simd.tuning.l2_bytes * 2);
  }

  /// All that the candidates and their speed depend on. Empty for an op that is left to the rule:
  /// one without a matrix product, and in int8 any whose bits the choice could change.
  std::string key_of(const Op& op, const Operands& operands) const {
    if (op.cost(operands.inputs, operands.output().shape).macs == 0) return {};
    if (target_.reproducible && dynamic_cast<const Int8ProductOp*>(&op) == nullptr) return {};
    std::string key = fmt::format("{}: {} {} to {}", prefix_, op.kind(), op.attributes(),
                                  to_string(operands.output().shape));
    for (const Tensor& input : operands.inputs) {
      key += input.defined() ? "; " + to_string(input.shape()) : "; -";
    }
    for (const Algorithms::Row* row : target_.algorithms.applicable(op, operands, target_)) {
      key += fmt::format(" | {}", row->name);
    }
    return key;
  }

  /// The rule's comes first.
  std::vector<Candidate> of(const Op& op, const Operands& operands) const {
    std::vector<const Algorithms::Row*> rows = target_.algorithms.applicable(op, operands, target_);
    const Algorithms::Row* by_rule = &target_.algorithms.select(op, operands, target_);
    std::iter_swap(rows.begin(), std::ranges::find(rows, by_rule));
    std::vector<Candidate> all;
    for (const Algorithms::Row* row : rows) {
      const auto add = [&](std::string_view blocks, const SimdKernels& simd) {
        all.push_back({fmt::format("{}{}", row->name, blocks), row, target_.with(simd)});
      };
      add("", target_.simd);
      add(", small blocks", halved_);
      add(", large blocks", doubled_);
    }
    return all;
  }

 private:
  Target target_;
  std::string prefix_;
  SimdKernels halved_;
  SimdKernels doubled_;
};

class TunedBackend final : public Decorator, public std::enable_shared_from_this<TunedBackend> {
 public:
  TunedBackend(std::shared_ptr<const Backend> by_rule, const Target& target, ChoiceStore store)
      : Decorator(std::move(by_rule)), candidates_(target, options()), store_(std::move(store)) {}

  const Candidates& candidates() const { return candidates_; }

  /// Empty if the step has not been tuned.
  std::string choice_for(const std::string& key) const {
    const std::lock_guard lock(mutex_);
    const auto found = store_.choices.find(key);
    return found != store_.choices.end() ? found->second : "";
  }

  Kernel make_kernel(const Op& op, Operands& operands) const override {
    if (const std::string name = choice_for(candidates_.key_of(op, operands)); !name.empty()) {
      for (const Candidates::Candidate& candidate : candidates_.of(op, operands)) {
        if (candidate.name == name) return candidate.build(op, operands);
      }
      const std::lock_guard lock(mutex_);
      const std::string warning = fmt::format(
          "{} names the kernel {} for a step that has none of that name, so the rule chose.",
          in_quotes(store_.file_name), in_quotes(name));
      if (std::ranges::count(store_.warnings, warning) == 0) store_.warnings.push_back(warning);
    }
    return inner_->make_kernel(op, operands);
  }

  void tune(const Graph& graph) const override;

  std::vector<std::string> warnings() const override {
    std::vector<std::string> all = inner_->warnings();
    const std::lock_guard lock(mutex_);
    all.insert(all.end(), store_.warnings.begin(), store_.warnings.end());
    return all;
  }

  TuningRecord tuning() const override {
    const std::lock_guard lock(mutex_);
    return {tuning_ms_, store_.file_name};
  }

 private:
  Candidates candidates_;
  mutable std::mutex mutex_;
  mutable ChoiceStore store_;
  mutable double tuning_ms_ = 0;
};

/// One candidate for the steps that share a key.
struct Entrant {
  std::string name;
  /// In the run under way.
  double seconds = 0;
  std::vector<double> samples;

  double median() {
    const auto middle = samples.begin() + std::ssize(samples) / 2;
    std::ranges::nth_element(samples, middle);
    return *middle;
  }
};

using Contests = std::map<std::string, std::vector<Entrant>>;

// Gives each step that is not tuned yet its candidate of one number, or else the rule's, and times
// it.
class TrialBackend final : public Decorator {
 public:
  TrialBackend(const std::shared_ptr<const TunedBackend>& tuned, size_t number, Contests& contests)
      : Decorator(tuned), tuned_(*tuned), number_(number), contests_(contests) {}

  Kernel make_kernel(const Op& op, Operands& operands) const override {
    // A copy or a padding that the candidate asks for counts as part of it.
    if (building_ != nullptr) return timed(inner_->make_kernel(op, operands));
    const std::string key = tuned_.candidates().key_of(op, operands);
    if (key.empty() || !tuned_.choice_for(key).empty()) return inner_->make_kernel(op, operands);
    const auto candidates = tuned_.candidates().of(op, operands);
    const auto [contest, is_new] = contests_.try_emplace(key);
    std::vector<Entrant>& entrants = contest->second;
    for (size_t i = 0; is_new && i < candidates.size(); ++i)
      entrants.push_back({candidates[i].name});
    const size_t index = number_ < candidates.size() ? number_ : 0;
    building_ = &entrants[index];
    Kernel kernel = timed(candidates[index].build(op, operands));
    building_ = nullptr;
    return kernel;
  }

 private:
  Kernel timed(Kernel kernel) const {
    kernel.run = [run = std::move(kernel.run), entrant = building_](const Launch& launch) {
      const TrialClock::time_point start = TrialClock::now();
      run(launch);
      entrant->seconds += seconds_since(start);
    };
    return kernel;
  }

  const TunedBackend& tuned_;
  size_t number_;
  Contests& contests_;
  mutable Entrant* building_ = nullptr;
};

// A plan for each number of candidate. They take turns, so that a drift of the machine favours
// none.
class Tournament {
 public:
  Tournament(const std::shared_ptr<const TunedBackend>& tuned, const Graph& graph)
      : runtime_(tuned, new_weight_group()) {
    for (size_t count = 1; plans_.size() < count;) {
      plans_.emplace_back(graph, std::make_shared<TrialBackend>(tuned, plans_.size(), contests_));
      for (const auto& [key, entrants] : contests_) count = std::max(count, entrants.size());
    }
  }

  KernelChoices winners() {
    if (contests_.empty()) return {};
    const Runtime::Binding binding(runtime_);
    load();
    const TrialClock::time_point start = TrialClock::now();
    for (int turn = 0;
         turn < kLeastTurns || (turn < kMostTurns && seconds_since(start) < kTrialSeconds);
         ++turn) {
      for (const Plan& plan : plans_) {
        if (run(plan) < kCachedRunSeconds) run(plan);
        for_each_entrant([](Entrant& it) {
          if (it.seconds > 0) it.samples.push_back(it.seconds);
        });
      }
    }
    KernelChoices choices;
    for (auto& [key, entrants] : contests_) {
      double best = kLeastGain * entrants[0].median();
      choices[key] = entrants[0].name;
      for (Entrant& entrant : entrants) {
        if (entrant.samples.empty() || entrant.median() >= best) continue;
        best = entrant.median();
        choices[key] = entrant.name;
      }
    }
    return choices;
  }

 private:
  template <class Visit>
  void for_each_entrant(Visit visit) {
    for (auto& [key, entrants] : contests_) std::ranges::for_each(entrants, visit);
  }

  // The inputs are zeros, which any table has a row for. No kernel's time depends on values.
  void load() {
    for (Plan& plan : plans_) {
      runtime_.allocator().require_room(plan.unloaded_bytes(runtime_) + plan.arena_bytes(),
                                        "tuning");
      plan.load(runtime_);
    }
    const auto allocate = [&](const TensorType& type) {
      const Tensor& tensor =
          tensors_.emplace_back(runtime_.allocate(type, row_major(type.shape.rank())));
      std::fill_n(address_of(tensor), tensor.bytes(), std::byte{0});
      return address_of(tensor);
    };
    std::ranges::transform(plans_.front().inputs(), std::back_inserter(inputs_), allocate);
    std::ranges::transform(plans_.front().outputs(), std::back_inserter(outputs_), allocate);
  }

  double run(const Plan& plan) {
    for_each_entrant([](Entrant& it) { it.seconds = 0; });
    const TrialClock::time_point start = TrialClock::now();
    plan.run(runtime_, workspace_, inputs_, outputs_);
    return seconds_since(start);
  }

  Contests contests_;
  Runtime runtime_;
  std::list<Plan> plans_;
  Workspace workspace_;
  std::vector<Tensor> tensors_;
  std::vector<std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
};

void TunedBackend::tune(const Graph& graph) const {
  const RecorderBinding unrecorded(nullptr);
  const TrialClock::time_point start = TrialClock::now();
  const KernelChoices winners = Tournament(shared_from_this(), graph).winners();
  if (winners.empty()) return;
  const std::lock_guard lock(mutex_);
  tuning_ms_ += 1000 * seconds_since(start);
  store_.choices.insert(winners.begin(), winners.end());
  try {
    store_.save(winners);
  } catch (const InvalidInput& error) {
    store_.warnings.push_back(fmt::format("The choice of kernels was not kept: {}.", error.what()));
  }
}

}  // namespace

std::shared_ptr<const Backend> with_tuner(std::shared_ptr<const Backend> by_rule,
                                          const Target& target, ChoiceStore store) {
  return std::make_shared<TunedBackend>(std::move(by_rule), target, std::move(store));
}

}  // namespace tenscope::detail::cpu
