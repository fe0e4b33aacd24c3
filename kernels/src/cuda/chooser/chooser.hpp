// Picks the kernel for each op. Where there are candidates, it tries them on the GPU at hand.
#pragma once

#include <mutex>
#include <set>

#include "cuda/chooser/choice_file.hpp"
#include "cuda/ops/algorithms.hpp"

namespace tenscope::detail::cuda {

/// Thread-safe.
class Chooser {
 public:
  /// It borrows the back end.
  Chooser(const Backend& backend, std::shared_ptr<Driver> driver, DeviceFacts facts);

  Kernel make_kernel(const Op& op, Operands& operands);

  std::vector<std::string> warnings() const;
  TuningRecord tuning() const;

 private:
  enum class Mode : uint8_t { trials, simple, unchecked };
  struct Choice {
    const Algorithms::Row* row;
    size_t variant = 0;
    /// "cudnn", or "cudnn#2" for its second variant.
    std::string name() const;
  };

  Target target(size_t variant = 0) const;
  Choice choose(const Op& op, const Operands& operands, const Choice& simple);
  std::vector<const Algorithms::Row*> candidates(const std::string& key, const Op& op,
                                                 const Operands& operands);
  std::optional<Choice> chosen_before(const std::string& key, const Op& op,
                                      const Operands& operands, const Choice& simple);
  Choice try_all(const std::string& key, const Op& op, const Operands& operands,
                 const Choice& simple);

  const Backend& backend_;
  std::shared_ptr<Driver> driver_;
  DeviceFacts facts_;
  int architecture_;
  PlanCache plans_;
  Mode mode_ = Mode::trials;

  mutable std::mutex mutex_;
  std::optional<ChoiceFile> file_;
  std::map<std::string, Choice> choices_;
  std::set<std::string> warnings_;
  double tuning_ms_ = 0;
};

/// Whether the environment variable has just this value.
bool is_set_to(const char* variable, std::string_view value);

}  // namespace tenscope::detail::cuda
