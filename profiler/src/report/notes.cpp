#include "report/notes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/diagnosis.hpp"
#include "analysis/settings.hpp"
#include "report/text_parts.hpp"
#include "tenscope/detail/contention.hpp"
#include "units.hpp"

namespace tenscope::detail {
namespace {

/// Collects notes, and keeps one of each sort.
class NoteList {
 public:
  explicit NoteList(std::span<const Result> results) : results_(results) {}

  void add(const std::string& sort, const Result& result, double weight, Note note) {
    if (std::isnan(weight)) weight = 0;
    const auto [known, is_new] = index_of_.try_emplace({note.label, sort}, entries_.size());
    if (is_new) return entries_.push_back({std::move(note), &result, &result, weight});
    Entry& entry = entries_[known->second];
    if (entry.latest == &result) {
      // One result's own notes are not repeats, however alike.
      if (sort != note.text && note.text != entry.note.text) add(note.text, result, weight, note);
      return;
    }
    ++entry.results;
    entry.latest = &result;
    entry.identical = entry.identical && note.text == entry.note.text;
    if (!(weight > entry.weight)) return;
    entry.note = std::move(note);
    entry.subject = &result;
    entry.weight = weight;
  }

  std::vector<Note> by_weight() {
    std::ranges::stable_sort(entries_, std::greater{}, &Entry::weight);
    std::vector<Note> notes;
    for (const Entry& entry : entries_) {
      Note& note = notes.emplace_back(entry.note);
      if (entry.identical && entry.results == results_.size()) continue;
      const std::string others =
          entry.results > 1 ? fmt::format(" (and {} similar)", entry.results - 1) : "";
      note.text =
          fmt::format("{}{}: {}", describe_among(*entry.subject, results_), others, note.text);
    }
    return notes;
  }

 private:
  struct Entry {
    Note note;
    const Result* subject;
    const Result* latest;
    double weight = 0;
    size_t results = 1;
    bool identical = true;
  };

