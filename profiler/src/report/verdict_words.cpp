#include "report/verdict_words.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/settings.hpp"
#include "report/page.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

Listing command_listing(const std::vector<std::string>& arguments) {
  Listing listing{"Command", {"profile_models"}, " \\"};
  for (const std::string& argument : arguments) {
    // A value stays with its flag.
    if (argument.starts_with("--")) {
      listing.pieces.push_back(shell_word(argument));
    } else {
      listing.pieces.back() += " " + shell_word(argument);
    }
  }
  return listing;
}

void append_braced(std::vector<std::string>& pieces, const std::vector<std::string>& members) {
  for (const std::string& member : members) {
    pieces.back() += ",";
    pieces.push_back(fmt::format("{}{}{}", &member == &members.front() ? "{" : "", member,
                                 &member == &members.back() ? "}" : ""));
  }
  pieces.back() += ")";
}

Listing cpp_listing(const Reproduction& reproduction) {
  const std::string& model = reproduction.model;
  Listing listing{"C++",
                  {model.empty() ? "profile(Model(name, forward"
                                 : "profile(load_model(" + string_literal(model)}};
  append_braced(listing.pieces, reproduction.model_options);
  std::ranges::copy(reproduction.model_calls, std::back_inserter(listing.pieces));
  append_braced(listing.pieces, reproduction.sweep_options);
  return listing;
}

std::string heading_of(const Recommendation& verdict, const Result* named) {
  const std::string_view goal = !verdict.best                    ? "Nothing fits"
                                : verdict.criterion == "top1"    ? "Most accurate"
                                : verdict.criterion == "latency" ? "Lowest latency"
                                                                 : "Most throughput";
  const bool loaded = named != nullptr && named->load;
  return join({fmt::format("{}{}", goal, within_text(verdict.budget)),
               loaded ? fmt::format("at {:.6g} requests/s", named->load->rate) : ""});
}

}  // namespace

Budget shown_budget(const Report& report) {
  const Budget budget = report.recommendation ? report.recommendation->budget : Budget();
  return budget.percentile > 0 && budget.percentile < 100 ? budget : Budget();
}

std::string within_text(const Budget& budget) {
  const std::string limits = join(
      {budget.latency_ms ? fmt::format("{} ms at p{}", *budget.latency_ms, budget.percentile) : "",
       budget.memory_bytes ? format_bytes(*budget.memory_bytes) : "",
       budget.max_accuracy_loss ? fmt::format("{} points of accuracy", *budget.max_accuracy_loss)
                                : ""},
      " and ");
  return limits.empty() ? "" : " within " + limits;
}

bool shows_choices(const Report& report) {
  const std::optional<Recommendation>& verdict = report.recommendation;
  return verdict && !within_text(verdict->budget).empty() && !any_under_load(report.results) &&
         std::ranges::any_of(verdict->choices,
                             [&](const Choice& it) { return it.result != verdict->best; });
}

const Result* result_at(const Report& report, std::optional<int64_t> index) {
  return index >= 0 && index < std::ssize(report.results) ? &report.results[*index] : nullptr;
}

VerdictWords verdict_words(const Report& report) {
  const Recommendation& verdict = *report.recommendation;
  const Result* best = result_at(report, verdict.best);
  const Result* named = best != nullptr ? best : result_at(report, verdict.nearest_miss);
  VerdictWords words{heading_of(verdict, named)};
  words.standings.resize(report.results.size());
  for (const auto& [index, reason] : verdict.losses) {
    if (result_at(report, index) != nullptr) words.standings[index] = reason;
  }
  if (named == nullptr) {
    words.notes.push_back({"", verdict.reason});
    return words;
  }
  if (best != nullptr) words.standings[*verdict.best] = "best";
  words.notes.push_back(
      {best != nullptr ? "Best" : "Nearest",
       fmt::format("{}{}: {}", describe_among(*named, report.results),
                   best != nullptr && !verdict.proven ? " (unproven)" : "", verdict.reason)});
  if (const Result* second = result_at(report, verdict.runner_up)) {
    words.notes.push_back(
        {"Runner-up", fmt::format("{}: {}.", describe_among(*second, report.results),
                                  words.standings[*verdict.runner_up])});
  }
  if (const auto& reproduction = named->reproduction) {
    if (!reproduction->arguments.empty())
      words.listings.push_back(command_listing(reproduction->arguments));
    words.listings.push_back(cpp_listing(*reproduction));
  }
  return words;
}

}  // namespace tenscope::detail
