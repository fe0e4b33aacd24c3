#include <clocale>
#include <locale>
#include <map>
#include <nlohmann/json.hpp>

#include "profiler/planted.hpp"

#include "tenscope/compare.hpp"

namespace tenscope::testing {
namespace {

const std::string odd = "=a\"b,c\nd</script><!--|é模\xff";
const std::string odd_as_text = "=a\"b,c\nd</script><!--|é模\uFFFD";

Report odd_report() {
  Report report{.label = odd, .results = {traced_result({{{odd, odd, odd}, 2 * kMs}})}};
  report.results[0].model = odd;
  report.results[0].warnings = {odd};
  report.failures = {{odd, odd, 1, odd}};
  return report;
}

using CsvRow = std::map<std::string, std::string>;

std::vector<CsvRow> read_csv(std::string_view text) {
  std::vector<std::vector<std::string>> lines{{""}};
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' && !(quoted && text.substr(i).starts_with("\"\""))) {
      quoted = !quoted;
    } else if (!quoted && text[i] == ',') {
      lines.back().emplace_back();
    } else if (!quoted && text[i] == '\n') {
      lines.push_back({""});
    } else {
      lines.back().back() += text[text[i] == '"' ? ++i : i];
    }
  }
  std::vector<CsvRow> rows(lines.size() - 2);
  for (size_t row = 0; row < rows.size(); ++row) {
    REQUIRE(lines[row + 1].size() == lines[0].size());
    for (size_t i = 0; i < lines[0].size(); ++i) rows[row][lines[0][i]] = lines[row + 1][i];
  }
  return rows;
}

size_t occurrences(std::string_view text, std::string_view part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

}  // namespace

TEST_CASE("CSV has a row for each result, with exact figures and empty cells for absent ones") {
  Report report{.label = "nightly", .results = {timed_result({1, 2.5, 4}), timed_result({8}, 4)}};
  report.results[0].flops = (int64_t{1} << 53) + 1;
  report.results[0].load_ms = INFINITY;
  const auto rows = read_csv(to_csv(report));
  REQUIRE(rows.size() == 2);
  CHECK(rows[0].at("p50_ms") == "2.5");
  CHECK(rows[0].at("flops") == "9007199254740993");
  CHECK(rows[0].at("load_ms").empty());
  CHECK(rows[0].at("peak_bytes").empty());
  CHECK(rows[1].at("inputs") == "4x3x8x8");
  CHECK(rows[1].at("samples_per_second") == "500");
  CHECK(rows[1].at("label") == "nightly");
  CHECK(to_csv({}).starts_with("model,device,"));
  CHECK(read_csv(to_ops_csv({})).empty());
}

TEST_CASE("odd names stay text in CSV, and no formula") {
  const auto rows = read_csv(to_ops_csv(odd_report()));
  REQUIRE(rows.size() == 1);
  CHECK(rows[0].at("kernel") == "'" + odd_as_text);
  CHECK(rows[0].at("ms_per_run") == "2");
  for (const std::string label : {"+1", "-1", "@SUM(A1)", "\t=1", " =1"}) {
    CHECK(read_csv(to_csv({.label = label, .results = {{}}})).at(0).at("label") == "'" + label);
  }
}

TEST_CASE("odd names stay text in Markdown") {
  const std::string text = to_markdown(odd_report());
  CHECK(contains(text, R"(| =a"b,c d\</script\>\<!--\|é模)"
                       "\uFFFD | 1 | 2.00 |"));
  CHECK(contains(text, R"(<summary>=a"b,c d&lt;/script&gt;&lt;!--|é)"));
  CHECK_FALSE(contains(text, "\xff"));
  Report report{.results = {timed_result({1})}};
  report.failures = {{.error = "1. *a* _b_ vit_b_16 @c"}, {.error = "- [d](e)"}};
  report.results[0].warnings = {"*f* <g>"};
  CHECK(contains(to_markdown(report), R"(- **Warning** \*f\* \<g\>)"));
  CHECK(contains(to_markdown(report), R"(- 1\. \*a\* \_b\_ vit_b_16 @&#8288;c)"));
  CHECK(contains(to_markdown(report), R"(- \- \[d\](e))"));
}

