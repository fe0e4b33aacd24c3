// Saving and loading a report.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

#include "host/text_files.hpp"
#include "tenscope/error.hpp"
#include "tenscope/report.hpp"

namespace tenscope {
namespace {

struct Format {
  std::string_view ending;
  std::string (*render)(const Report&);
};

/// The first ending that fits is taken.
constexpr std::array kFormats = {
    Format{".trace.json", to_trace},
    Format{".json", to_json},
    Format{".html", to_html},
    Format{".ops.csv", to_ops_csv},
    Format{".csv", to_csv},
    Format{".md", [](const Report& report) { return to_markdown(report); }},
    Format{".txt", [](const Report& report) { return to_text(report); }},
};

}  // namespace

void Report::save(const std::filesystem::path& path) const {
  std::string name = "." + path.filename().string();  // so that "trace.json" is a trace
  for (char& c : name) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  std::string endings;
  for (const Format& format : kFormats) {
    if (name.ends_with(format.ending)) return write_file(path, format.render(*this));
    endings += fmt::format("{}{}", endings.empty() ? "" : ", ", format.ending);
  }
  throw InvalidInput(fmt::format("cannot save {}: the name must end in one of {}",
                                 in_quotes(path.string()), endings));
}

Report Report::load(const std::filesystem::path& path) {
  constexpr size_t kMostReportBytes = size_t{1} << 30;
  std::error_code no_size;  // of a pipe
  const bool known_large =
      std::filesystem::file_size(path, no_size) >= kMostReportBytes && !no_size;
  const auto text = detail::read_text(path, known_large ? 0 : kMostReportBytes);
  if (!text) {
    const std::string reason = std::generic_category().message(errno);
    throw InvalidInput(fmt::format("cannot read {}: {}", in_quotes(path.string()), reason));
  }
  try {
    if (known_large || text->size() >= kMostReportBytes) {
      throw InvalidInput("too large to read: it has 1 GiB or more");
    }
    return report_from_json(*text);
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace tenscope
