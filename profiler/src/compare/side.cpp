#include "compare/side.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "analysis/diagnosis.hpp"
#include "analysis/settings.hpp"
#include "report/ranking.hpp"
#include "tenscope/compare.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace detail {
namespace {

Key key_of(const Result& result) {
  Key key;
  for (const Setting& setting : settings()) {
    if (setting.heading != "source" && setting.heading != "input")
      key.push_back(setting.value(result));
  }
  for (const TensorInfo& input : result.inputs) key.push_back(format_shape(input.shape));
  return key;
}

struct Trait {
  std::string_view plural;
  std::string (*of)(const Source&);
};

constexpr std::array kTraits = {
    Trait{"machines", [](const Source& source) { return machine_text(source.machine); }},
    Trait{"builds",
          [](const Source& source) {
            return join({source.build.type, source.build.optimized ? "" : "not optimised",
                         source.machine.compiler, source.machine.blas});
          }},
};

std::vector<std::string> values_of(const Trait& trait, const Side& side) {
  std::set<std::string> values;
  for (const Report& report : side.reports) {
    for (const Source& source : sources_of(report)) values.insert(trait.of(source));
  }
  return {values.begin(), values.end()};
}

std::vector<std::string> tuning_files(const Side& side) {
  std::set<std::string> files;
  for (const Report& report : side.reports) {
    for (const Result& result : report.results) {
      if (result.device != "cpu") continue;
      files.insert(result.tuning_file ? "tuned in " + in_quotes(*result.tuning_file) : "by rule");
    }
  }
  return {files.begin(), files.end()};
}

std::vector<std::string> distinct(std::span<const Report> reports, std::string Result::*member) {
  std::set<std::string> values;
  for (const Report& report : reports) {
    for (const Result& result : report.results) values.insert(result.*member);
  }
  return {values.begin(), values.end()};
}

}  // namespace

Side::Side(std::span<const Report> all_reports) : reports(all_reports) {
  for (const Report& report : reports) {
    for (const Result& result : report.results) {
      const auto [entry, is_new] = runs.try_emplace(key_of(result));
      if (is_new) order.push_back(entry->first);
      // A file that is there twice would pass for runs that agree.
      const bool is_copy = std::ranges::any_of(entry->second, [&](const Result* known) {
        return !result.samples_ms.empty() && known->samples_ms == result.samples_ms;
      });
      if (is_copy) {
        ++copies;
      } else {
        entry->second.push_back(&result);
      }
    }
  }
}

std::optional<std::string> Side::failure_of(const Result& configuration) const {
  const Key key = key_of(configuration);
  for (const Report& report : reports) {
    for (const Failure& failure : report.failures) {
      const bool fits = failure.model == configuration.model &&
                        failure.device == configuration.device &&
                        (!failure.precision || failure.precision == configuration.precision) &&
                        (!failure.batch_size || failure.batch_size == configuration.batch_size);
      if (fits && std::ranges::count(report.results, key, key_of) == 0) return failure.error;
    }
  }
  return {};
}

std::string Side::origin() const {
  const std::string first = origin_text(sources_of(reports.front()).front());
  return reports.size() == 1 ? first
                             : fmt::format("{} reports; the first: {}", reports.size(), first);
}

std::vector<std::string> Side::warnings(std::string_view name) const {
  struct Sort {
    std::string first;
    int64_t count = 0;
  };
  std::vector<Sort> sorts;
  std::map<std::string, size_t> index_of;
  int64_t results = 0;
  for (const Key& key : order) {
    for (const Result* result : runs.at(key)) {
      ++results;
      for (const std::string& warning : result->warnings) {
        // Only medians are compared, and their interval shows if the samples were too few.
        if (is_routine_warning(warning)) continue;
        const auto [entry, is_new] = index_of.try_emplace(sort_of_warning(warning), sorts.size());
        ++(is_new ? sorts.emplace_back(Sort{warning}) : sorts[entry->second]).count;
      }
    }
  }
  std::vector<std::string> texts;
  texts.reserve(sorts.size());
  for (const auto& [first, count] : sorts) {
    texts.push_back(
        fmt::format("{}, in {} of {}: {}", name, count, counted(results, "result"), first));
  }
  return texts;
}

std::array<std::vector<Report>, 2> as_one_model(std::span<const Report> old_runs,
                                                std::span<const Report> new_runs,
                                                const std::string& name) {
  for (const auto& [side, runs] : {std::pair{"old", old_runs}, {"new", new_runs}}) {
    if (const auto models = distinct(runs, &Result::model); models.size() > 1) {
      throw InvalidInput(fmt::format("one model on each side is to be compared, but the {} has {}",
                                     side, some_in_quotes(models)));
    }
  }
  const auto was = distinct(old_runs, &Result::precision);
  const auto is = distinct(new_runs, &Result::precision);
  const bool crosses = was.size() == 1 && is.size() == 1 && was != is;
  const std::string both = crosses ? fmt::format("{} ({} to {})", name, was[0], is[0]) : name;
  std::array sides = {std::vector(old_runs.begin(), old_runs.end()),
                      std::vector(new_runs.begin(), new_runs.end())};
  for (std::vector<Report>& side : sides) {
    for (Report& report : side) {
      for (Failure& failure : report.failures) {
        failure.model = both;
        if (crosses) failure.precision.reset();
      }
      for (Result& result : report.results) {
        result.model = both;
        if (crosses) result.precision.clear();
      }
    }
  }
  return sides;
}

bool have_one_cpu(const Side& before, const Side& after) {
  const Trait cpu{"CPUs", [](const Source& source) { return source.machine.cpu; }};
  const auto names = values_of(cpu, before);
  return names.size() == 1 && names == values_of(cpu, after);
}

std::vector<std::string> differences(const Side& before, const Side& after) {
  std::vector<std::string> warnings;
  for (const Trait& trait : kTraits) {
    const auto old_values = values_of(trait, before);
    const auto new_values = values_of(trait, after);
    if (old_values == new_values && old_values.size() == 1) continue;
    warnings.push_back(fmt::format("The {} differ. Old: {}. New: {}.", trait.plural,
                                   join(old_values, "; "), join(new_values, "; ")));
  }
  if (const auto old_files = tuning_files(before), new_files = tuning_files(after);
      !old_files.empty() && !new_files.empty() && old_files != new_files) {
    warnings.push_back(
        fmt::format("The CPU's kernels were chosen in different ways. Old: {}. New: {}.",
                    join(old_files, "; "), join(new_files, "; ")));
  }
  return warnings;
}

}  // namespace detail

std::vector<std::filesystem::path> report_files(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return {path};
  std::set<std::filesystem::path> files;
  for (std::filesystem::recursive_directory_iterator entry(path, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    const std::filesystem::path ending = entry->path().extension();
    // Archives made on macOS hold a "._name" beside each file.
    if (name.starts_with('.') || name == "trace.json" || name.ends_with(".trace.json")) continue;
    if (ending == ".json" || ending == ".JSON") files.insert(entry->path());
  }
  if (error) {
    throw InvalidInput(
        fmt::format("cannot read {}: {}", in_quotes(path.string()), error.message()));
  }
  if (files.empty())
    throw InvalidInput(fmt::format("{} holds no .json report", in_quotes(path.string())));
  return {files.begin(), files.end()};
}

std::vector<Report> load_reports(const std::filesystem::path& path) {
  std::vector<Report> reports;
  for (const auto& file : report_files(path)) reports.push_back(Report::load(file));
  return reports;
}

}  // namespace tenscope