TEST_CASE("Markdown fits a comment, and keeps its summary before its breakdowns") {
  Report report{.results = std::vector(300, traced_result({{{"linear", "fc"}, kMs}}))};
  const std::string text = to_markdown(report);
  CHECK(text.size() < 65'536);
  CHECK(occurrences(text, "| net |") == 300);
  const size_t folds = occurrences(text, "<details>");
  CHECK(folds == occurrences(text, "</details>"));
  CHECK(contains(text, std::to_string(300 - folds) + " breakdowns."));
  report.results.resize(3000, timed_result({1}));
  CHECK(to_markdown(report).size() < 65'536);
}

TEST_CASE("the page holds the whole report, and no name can end its script") {
  const Report report = odd_report();
  const std::string html = to_html(report);
  CHECK(occurrences(html, "</script") == 2);
  CHECK_FALSE(contains(html, "<!--"));
  CHECK_FALSE(contains(html, "{{"));
  const size_t start = html.find('>', html.find("id=\"data\"")) + 1;
  const auto data = nlohmann::json::parse(html.substr(start, html.find("</script") - start));
  CHECK(data.at("report") == nlohmann::json::parse(to_json(report)));
  CHECK(data.at("report").at("label") == odd_as_text);
}

TEST_CASE("colour adds escape codes and nothing else") {
  const std::string plain = to_text(odd_report());
  std::string colored = to_text(odd_report(), {.color = true});
  CHECK_FALSE(contains(plain, "\x1b"));
  CHECK(contains(colored, "\x1b[1;31mFailed\x1b[0m\n"));
  for (size_t at = 0; (at = colored.find('\x1b')) != std::string::npos;) {
    colored.erase(at, colored.find('m', at) + 1 - at);
  }
  CHECK(colored == plain);
}

// tests/formats/run repeats this in a German locale, which few machines have installed.
TEST_CASE("a comma-decimal locale changes nothing") {
  struct Comma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
    std::string do_grouping() const override { return "\3"; }
  };
  const Report report{.results = {traced_result({{{"linear", "fc"}, 1'234'567'891}})}};
  const auto all_formats = [&] {
    const Comparison comparison = compare({&report, 1}, {&report, 1});
    return to_json(report_from_json(to_json(report))) + to_text(report) + to_markdown(report) +
           to_html(report) + to_csv(report) + to_ops_csv(report) + to_trace(report) +
           to_text(comparison);
  };
  const std::string classic = all_formats();
  std::locale::global(std::locale(std::locale::classic(), new Comma));
  std::setlocale(LC_ALL, "");
  const std::string local = all_formats();
  std::locale::global(std::locale::classic());
  CHECK((local == classic));
}

TEST_CASE("save knows each format by its ending") {
  const TempDir folder;
  const Report report = odd_report();
  const auto saved = [&](const char* name) {
    report.save(folder.path() / name);
    return read_bytes(folder.path() / name);
  };
  CHECK(saved("a.html") == to_html(report));
  CHECK(saved("a.md") == to_markdown(report));
  CHECK(saved("a.csv") == to_csv(report));
  CHECK(saved("a.ops.csv") == to_ops_csv(report));
  CHECK(saved("a.trace.json") == to_trace(report));
  CHECK(saved("trace.json") == to_trace(report));
  CHECK(saved("backtrace.json") == to_json(report));
}

TEST_CASE("a ranking orders each model's results by throughput, and says where each is from") {
  Report laptop{.machine = {.cpu = "small"}, .results = {timed_result({20}), timed_result({50})}};
  laptop.results[1].model = "other";
  const Report server{.machine = {.cpu = "large"}, .results = {timed_result({20}, 4)}};
  const Report all = rank({{"a", laptop}, {"a", server}});
  const auto rows = read_csv(to_csv(report_from_json(to_json(all))));
  REQUIRE(rows.size() == 3);
  CHECK(rows[0].at("source") == "a (2)");
  CHECK(rows[0].at("cpu") == "large");
  CHECK(rows[1].at("cpu") == "small");
  const std::string text = to_markdown(all);
  CHECK(contains(text, "| 2 | net | 1 | a | 20.0 |"));
  CHECK(contains(text, "| 50.0 | 0 | 25% |"));
  CHECK(contains(text, "| 1 | other |"));
  CHECK(rank({{"all", all}, {"b", server}}).sources.size() == 3);
}

}  // namespace tenscope::testing