  std::span<const Result> results_;
  std::vector<Entry> entries_;
  std::map<std::pair<std::string, std::string>, size_t> index_of_;
};

std::string short_text(const Bottleneck& bottleneck) {
  const std::string gains = bottleneck.when == kBetweenOps ? "" : gains_text(bottleneck.gains);
  return fmt::format("{}, {:.0f}% of the time. {}", bottleneck_name(bottleneck), bottleneck.percent,
                     gains.empty() ? bottleneck.evidence : gains);
}

std::string short_text(const Suggestion& suggestion) {
  const std::string gain =
      suggestion.gain_percent
          ? fmt::format("{:.0f}% less time per sample", *suggestion.gain_percent)
          : format_bytes(suggestion.gain_bytes.value_or(0)) + " less memory";
  return fmt::format("{}: {}, {}.", suggestion.action, gain, suggestion.basis);
}

/// The settings in which the results of one model differ.
std::string settings_among(const Result& result, const std::vector<const Result*>& others) {
  std::vector<std::string> phrases;
  for (const Setting& setting : settings()) {
    const auto differs = [&](const Result* other) {
      return setting.value(*other) != setting.value(result);
    };
    if (std::ranges::any_of(others, differs)) phrases.push_back(setting.phrase(result));
  }
  const std::string text = join(phrases);
  return text.empty() ? "1 caller" : text;
}

std::string best_among(const std::vector<const Result*>& results, std::string_view unit) {
  const Result& quickest =
      *std::ranges::min(results, {}, [](const Result* r) { return r->latency_ms->p50; });
  const Result* fullest = &quickest;
  for (const Result* result : results) {
    if (result->samples_per_second > fullest->samples_per_second &&
        clear_gain_percent(quickest, *result)) {
      fullest = result;
    }
  }
  const std::string latency = fmt::format("{} for latency ({})", settings_among(quickest, results),
                                          format_time(quickest.latency_ms->p50));
  if (fullest == &quickest) return latency + "; none has clearly more throughput.";
  return fmt::format("{}; {} for throughput ({} {}).", latency, settings_among(*fullest, results),
                     format_number(*fullest->samples_per_second), unit);
}

}  // namespace

std::string contention_notice(std::span<const Result> results) {
  std::vector<double> shares;
  for (const Result& result : results) {
    if (is_contended(result)) shares.push_back(std::round(*worst_contention(result)));
  }
  if (shares.empty()) return "";
  const auto [least, most] = std::ranges::minmax(shares);
  return fmt::format(
      "The machine was busy: other work took {}{:.0f}% of the cores asked for{}. Those times may "
      "be too long, and nothing is concluded from them.",
      least < most ? fmt::format("{:.0f} to ", least) : "", most,
      shares.size() < results.size()
          ? fmt::format(", in {} of {} results", shares.size(), results.size())
          : "");
}

std::vector<std::string> best_configurations(const Report& report) {
  const std::span<const Result> results = report.results;
  std::vector<std::vector<const Result*>> groups;
  std::map<std::string, size_t> index_of;
  for (const Result& result : results) {
    if (!result.latency_ms || !result.samples_per_second || result.load ||
        !fits_the_cores(result, report))
      continue;
    const std::string work = result.model + '\0' + input_phrase(result);
    const auto [entry, is_new] = index_of.try_emplace(work, groups.size());
    (is_new ? groups.emplace_back() : groups[entry->second]).push_back(&result);
  }
  std::vector<std::string> lines;
  for (const auto& group : groups) {
    const auto disturbed = [](const Result* result) { return is_contended(*result); };
    if (group.size() < 2 || std::ranges::any_of(group, disturbed)) continue;
    const Result& first = *group.front();
    const bool only_size =
        std::ranges::count(results, first.model, &Result::model) == std::ssize(group);
    lines.push_back(fmt::format("{}: {}", join({first.model, only_size ? "" : input_phrase(first)}),
                                best_among(group, sample_unit(results))));
  }
  return lines;
}

// A weight is about the percentage at stake. A result's primary bottleneck explains it, so it
// counts in full, and its others by half.
std::vector<Note> finding_notes(std::span<const Result> results) {
  constexpr double kFindingWeight = 20;
  NoteList notes(results);
  for (const Result& result : results) {
    for (const Bottleneck& bottleneck : result.bottlenecks) {
      const bool primary = &bottleneck == result.bottlenecks.data();
      if (bottleneck.kind == "none" || (!primary && results.size() > 1)) continue;
      notes.add(result.model + bottleneck.kind, result, bottleneck.percent / (primary ? 1 : 2),
                {"Bottleneck", short_text(bottleneck)});
    }
    for (const Suggestion& suggestion : result.suggestions) {
      // The table and the best configurations already show what was measured.
      if (suggestion.basis == "measured" && suggestion.gain_percent) continue;
      notes.add(suggestion.category, result,
                2 * suggestion.gain_percent.value_or(kFindingWeight / 2),
                {"Suggestion", short_text(suggestion)});
    }
    for (const Finding& finding : result.findings) {
      notes.add(finding.kind + finding.subject, result, kFindingWeight,
                {"Finding", finding.message});
    }
  }
  return notes.by_weight();
}

std::vector<Note> warning_notes(std::span<const Result> results) {
  NoteList notes(results);
  for (const Result& result : results) {
    for (const std::string& text : result.warnings) {
      if (is_contention_warning(text) && is_contended(result)) continue;
      // Of the routine ones, that with the fewest samples says the most.
      const auto samples = static_cast<double>(result.latency_ms ? result.latency_ms->samples : 0);
      notes.add(sort_of_warning(text), result, is_routine_warning(text) ? -1 - samples : 0,
                {"Warning", text});
    }
  }
  return notes.by_weight();
}

}  // namespace tenscope::detail
