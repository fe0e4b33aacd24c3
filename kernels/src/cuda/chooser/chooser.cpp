#include "cuda/chooser/chooser.hpp"

#include <fmt/format.h>

#include <chrono>
#include <cstdlib>

#include "cuda/chooser/trial.hpp"

namespace tenscope::detail::cuda {
namespace {

// A later candidate must be faster by more than two timings of one kernel differ.
constexpr double kLeastGain = 0.97;
constexpr size_t kMostVariants = 8;

// The tables are never destroyed, so that a model may run while the process exits.
const Algorithms* new_table(std::initializer_list<void (*)(Algorithms&)> parts) {
  auto table = std::make_unique<Algorithms>();
  for (const auto add : parts) add(*table);
  return table.release();
}

const Algorithms& simple_algorithms() {
  static const Algorithms* const table =
      new_table({add_pointwise, add_scalar, add_sampling, add_recurrent, add_host_ops, add_indexing,
                 add_reductions, add_products, add_direct_convolutions, add_attention});
  return *table;
}

const Algorithms& candidate_algorithms() {
  static const Algorithms* const table =
      new_table({add_product_candidates, add_cudnn_candidates, add_fused_attention});
  return *table;
}

// A kernel's name must last as long as any report that shows it.
std::string_view interned(std::string name) {
  static auto* const names = new std::pair<std::mutex, std::set<std::string>>;
  const std::lock_guard lock(names->first);
  return *names->second.insert(std::move(name)).first;
}

// An activation that no candidate fuses is the same kernel after each of them, and takes no part.
std::shared_ptr<const Op> as_tried(const Op& op) {
  const auto* product = dynamic_cast<const ProductOp*>(&op);
  if (product == nullptr || fuses_into_product(product->activation)) return {OpPtr(), &op};
  const std::shared_ptr<ProductOp> plain = product->clone();
  plain->activation = Activation::none;
  return plain;
}

// All that a candidate's results and speed depend on.
std::string key_of(const Op& op, const Operands& operands, std::string_view precision) {
  std::string key = fmt::format("{} {}", op.kind(), precision);
  if (const std::string attributes = op.attributes(); !attributes.empty()) key += " " + attributes;
  const auto* product = dynamic_cast<const ProductOp*>(&op);
  if (product != nullptr && product->activation != Activation::none) {
    key += fmt::format(" {}", ActivationOp(product->activation).kind());
    if (product->activation == Activation::gelu_tanh) key += "~";
  }
  for (const Tensor& input : operands.inputs) {
    key += input.defined() ? fmt::format("; {} {} {} +{}", to_string(input.dtype()),
                                         to_string(input.shape()), to_string(input.strides()),
                                         TensorAccess::offset_bytes(input) % kAlignmentBytes)
                           : "; -";
  }
  return key;
}

std::string in_words(const Op& op, const Operands& operands) {
  return fmt::format("{} of {} and {}", op.kind(), to_string(operands.inputs[0].shape()),
                     to_string(operands.inputs[1].shape()));
}

}  // namespace

bool is_set_to(const char* variable, std::string_view value) {
  const char* text = std::getenv(variable);
  return text != nullptr && text == value;
}

std::string Chooser::Choice::name() const {
  return variant == 0 ? std::string(row->name) : fmt::format("{}#{}", row->name, variant + 1);
}

Chooser::Chooser(const Backend& backend, std::shared_ptr<Driver> driver, DeviceFacts facts)
    : backend_(backend),
      driver_(std::move(driver)),
      facts_(std::move(facts)),
      architecture_(driver_->kernel_architecture()),
      plans_(driver_, facts_) {
  if (is_set_to("TENSCOPE_CUDA_UNCHECKED", "1")) mode_ = Mode::unchecked;
  if (is_set_to("TENSCOPE_CUDA_SIMPLE", "1")) mode_ = Mode::simple;
}

Target Chooser::target(size_t variant) const {
  return {{plans_, backend_.options().precision == "tf32", variant}, architecture_};
}

Kernel Chooser::make_kernel(const Op& op, Operands& operands) {
  const Target first = target();
  Choice choice{&simple_algorithms().select(op, operands, first)};
  const auto is_empty = [](const Tensor& it) { return it.defined() && it.elements() == 0; };
  if (has_expected_values(op) && std::ranges::none_of(operands.inputs, is_empty)) {
    if (mode_ == Mode::trials) choice = choose(*as_tried(op), operands, choice);
    if (mode_ == Mode::unchecked) {
      const auto rows = candidate_algorithms().applicable(op, operands, first);
      if (!rows.empty()) choice = {rows.front()};
    }
  }
  Kernel kernel = choice.row->build(op, operands, target(choice.variant));
  if (choice.variant > 0) kernel.name = interned(choice.name());
  return kernel;
}

Chooser::Choice Chooser::choose(const Op& op, const Operands& operands, const Choice& simple) {
  const std::string key = key_of(op, operands, backend_.options().precision);
  const std::lock_guard lock(mutex_);
  if (const auto known = choices_.find(key); known != choices_.end()) return known->second;
  if (!file_) {
    file_.emplace(fmt::format("{}-driver{}-{}-sm{}", facts_.name, facts_.driver_cuda_version,
                              driver_->library_versions(), architecture_));
  }
  const std::shared_ptr<void> locked = file_->lock();
  const ChoiceFile::Record& record = file_->record(key);
  std::optional<Choice> choice = chosen_before(key, op, operands, simple);
  if (!choice) {
    const auto start = std::chrono::steady_clock::now();
    try {
      choice = try_all(key, op, operands, simple);
      file_->choose(key, choice->name());
    } catch (const OutOfMemory&) {
      choice = simple;
      warnings_.insert(
          "The GPU had no room to try the kernels of some ops, which got the simple ones.");
    }
    tuning_ms_ +=
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  for (const auto& [name, fault] : record.rejected) {
    warnings_.insert(
        fmt::format("The kernel {} was rejected for {}: {}.", name, in_words(op, operands), fault));
  }
  return choices_.emplace(key, *choice).first->second;
}

// Of the candidates, only cuDNN's ask a library whether they apply, and so can fail to say.
std::vector<const Algorithms::Row*> Chooser::candidates(const std::string& key, const Op& op,
                                                        const Operands& operands) {
  try {
    return candidate_algorithms().applicable(op, operands, target());
  } catch (const DeviceLost&) {
    throw;
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Unavailable& error) {
    file_->end_trial(key, "cudnn", error.what());
    return {};
  }
}

// cuDNN is asked for plans only if the name is not the simple kernel's.
std::optional<Chooser::Choice> Chooser::chosen_before(const std::string& key, const Op& op,
                                                      const Operands& operands,
                                                      const Choice& simple) {
  const std::string name = file_->record(key).chosen;
  const auto among = [&](const std::vector<const Algorithms::Row*>& rows) -> std::optional<Choice> {
    for (const Algorithms::Row* row : rows) {
      for (Choice choice{row}; choice.variant < kMostVariants; ++choice.variant) {
        if (choice.name() == name) return choice;
      }
    }
    return std::nullopt;
  };
  if (const auto choice = among({simple.row}); choice || name.empty()) return choice;
  return among(candidates(key, op, operands));
}

Chooser::Choice Chooser::try_all(const std::string& key, const Op& op, const Operands& operands,
                                 const Choice& simple) {
  Trial trial(backend_, op, operands);
  auto rows = candidates(key, op, operands);
  rows.insert(rows.begin(), simple.row);
  const auto& rejected = file_->record(key).rejected;
  std::optional<Choice> best;
  double best_seconds = 0;
  for (const Algorithms::Row* row : rows) {
    // Only building a kernel tells how many variants it has.
    size_t variants = 1;
    for (Choice choice{row}; choice.variant < std::min(variants, kMostVariants); ++choice.variant) {
      // The simple kernel is what the others are compared with, so it always gets another try.
      if (rejected.contains(choice.name()) && choice.name() != simple.name()) {
        variants = std::max(variants, choice.variant + 2);
        continue;
      }
      std::string fault;
      file_->begin_trial(key, choice.name());
      const Target tried = target(choice.variant);
      try {
        const double seconds = trial.seconds([&](Operands& own) {
          Kernel kernel = row->build(op, own, tried);
          // Past the last variant the planner repeats it, and it may be one that was rejected.
          if (choice.variant >= tried.planner.variants()) throw Unavailable("no such variant");
          return kernel;
        });
        if (!best || seconds < kLeastGain * best_seconds) {
          best = choice;
          best_seconds = seconds;
        }
      } catch (const DeviceLost& error) {
        file_->end_trial(key, choice.name(), error.what());
        throw;
      } catch (const OutOfMemory&) {
        file_->end_trial(key, choice.name(), "");
        throw;
      } catch (const Unavailable& error) {
        fault = error.what();
      }
      variants = tried.planner.variants();
      file_->end_trial(key, choice.name(), choice.variant < variants ? fault : "");
    }
  }
  if (best) return *best;
  throw Unavailable(fmt::format(
      "no kernel passed its check for {}. {}: {}. TENSCOPE_CUDA_SIMPLE=1 uses that one unchecked",
      in_words(op, operands), simple.name(), rejected.at(simple.name())));
}

std::vector<std::string> Chooser::warnings() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> all(warnings_.begin(), warnings_.end());
  if (file_ && !file_->problem().empty()) {
    all.push_back(fmt::format("The choice of kernels cannot be kept in {}: {}.",
                              file_->path().string(), file_->problem()));
  }
  if (mode_ == Mode::simple)
    all.emplace_back("TENSCOPE_CUDA_SIMPLE=1 leaves out the fast kernels.");
  if (mode_ == Mode::unchecked) {
    all.emplace_back("TENSCOPE_CUDA_UNCHECKED=1 picks kernels without checking or timing them.");
  }
  return all;
}

TuningRecord Chooser::tuning() const {
  const std::lock_guard lock(mutex_);
  const bool has_file = file_ && file_->problem().empty();
  return {tuning_ms_, has_file ? file_->path().filename().string() : ""};
}

}  // namespace tenscope::detail::cuda
