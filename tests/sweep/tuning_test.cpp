// `tune`, and the file that keeps its choices.
#include <doctest/doctest.h>

#include "constants.hpp"
#include "support/checks.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/tuning_file.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {
namespace {

using detail::read_tunings;
using detail::Tunings;

const Shape kTunedInput = {2, 16, 9, 11};

Model one_convolution(const ModelOptions& options) {
  const Tensor weight = constant_of(Tensor::random({80, 16, 3, 3}, 1));
  return {"net", [=](const Tensor& x) { return relu(conv2d(x, weight, {}, {.padding = 1})); },
          options};
}

Model tuned_by(const std::filesystem::path& file) {
  return one_convolution({.threads = 1, .tune = true, .tuning_file = file});
}

Result tuned_result(const std::filesystem::path& file) {
  const SweepOptions options{.warmup = 0, .iterations = 1, .input = Tensor::zeros(kTunedInput)};
  return profile(tuned_by(file), options).results.at(0);
}

void plant_choice(const std::filesystem::path& file, const std::string& kernel) {
  Tunings tunings = read_tunings(file).value();
  REQUIRE(tunings.begin()->second.size() == 1);
  tunings.begin()->second.begin()->second = kernel;
  write_file(file, detail::tunings_as_json(tunings));
}

TEST_CASE("a step is tuned once, and later runs take the kernel that the file names") {
  const TempDir dir;
  const std::filesystem::path file = dir.path() / "new folder" / "t.json";
  const Result first = tuned_result(file);
  CHECK(first.tuning_ms > 0);
  CHECK(first.tuning_file == "t.json");

  const Tensor x = Tensor::random(kTunedInput, 2);
  const std::vector<float> expected = one_convolution({.kernels = "blas"}).run(x).to_vector();
  for (const std::string kernel :
       {"indirect_gemm", "winograd_f2", "winograd_f4", "winograd_f4x2", "winograd_f4_compact"}) {
    for (const char* blocks : {"", ", small blocks", ", large blocks"}) {
      plant_choice(file, kernel + blocks);
      const Model model = tuned_by(file);
      const Profiler profiler;
      const Profiler::Binding binding(profiler);
      CHECK(relative_error(model.run(x).to_vector(), expected) < 1e-5);
      CHECK(std::ranges::count(profiler.report().results.at(0).ops, kernel, &OpStats::kernel) == 1);
      CHECK(model.warnings().empty());
    }
  }
  plant_choice(file, "by hand");
  const Result later = tuned_result(file);
  CHECK_FALSE(later.tuning_ms);
  CHECK(contains(later.warnings.at(0), R"(names the kernel "by hand")"));
}

TEST_CASE("prepare tunes its largest shape alone, and another shape is tuned when it comes") {
  const TempDir dir;
  const std::filesystem::path file = dir.path() / "t.json";
  const Model model = tuned_by(file);
  model.prepare({5, 16, 9, 11});
  CHECK(read_tunings(file).value().begin()->second.size() == 1);
  model.run(Tensor::zeros({1, 16, 4, 4}));
  CHECK(read_tunings(file).value().begin()->second.size() == 2);
}

TEST_CASE(
    "steps of one shape with other candidates are tuned apart, and int8's float steps never") {
  const TempDir dir;
  const std::filesystem::path file = dir.path() / "t.json";
  const Tensor weight = detail::filled_constant({16, 16, 3, 3}, 1);
  const auto twice = [=](const Tensor& x) {
    return conv2d(conv2d(x, weight * mean(x), {}, {.padding = 1}), weight, {}, {.padding = 1});
  };
  const Model model("net", twice, {.tune = true, .tuning_file = file});
  model.run(Tensor::zeros(kTunedInput));
  CHECK(read_tunings(file).value().begin()->second.size() == 2);
  CHECK(model.warnings().empty());

  const auto with_narrow_head = [](const Tensor& x) {
    return linear(linear(x, detail::filled_constant({64, 64}, 1)),
                  detail::filled_constant({2, 64}, 1));
  };
  Model("net", with_narrow_head, {.precision = "int8", .tune = true, .tuning_file = file})
      .run(Tensor::zeros({4, 64}));
  CHECK(read_tunings(file).value().begin()->second.size() == 3);
}

TEST_CASE("choices from another machine or release are ignored with a warning, and kept") {
  const TempDir dir;
  const auto file = dir.write("t.json", read_bytes(fixture("tuning/version1.json")));
  const Tunings foreign = read_tunings(file).value();
  CHECK(foreign.begin()->second.begin()->second == "packed_gemm, small blocks");
  CHECK(contains(tuned_result(file).warnings.at(0), R"(are for "Another CPU)"));
  Tunings both = read_tunings(file).value();
  CHECK(both.extract(foreign.begin()->first).mapped() == foreign.begin()->second);
  REQUIRE(both.size() == 1);

  write_file(file, detail::tunings_as_json(
                       {{{both.begin()->first.first, "0.0.1"}, both.begin()->second}}));
  const Result result = tuned_result(file);
  CHECK(contains(result.warnings.at(0), R"(with tenscope "0.0.1")"));
  CHECK(result.tuning_ms > 0);

  const std::string later = R"({"format": "tenscope tuning", "version": 2})";
  dir.write("t.json", later);
  CHECK(contains(tuned_result(file).warnings.at(0), "a later release's format"));
  CHECK(read_bytes(file) == later);
}

TEST_CASE("a damaged tuning file is an error that names it, and stays as it is") {
  const TempDir dir;
  const std::string whole = read_bytes(fixture("tuning/version1.json"));
  for (const std::string& text :
       {whole.substr(0, 100), std::string(R"({"format": "tenscope scales"})"),
        std::string(
            R"({"format": "tenscope tuning", "version": 1, "tunings": [{"machine": 3}]})")}) {
    const auto file = dir.write("t.json", text);
    const std::string error = message_of<InvalidInput>([&] { tuned_by(file); });
    CHECK(contains(error, "t.json"));
    CHECK(contains(error, "delete it"));
    CHECK(read_bytes(file) == text);
  }
}

TEST_CASE("choices that cannot be saved still serve, and options that cannot tune are refused") {
  const TempDir dir;
  CHECK(contains(tuned_result(dir.write("file", "") / "t.json").warnings.at(0), "was not kept"));
  CHECK_THROWS_AS(one_convolution({.eager = true, .tune = true}), InvalidInput);
  CHECK_THROWS_AS(one_convolution({.tuning_file = "t.json"}), InvalidInput);
}

}  // namespace
}  // namespace tenscope::testing
