// External data, and files that are not what they should be.
#include "imported.hpp"

namespace tenscope::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPointer = "version https://git-lfs.github.com/spec/v1\nsize 1234\n";

// y = x + w, where w is stored as `fields` say.
std::string adding(const std::string& fields, const Shape& shape = {2}) {
  OnnxWriter g;
  g.output(g("Add", {g.input("x", {2}), g.initializer("w", shape, OnnxWriter::kFloat, fields)}));
  return g.bytes();
}

std::string adding_from(const std::string& location, int64_t offset = 0) {
  return adding(OnnxWriter::external_data(location, offset));
}

std::string floats(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::vector<float> weight_of(const fs::path& path) {
  return load_model(path.string()).run(Tensor::zeros({2})).to_vector();
}

TEST_CASE("a tensor's values may be raw, listed or in another file") {
  const std::vector<float> values = {1.5F, -2};
  const TempDir dir;
  CHECK(weight_of(dir.write("raw.onnx", adding(OnnxWriter::raw_data(values)))) == values);

  std::string packed;
  protozero::pbf_writer(packed).add_packed_float(4, values.begin(), values.end());
  CHECK(weight_of(dir.write("packed.onnx", adding(packed))) == values);
  std::string listed;
  for (const float value : values) protozero::pbf_writer(listed).add_float(4, value);
  CHECK(weight_of(dir.write("listed.onnx", adding(listed))) == values);

  const fs::path data = dir.write("data/w.bin", "odd" + floats(values));
  const fs::path model = dir.write("external.onnx", adding_from("data/w.bin", 3));
  CHECK(weight_of(model) == values);
  CHECK(detail::import_onnx(model).files == std::vector{model, data});
}

TEST_CASE("each tensor may have a file of its own") {
  const TempDir dir;
  OnnxWriter g;
  OnnxWriter::Names terms{g.input("x", {2})};
  for (int i = 0; i < 40; ++i) {
    const std::string name = fmt::format("w{}", i);
    dir.write(name, floats({1, static_cast<float>(i)}));
    terms.push_back(g.initializer(name, {2}, OnnxWriter::kFloat, OnnxWriter::external_data(name)));
  }
  g.output(g("Sum", terms));
  CHECK(weight_of(dir.write("model.onnx", g.bytes())) == std::vector<float>{40, 780});
}

TEST_CASE("a download cache's links are followed") {
  const TempDir dir;
  dir.write("blobs/1f", adding_from("model.onnx_data"));
  dir.write("blobs/2e", floats({3, 4}));
  const fs::path snapshot = dir.path() / "snapshots/main";
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/1f", snapshot / "model.onnx");
  fs::create_symlink("../../blobs/2e", snapshot / "model.onnx_data");
  CHECK(weight_of(snapshot / "model.onnx") == std::vector<float>{3, 4});
}

TEST_CASE("external data must be named by a path inside the model's folder") {
  const TempDir dir;
  const fs::path data = dir.write("w.bin", floats({3, 4}));
  const std::string around = "../" + dir.path().filename().string() + "/w.bin";
  for (const std::string& location :
       {data.string(), around, "a/../" + around, std::string(), std::string("w.bin\0x", 7)}) {
    CHECK(contains(refusal_of(dir, adding_from(location)), "not a path inside the model's folder"));
  }
}

TEST_CASE("external data that is missing, short or a pointer is named") {
  const TempDir dir;
  CHECK(refusal_of(dir, adding_from("w.bin")) ==
        R"(model.onnx: tensor "w": its external data file "w.bin" is missing; it belongs in the )"
        "model's folder");
  dir.write("w.bin", floats({3, 4}));
  CHECK(contains(refusal_of(dir, adding_from("w.bin", 4)), R"("w.bin" is cut short)"));
  CHECK(contains(refusal_of(dir, adding_from("w.bin", -4)), R"(offset or length "-4")"));
  CHECK(contains(refusal_of(dir, adding_from(".")), "is a folder"));
  dir.write("w.bin", kPointer);
  CHECK(contains(refusal_of(dir, adding_from("w.bin", 4096)), R"("w.bin" is a Git LFS pointer)"));
  CHECK(contains(refusal_of(dir, adding_from("w.bin")), R"("w.bin" is a Git LFS pointer)"));
}

TEST_CASE("a file that is no model says what it is") {
  const TempDir dir;
  CHECK(
      contains(refusal_of(dir, kPointer), "model.onnx: is a Git LFS pointer (run \"git lfs pull"));
  CHECK(contains(refusal_of(dir, ""), "model.onnx: is empty"));
  CHECK(contains(refusal_of(dir, "<!DOCTYPE html><html>"), "is a web page"));
  CHECK(contains(refusal_of(dir, "some text"), "is corrupt, cut short or not an ONNX model"));
}

TEST_CASE("a file that is cut at any byte is refused") {
  const TempDir dir;
  const std::string whole = adding(OnnxWriter::raw_data(std::vector<float>{1, 2}));
  for (size_t size = 1; size < whole.size(); ++size) {
    CHECK(contains(refusal_of(dir, whole.substr(0, size)), "cut short"));
  }
}

TEST_CASE("sizes that do not fit the data are refused before anything is allocated") {
  const TempDir dir;
  const std::string data = OnnxWriter::raw_data(std::vector<float>{1, 2});
  CHECK(refusal_of(dir, adding(data, {1 << 20, 1 << 20})) ==
        R"(model.onnx: tensor "w": is corrupt: f32 [1048576, 1048576] takes 4398046511104 bytes, )"
        "but it has 8");
  CHECK(contains(refusal_of(dir, adding(data, {INT64_MAX, 2})), R"(tensor "w")"));
  CHECK(contains(refusal_of(dir, adding(data, {-2})), "negative size"));
  CHECK(contains(refusal_of(dir, adding("")), "takes 8 bytes, but it has 0"));
}

TEST_CASE("weights are read by the first run, which reports a file that has shrunk") {
  const TempDir dir;
  const fs::path path =
      dir.write("model.onnx", adding(OnnxWriter::raw_data(std::vector<float>{1, 2})));
  const Model model = load_model(path.string());
  fs::resize_file(path, 4);
  CHECK(contains(refusal(dir, [&] { model.run(Tensor::zeros({2})); }), "model.onnx: is truncated"));
}

}  // namespace
}  // namespace tenscope::testing
