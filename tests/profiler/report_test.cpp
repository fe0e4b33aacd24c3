#include <nlohmann/json.hpp>
#include <sstream>

#include "profiler/planted.hpp"
#include "report/fields.hpp"
#include "report/unicode.hpp"
#include "tenscope/analysis.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
using namespace detail;
namespace {

/// Gives every field of a report a value of its own.
struct Filler {
  int64_t next = 0;

  void operator()(std::string& text) { text = "text " + std::to_string(++next); }
  void operator()(bool& flag) { flag = !flag; }
  void operator()(int& number) { number = static_cast<int>(++next); }
  void operator()(int64_t& number) { number = (int64_t{1} << 53) + 2 * ++next + 1; }
  void operator()(double& number) { number = static_cast<double>(++next) / 7; }
  void operator()(std::shared_ptr<const Trace>&) {}
  template <class T>
  void operator()(std::optional<T>& value) {
    (*this)(value.emplace());
  }
  template <class T>
  void operator()(std::vector<T>& values) {
    (*this)(values.emplace_back());
  }
  template <class Part>
  void operator()(Part& part) {
    for_each_field(part, [this](std::string_view, auto& member) { (*this)(member); });
  }
};

Report filled_report() {
  Report report;
  Filler{}(report);
  report.schema_version = 1;
  return report;
}

Report sweep_report() {
  std::vector<std::string> layers;
  for (int block = 0; block < 24; ++block) {
    for (const char* part : {".self_attention.in_projection", ".mlp.0"}) {
      layers.push_back("encoder.layers.encoder_layer_" + std::to_string(block) + part);
    }
  }
  std::vector<PlantedOp> ops;
  ops.reserve(layers.size());
  for (const std::string& layer : layers) {
    ops.push_back({{"linear",
                    layer,
                    "packed_gemm",
                    {},
                    {},
                    {},
                    80'000'000,
                    80'000'000,
                    1000,
                    std::source_location::current()},
                   (contains(layer, "mlp") ? 3 : 1) * kMs});
  }
  Report report = new_report();
  report.results = {traced_result(ops), timed_result({50, 50, 50}, 4)};
  report.results[0].predictions = {{{281, "tabby cat", 0.625}}};
  report.failures = {{"net", "cpu", 512, "does not fit"}};
  report.skipped = {{"net", "cpu", {}, "no fp16 here"}};
  analyze(report);
  report.recommendation = recommend(report, {.latency_ms = 55});
  return report;
}

std::string refusal(std::string_view text) {
  return message_of<InvalidInput>([&] { report_from_json(text); });
}

int widest_line(const std::string& text) {
  int widest = 0;
  int width = 0;
  for (const char32_t code : decode_utf8(text)) {
    width = code == U'\n' ? 0 : width + display_width(code);
    widest = std::max(widest, width);
  }
  return widest;
}

}  // namespace

TEST_CASE("JSON holds every field of a report exactly") {
  const Report report = filled_report();
  const std::string text = to_json(report);
  CHECK_FALSE(contains(text, "null"));
  const Report again = report_from_json(text);
  CHECK(to_json(again) == text);
  CHECK(again.results.at(0).flops == report.results[0].flops);
  CHECK(again.results.at(0).latency_ms->p99 == report.results[0].latency_ms->p99);
}

TEST_CASE("each member is saved under its own name") {
  const Report report = filled_report();
  const Result& result = report.results[0];
  const auto json = nlohmann::json::parse(to_json(report));
  const auto& saved = json.at("results").at(0);
  CHECK(json.at("machine").at("blas") == report.machine.blas);
  CHECK(json.at("skipped").at(0).at("error") == report.skipped[0].error);
  CHECK(saved.at("latency_ms").at("p95") == result.latency_ms->p95);
  CHECK(saved.at("memory_bytes").at("scratch") == result.memory_bytes->scratch);
  CHECK(saved.at("traced").at("unattributed_ms") == result.traced->unattributed_ms);
  CHECK(saved.at("ops").at(0).at("live_bytes") == *result.ops[0].live_bytes);
  CHECK(saved.at("predictions").at(0).at(0).at("label") == *result.predictions[0][0].label);
  CHECK(saved.at("warnings").at(0) == result.warnings[0]);
}

TEST_CASE("what is absent or not finite is null, and odd names stay text") {
  Report report{.label = "a\"b\\\n\x1b[31m\xff\xc3 é", .results = {timed_result({1})}};
  report.results[0].load_ms = INFINITY;
  report.results[0].samples_ms = {NAN};
  const auto json = nlohmann::json::parse(to_json(report));
  CHECK(json.at("label") == "a\"b\\\n\x1b[31m\uFFFD\uFFFD é");
  CHECK(json.at("recommendation").is_null());
  for (const char* field : {"load_ms", "transfer_ms", "ceilings"}) {
    CHECK(json.at("results").at(0).at(field).is_null());
  }
  CHECK(json.at("results").at(0).at("samples_ms").at(0).is_null());
  CHECK(contains(to_text(report), "a\"b\\  [31m\uFFFD\uFFFD é"));
}

