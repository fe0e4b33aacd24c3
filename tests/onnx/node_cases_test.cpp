// The standard's own cases: one node each, with its inputs and expected outputs.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <fstream>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "onnx/operators.hpp"
#include "support/checks.hpp"
#include "tenscope/error.hpp"
#include "tenscope/model.hpp"

namespace tenscope::testing {
namespace {

namespace fs = std::filesystem;
using Files = std::vector<fs::path>;

// Another folder holds, for instance, the cases of a newer release.
const char* chosen_folder() { return std::getenv("TENSCOPE_ONNX_NODE_CASES"); }

fs::path cases_folder() {
  return chosen_folder() != nullptr ? chosen_folder() : "/usr/share/libonnx-testdata/data/node";
}

std::string manual() { return read_bytes(fixture("../../docs/onnx.md")); }

Files numbered(const fs::path& test, std::string_view role) {
  Files files;
  const auto next = [&] {
    return test / fmt::format("test_data_set_0/{}_{}.pb", role, files.size());
  };
  while (fs::exists(next())) files.push_back(next());
  return files;
}

detail::onnx::StoredTensor read_tensor(const fs::path& path) {
  const auto file = std::make_shared<const detail::InputFile>(path);
  detail::onnx::FileWindow window(*file);
  return detail::onnx::TensorReader(file).read({window, {0, file->size()}});
}

// A second graph at the end of a file is merged with the first.
std::string with_initializers(std::string model, std::span<const fs::path> tensors) {
  std::string graph;
  for (const fs::path& path : tensors)
    protozero::pbf_writer(graph).add_message(5, read_bytes(path));
  protozero::pbf_writer(model).add_message(7, graph);
  return model;
}

// With the tolerances of the standard's runner, but for results near zero.
bool agrees(const Tensor& actual, const Tensor& expected) {
  if (detail::type_of(actual) != detail::type_of(expected)) return false;
  if (expected.dtype() != DType::f32) {
    return std::ranges::equal(actual.to(DType::i64).data<const int64_t>(),
                              expected.to(DType::i64).data<const int64_t>());
  }
  return std::ranges::equal(actual.to_vector(), expected.to_vector(), [](float a, float b) {
    return a == b || (std::isnan(a) && std::isnan(b)) ||
           (std::isfinite(b) && std::abs(a - b) <= 1e-6 + 1e-3 * std::abs(b));
  });
}

// Inputs from `first_constant` on become initializers.
void check_case(const fs::path& test, size_t first_constant, const ModelOptions& options) {
  const Files inputs = numbered(test, "input");
  const TempDir dir;
  const fs::path path =
      dir.write("model.onnx", with_initializers(read_bytes(test / "model.onnx"),
                                                std::span(inputs).subspan(first_constant)));
  const Model model = load_model(path.string(), options);
  NamedTensors given;
  for (const std::string& name : model.input_names()) {
    given.emplace(name, read_tensor(inputs.at(given.size())).value.to(Device{}));
  }
  const NamedTensors results = model.run_named(given);
  const Files outputs = numbered(test, "output");
  REQUIRE(results.size() == outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    INFO("output ", i, " with ", options.kernels, ", constants from input ", first_constant);
    CHECK(agrees(results.at(model.output_names()[i]), read_tensor(outputs[i]).value.to(Device{})));
  }
}

// The reason for which the case is refused, or nothing.
std::string outcome_of(const fs::path& test) {
  const size_t inputs = numbered(test, "input").size();
  const std::string message = message_of<Error>([&] {
    check_case(test, inputs, {.threads = 1});
    check_case(test, inputs, {.kernels = "blas", .threads = 1, .eager = true});
    // Weights take other ways through the importer, and so do results that fold.
    check_case(test, std::min<size_t>(inputs, 1), {.threads = 1});
    check_case(test, 0, {.threads = 1});
  });
  return message == "no exception" ? "" : message;
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return contains(text, part); });
}

// The row of the manual's table that counts the case, which is run unless it is left out.
std::string_view row_for(const fs::path& test) {
  const std::string name = test.filename();
  if (has_any(name, {"test_adagrad", "test_adam", "momentum", "training", "test_nllloss",
                     "test_sce_", "tfidfvectorizer", "strnormalizer", "bernoulli"})) {
    return "Left out: training, losses, text and random numbers";
  }
  if (contains(manual(), fmt::format("`{}`", name))) return "Left out: listed above";
  const std::string refusal = outcome_of(test);
  if (refusal.empty()) return "Passed";
  if (has_any(refusal, {"unsupported types"})) return "Left out: another type";
  if (chosen_folder() != nullptr) fmt::print("{}: {}\n", name, refusal);
  CHECK_MESSAGE(has_any(refusal, {"unsupported", "not supported"}), refusal);
  return "Refused";
}

TEST_CASE("no node case of the standard is wrong, and those that passed still do" *
          doctest::skip(!fs::exists(cases_folder()))) {
  const std::string passed_before = '\n' + read_bytes(fixture("onnx_node_cases.txt"));
  std::map<std::string_view, int> counts;
  std::set<std::string> passed;
  int total = 0;
  for (const fs::directory_entry& test : fs::directory_iterator(cases_folder())) {
    const std::string name = test.path().filename();
    INFO(name);
    const std::string_view row = row_for(test.path());
    if (row == "Passed") passed.insert(name);
    if (contains(passed_before, '\n' + name + '\n')) CHECK(row == "Passed");
    ++counts[row];
    ++total;
  }
  CHECK(counts["Passed"] >= 9 * counts["Refused"]);
  if (const char* list = std::getenv("TENSCOPE_ONNX_PASSED_LIST")) {
    std::ofstream(list) << fmt::format("{}\n", fmt::join(passed, "\n"));
  }
  // Other releases of Debian have other cases.
  const bool documented = chosen_folder() == nullptr && total == 932;
  if (documented) CHECK(std::ranges::count(passed_before, '\n') - 1 == counts["Passed"]);
  for (const auto& [row, count] : counts) {
    const std::string line = fmt::format("| {} | {} |", row, count);
    if (documented) CHECK_MESSAGE(contains(manual(), line), line);
    if (!documented) MESSAGE(line);
  }
}

TEST_CASE("the manual lists exactly the ops that are supported") {
  std::string list;
  for (const detail::onnx::Operator& op : detail::onnx::all_operators()) {
    list += fmt::format("{}{}", list.empty() ? "  " : ", ", op.name);
  }
  std::string text = manual();
  std::ranges::replace(text, '\n', ' ');
  CHECK_MESSAGE(contains(text, list + ".  "), list);
  CHECK(contains(text, fmt::format("opsets 7 to {}", detail::onnx::kNewestOpset)));
}

}  // namespace
}  // namespace tenscope::testing
