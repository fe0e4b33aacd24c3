// A budget as the flags and the C++ of a `Reproduction`.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "tenscope/detail/budget.hpp"

namespace tenscope::detail {
namespace {

/// Removes the flag, and gives its value if that is a number.
std::optional<double> take_flag(std::vector<std::string>& arguments, std::string_view flag) {
  const auto found = std::ranges::find(arguments, flag);
  if (arguments.end() - found < 2) return {};
  double value = 0;
  const std::string& text = found[1];
  const bool is_number =
      std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc();
  arguments.erase(found, found + 2);
  return is_number ? std::optional(value) : std::nullopt;
}

/// Designated initialisers keep the order of `SweepOptions`.
bool follows_budget(const std::string& option) {
  return std::ranges::any_of(
      std::array{".shapes ", ".inputs ", ".data ", ".calibration ", ".rates "},
      [&](const char* name) { return option.starts_with(name); });
}

}  // namespace

void set_budget(Reproduction& reproduction, Budget budget) {
  std::vector<std::string>& arguments = reproduction.arguments;
  for (const char* flag : {"--latency-budget-ms", "--budget-percentile", "--memory-budget"}) {
    take_flag(arguments, flag);
  }
  if (const auto loss = take_flag(arguments, "--max-accuracy-loss"))
    budget.max_accuracy_loss = loss;
  std::vector<std::string>& options = reproduction.sweep_options;
  std::erase_if(options, [](const std::string& it) { return it.starts_with(".budget "); });
  if (std::ranges::none_of(options,
                           [](const std::string& it) { return it.starts_with(".data "); })) {
    budget.max_accuracy_loss.reset();
  }

  std::vector<std::string> members;
  const auto add = [&](const char* flag, const char* member, auto value, const char* prefix = "") {
    if (!value) return;
    if (!arguments.empty())
      arguments.insert(arguments.end(), {flag, fmt::format("{}{}", prefix, *value)});
    members.push_back(fmt::format(".{} = {}", member, *value));
  };
  add("--latency-budget-ms", "latency_ms", budget.latency_ms);
  // With the letter, 0.5 is not taken for the median.
  if (budget.percentile != Budget().percentile)
    add("--budget-percentile", "percentile", std::optional(budget.percentile), "p");
  add("--memory-budget", "memory_bytes", budget.memory_bytes);
  add("--max-accuracy-loss", "max_accuracy_loss", budget.max_accuracy_loss);
  if (members.empty()) return;
  options.insert(std::ranges::find_if(options, follows_budget),
                 fmt::format(".budget = Budget{{{}}}", fmt::join(members, ", ")));
}

}  // namespace tenscope::detail