TEST_CASE("a report reads the same however it was saved") {
  const std::u16string wide =
      u"\uFEFF{\"results\": [{\"new\": [], \"batch_size\": 4.0}],\r\n"
      u"\"label\": \"é😀\", \"schema_version\": 1}\r\n";
  std::string little;
  std::string big;
  for (const char16_t unit : wide) {
    little += {static_cast<char>(unit), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit)};
  }
  for (const std::string& text : {little, big, "\xEF\xBB\xBF" + text_as_utf8(big)}) {
    const Report report = report_from_json(text);
    CHECK(report.label == "é😀");
    CHECK(report.results.at(0).batch_size == 4);
  }
}

TEST_CASE("text that is no report is refused with the cause") {
  CHECK(contains(refusal(""), "empty"));
  CHECK(contains(refusal(to_json(Report{}).substr(0, 60)), "cut short"));
  CHECK(contains(refusal("<html>"), "not valid JSON"));
  CHECK(contains(refusal("[1]"), "not a tenscope report"));
  CHECK(contains(refusal(R"({"schema_version": 1})"), "not a tenscope report"));
  CHECK(contains(refusal(std::string(100'000, '[')), "nested"));
  CHECK(contains(refusal(R"({"schema_version": 2, "results": 7})"), "schema version 2"));
  CHECK(refusal(R"({"schema_version": 1, "results": [{"ops": [{"calls": "3"}]}]})") ==
        "\"results[0].ops[0].calls\" should be an integer, but is string");
  CHECK(contains(refusal(R"({"schema_version": 1, "results": [{"threads": 4e12}]})"), "threads"));
}

TEST_CASE("save picks the format by the extension, and load names the file") {
  const TempDir folder;
  const Report report = sweep_report();
  report.save(folder.path() / "a.JSON");
  report.save(folder.path() / "a.txt");
  std::ostringstream printed;
  printed << Report::load(folder.path() / "a.JSON");
  CHECK(printed.str() == read_bytes(folder.path() / "a.txt"));
  CHECK(contains(message_of<InvalidInput>([&] { report.save(folder.path() / "a.doc"); }), ".json"));
  const auto load = [&](const char* name) {
    return message_of<InvalidInput>([&] { Report::load(folder.path() / name); });
  };
  CHECK(contains(load("a.txt"), "a.txt: not valid JSON"));
  CHECK(contains(load("absent"), "No such file"));
  CHECK(contains(load("."), "Is a directory"));
}

TEST_CASE("the text names its units, and holds each part of a sweep") {
  const Report report = sweep_report();
  const std::string text = to_text(report, {Breakdown::kind});
  for (const char* part :
       {"p50 ms", "images/s", "GFLOP/s", "62.50%    281  tabby cat", "Use batch 4",
        "within 55 ms at p99", "(unproven)", "net, batch 4: Too few samples",
        "Failed\n  - net, cpu, batch 512: does not fit", "Skipped\n  - net, cpu: no fp16 here"}) {
    CHECK_MESSAGE(contains(text, part), part, " is not in\n", text);
  }
  CHECK(contains(to_text(report, {Breakdown::op}), "and 38 smaller ops"));
  CHECK_FALSE(contains(to_text(report, {Breakdown::op, 0}), "smaller op"));
  const std::string layers = to_text(report, {Breakdown::layer});
  CHECK(contains(layers, "encoder_layer_*"));
  CHECK(contains(layers, "75.0%"));
  CHECK(contains(to_text(report, {Breakdown::line}), "report_test.cpp:"));
}

TEST_CASE("the text keeps to 100 columns, whatever the names and settings") {
  Report report = sweep_report();
  std::string wide;
  for (int i = 0; i < 150; ++i) wide += "模型";
  report.results[0].model = report.results[0].ops[0].name = report.label = wide;
  report.results[0].lines.at(0).source = report.results[0].kinds[0].name = std::string(300, 'x');
  report.results.push_back(timed_result({12345.6}, 128));
  Result& other = report.results.back();
  other.device = "cuda:0";
  other.threads = other.concurrency = 16;
  other.precision = "bf16";
  other.kernels = "blas";
  other.mode = "eager";
  for (const auto by : {Breakdown::op, Breakdown::kind, Breakdown::layer, Breakdown::line}) {
    CHECK(widest_line(to_text(report, {by})) <= 100);
  }
}

}  // namespace tenscope::testing
