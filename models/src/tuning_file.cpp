#include "tenscope/detail/tuning_file.hpp"

#include <fmt/format.h>

#include "json.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

constexpr std::string_view kTuningFormat = "tenscope tuning";
constexpr int kTuningVersion = 1;

}  // namespace

std::optional<Tunings> read_tunings(const std::filesystem::path& path) {
  Tunings tunings;
  if (std::error_code unreadable; !std::filesystem::exists(path, unreadable)) return tunings;
  try {
    const Json json = Json::read(path);
    if (json["format"].spelling() != json_string(kTuningFormat)) {
      throw InvalidInput(fmt::format("{}: is not a tuning file", path.string()));
    }
    if (json["version"].integer(1) > kTuningVersion) return std::nullopt;
    for (const Json& entry : json["tunings"].items()) {
      KernelChoices& choices = tunings[{entry["machine"].text(), entry["tenscope"].text()}];
      for (const auto& [step, kernel] : entry["choices"].members()) choices[step] = kernel.text();
    }
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{}; to tune anew, delete it or name another", error.what()));
  }
  return tunings;
}

std::string tunings_as_json(const Tunings& tunings) {
  std::vector<std::string> entries;
  for (const auto& [tuner, choices] : tunings) {
    std::vector<std::string> lines;
    for (const auto& [step, kernel] : choices) {
      lines.push_back(fmt::format("    {}: {}", json_string(step), json_string(kernel)));
    }
    entries.push_back(
        fmt::format("  {{\"machine\": {}, \"tenscope\": {}, \"choices\": {{\n{}\n  }}}}",
                    json_string(tuner.first), json_string(tuner.second), fmt::join(lines, ",\n")));
  }
  return fmt::format("{{\"format\": \"{}\", \"version\": {}, \"tunings\": [\n{}\n]}}\n",
                     kTuningFormat, kTuningVersion, fmt::join(entries, ",\n"));
}

}  // namespace tenscope::detail
