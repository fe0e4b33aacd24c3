// ONNX models with photos, with configs beside them, and with loops that never end.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "onnx/loops.hpp"
#include "support/program.hpp"
#include "tenscope/image.hpp"
#include "tenscope/ops.hpp"
#include "tenscope/safetensors.hpp"

namespace tenscope::testing {
namespace {

namespace fs = std::filesystem;

// Its three classes are the means of the three channels.
std::string channel_means(bool channels_last, OnnxWriter::Type type) {
  OnnxWriter g;
  const Shape shape = channels_last ? Shape{-1, 8, 6, 3} : Shape{-1, 3, 8, 6};
  const std::string x = g("Cast", {g.input("x", shape, type)}, {{"to", 1}});
  g.add({"ReduceMean",
         {x, channels_last ? g.integers({1, 2}) : g.integers({2, 3})},
         {"means"},
         {{"keepdims", 0}}});
  g.output("means");
  return g.bytes();
}

struct Photos {
  Photos() {
    for (const char* name : {"a.jpg", "b.jpg"})
      dir.write(std::string("photos/") + name, read_bytes(photo));
    dir.write("onnx/model.onnx", channel_means(false, OnnxWriter::kFloat));
  }

  nlohmann::json run(const std::string& flags) const {
    const Outcome outcome = run_program(
        "--model onnx/model.onnx --warmup 0 --iterations 1 --threads 1 --json - --save-output "
        "out " +
            flags,
        dir);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return nlohmann::json::parse(outcome.out)["results"][0];
  }

  void check_means(Preprocessing how) const {
    how.size = {8, 6};
    const Tensor actual = load_tensors(dir.path() / "out", {"means"})[0].select(0, 0);
    CHECK(relative_error(actual.to_vector(), mean(load_images({photo}, how), {2, 3}).to_vector()) <
          1e-5);
  }

  fs::path photo = fixture("images/decode/baseline.jpg");
  TempDir dir;
};

const Preprocessing kBytes{.rescale = 1, .mean = {0, 0, 0}, .std = {1, 1, 1}};

TEST_CASE_FIXTURE(Photos, "photos fill channels-last and uint8 inputs, from a folder or a list") {
  for (const bool channels_last : {false, true}) {
    dir.write("onnx/model.onnx", channel_means(channels_last, OnnxWriter::kFloat));
    CHECK(run("--image photos")["images"] == nlohmann::json{"photos/a.jpg", "photos/b.jpg"});
    check_means({});
    dir.write("onnx/model.onnx", channel_means(channels_last, OnnxWriter::kUint8));
    CHECK(run("--image photos/*.jpg")["predictions"].size() == 2);
    check_means(kBytes);
  }
}

TEST_CASE_FIXTURE(Photos, "an ONNX model's configs give its preprocessing and labels") {
  CHECK(contains(run("--image photos")["warnings"].dump(), "was assumed"));
  dir.write("config.json", R"({"id2label": {"0": "red", "1": "green", "2": "blue"}})");
  dir.write("preprocessor_config.json", R"({"size": 8, "image_mean": [0, 9, 0], "image_std": 2})");
  const nlohmann::json result = run("--image photos");
  CHECK_FALSE(contains(result["warnings"].dump(), "was assumed"));
  CHECK(result["predictions"][0][2]["label"] == "green");
  check_means({.crop_fraction = 1, .squash = true, .mean = {0, 9, 0}, .std = {2, 2, 2}});

  dir.write("preprocessor_config.json",
            R"({"size": {"shortest_edge": 800, "longest_edge": 1333}})");
  CHECK(contains(run("--image photos")["warnings"].dump(), "proportions"));
  check_means({.crop_fraction = 1, .squash = true, .mean = {0, 0, 0}, .std = {1, 1, 1}});

  dir.write("preprocessor_config.json", "{");
  CHECK(contains(run("--image photos")["warnings"].dump(), "preprocessor_config.json"));
  check_means({});
}

TEST_CASE_FIXTURE(Photos, "flags give them too") {
  dir.write("names.txt", "\xEF\xBB\xBFred\r\ngreen\r\nblue\r\n\r\n");
  const nlohmann::json result =
      run("--image photos --labels names.txt --mean 9,0,0 --std 0.5 --rescale 1/127.5 --squash "
          "--crop-fraction 1 --filter bicubic");
  CHECK_FALSE(contains(result["warnings"].dump(), "was assumed"));
  CHECK(result["predictions"][0][2]["label"] == "red");
  check_means(
      {224, 1, true, Preprocessing::Filter::bicubic, 1 / 127.5F, {9, 0, 0}, {0.5, 0.5, 0.5}});

  dir.write("names.txt", "red\ngreen\n");
  const nlohmann::json too_few = run("--image photos --labels names.txt");
  CHECK(contains(too_few["warnings"].dump(), "The 2 labels do not match the 3 classes"));
  CHECK(too_few["predictions"][0][0]["label"].is_null());
  check_refused(run_program("--model onnx/model.onnx --mean 1,2", dir), 2, "one number or three");
  check_refused(run_program("--model onnx/model.onnx --std 0", dir), 2, "std is 0");
}

TEST_CASE_FIXTURE(Photos, "a model that is no classifier is timed on photos") {
  OnnxWriter g;
  g.output(g("Relu", {g.input("x", {-1, 3, 8, 6})}));
  dir.write("onnx/model.onnx", g.bytes());
  const nlohmann::json result = run("--image photos");
  CHECK(result["predictions"].empty());
  CHECK(contains(result["warnings"].dump(), "gives [2, 3, 8, 6], not [batch, classes]"));

  // As many rows as photos, as a detector may find by chance.
  OnnxWriter finder;
  const std::string means = finder(
      "ReduceMean", {finder.input("x", {-1, 3, 8, 6}), finder.integers({2, 3})}, {{"keepdims", 0}});
  const std::string best = finder("ReduceMax", {means, finder.integers({1})}, {{"keepdims", 0}});
  finder.output(
      finder("Compress", {means, finder("Less", {best, finder.number(99)})}, {{"axis", 0}}));
  dir.write("onnx/model.onnx", finder.bytes());
  CHECK(run("--image photos")["predictions"].empty());
}

TEST_CASE("a signal stops a loop that never ends") {
  for (const OnnxWriter& model : {endless_loop(), endless_loop_on_data()}) {
    const TempDir dir;
    dir.write("model.onnx", model.bytes());
    const Outcome outcome = run_shell(
        R"(timeout --foreground --preserve-status --kill-after=100 -s INT 2 "$PROGRAM" --model model.onnx)",
        dir);
    CHECK_MESSAGE(outcome.status == 130, outcome.err);
  }
}

}  // namespace
}  // namespace tenscope::testing
