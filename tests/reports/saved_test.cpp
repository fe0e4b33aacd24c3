#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "report/fields.hpp"
#include "support/checks.hpp"
#include "tenscope/compare.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
namespace {

using Json = nlohmann::json;

/// A real run of tenscope 0.1.0. Users have such files, so it is never written again.
std::string version_1() { return read_bytes(fixture("reports/version_1.json")); }

/// Lists each member of a report as "path type", from the C++ types.
struct Members {
  std::vector<std::string> lines;

  template <class T>
  void add(const std::string& path, const T& value) {
    if constexpr (std::is_same_v<T, std::string>) {
      lines.push_back(path + " string");
    } else if constexpr (std::is_same_v<T, bool>) {
      lines.push_back(path + " boolean");
    } else if constexpr (std::is_integral_v<T>) {
      lines.push_back(path + " integer");
    } else if constexpr (std::is_floating_point_v<T>) {
      lines.insert(lines.end(), {path + " number", path + " null"});
    } else if constexpr (requires { value.has_value(); }) {
      lines.push_back(path + " null");
      add(path, typename T::value_type{});
    } else if constexpr (requires { value.size(); }) {
      add(path + "[]", typename T::value_type{});
    } else if constexpr (!requires { value.use_count(); }) {
      detail::for_each_field(value, [&](std::string_view name, const auto& member) {
        add(path + "." + std::string(name), member);
      });
    }
  }

  /// The same, from a schema.
  void add_schema(const std::string& path, const Json& node, const Json& root) {
    if (node.contains("$ref")) {
      const Json::json_pointer pointer(node["$ref"].get<std::string>().substr(1));
      add_schema(path, root.at(pointer), root);
    } else if (node.contains("anyOf")) {
      for (const Json& option : node["anyOf"]) add_schema(path, option, root);
    } else if (node.contains("items")) {
      add_schema(path + "[]", node["items"], root);
    } else if (node.contains("properties")) {
      for (const auto& item : node["properties"].items()) {
        add_schema(path + "." + item.key(), item.value(), root);
      }
    } else {
      for (const Json& type : node["type"]) lines.push_back(path + " " + type.get<std::string>());
    }
  }

  std::string not_in(const Members& other) const {
    std::string missing;
    for (const std::string& line : lines) {
      if (std::ranges::count(other.lines, line) == 0) missing += line + "\n";
    }
    return missing;
  }
};

}  // namespace

TEST_CASE("docs/report.schema.json has each member of a report, with its type, and no other") {
  const Json schema = Json::parse(read_bytes(fixture("../../docs/report.schema.json")));
  Members written;
  Members documented;
  written.add("", Report{});
  documented.add_schema("", schema, schema);
  CHECK(written.lines.size() > 300);
  CHECK_MESSAGE(written.not_in(documented).empty(), "add:\n", written.not_in(documented));
  CHECK_MESSAGE(documented.not_in(written).empty(), "remove:\n", documented.not_in(written));
}

TEST_CASE("a version 1 report loses nothing when it is read") {
  const Report report = report_from_json(version_1());
  CHECK(report.results.at(0).model == "resnet18");
  CHECK(report.results[0].parameters == 11'689'512);
  CHECK(report.results[0].flops == 3'628'146'688);
  for (const Json& edit : Json::diff(Json::parse(version_1()), Json::parse(to_json(report)))) {
    CHECK_MESSAGE(edit["op"] == "add", edit.dump());
  }
  for (const std::string& view : {to_text(report, {Breakdown::op}), to_html(report),
                                  to_markdown(report, {Breakdown::op}), to_ops_csv(report)}) {
    CHECK(contains(view, "/conv2d"));
  }
  const Comparison comparison = compare({&report, 1}, {&report, 1});
  CHECK(comparison.changes.at(0).percent == 0);
}

TEST_CASE("a real report reads the same with sorted keys, CRLF, a BOM, or in UTF-16") {
  Json sorted = Json::parse(version_1());
  sorted["results"][0]["from_a_later_version"] = {1, 2};
  std::string windows;
  for (const char c : sorted.dump(4, ' ', true)) windows += c == '\n' ? "\r\n" : std::string(1, c);
  std::string utf16 = "\xFF\xFE";
  for (const char c : windows + "\r\n") utf16 += {c, '\0'};
  const std::string expected = to_json(report_from_json(version_1()));
  for (const std::string& text : {windows, "\xEF\xBB\xBF" + windows, utf16}) {
    CHECK((to_json(report_from_json(text)) == expected));
    for (const size_t length : {size_t{41}, text.size() / 3, text.size() - 9}) {
      CHECK(message_of<InvalidInput>([&] { report_from_json(text.substr(0, length)); }) ==
            "the JSON is cut short");
    }
  }
}

TEST_CASE("ops of a version 1 report get the facts that its suggestions rested on") {
  Json saved = Json::parse(version_1());
  saved["results"][0]["kernels"] = "blas";
  saved["results"][0]["ops"][0]["kind"] = "relu";
  const std::vector<OpStats> ops = report_from_json(saved.dump()).results.at(0).ops;
  CHECK(ops.at(0).fusable);
  const auto named = [&](std::string_view layer) {
    const auto op = std::ranges::find(ops, layer, &OpStats::layer);
    REQUIRE(op != ops.end());
    return *op;
  };
  CHECK(named("layer1.0.conv1").tuned_flops == named("layer1.0.conv1").executed_flops / 2);
  CHECK(named("fc").tuned_flops == named("fc").executed_flops);
  CHECK_FALSE(named("maxpool").tuned_flops);
}

}  // namespace tenscope::testing
