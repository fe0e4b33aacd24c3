#include <cmath>
#include <vector>

#include "models/files.hpp"

namespace tenscope::testing {
namespace {

using namespace std::string_literals;

std::string refusal_of_bytes(std::string_view bytes) {
  const TempDir dir;
  return refusal(dir, [&] { const detail::SafetensorsFile file(dir.write("w", bytes)); });
}

std::string one_tensor(std::string_view dtype, std::string_view shape, std::string_view data) {
  return safetensors_bytes(
      fmt::format(R"({{"t":{{"dtype":"{}","shape":{},"data_offsets":[0,{}]}}}})", dtype, shape,
                  data.size()),
      data);
}

TEST_CASE("F32, F16 and BF16 are read as floats") {
  const TempDir dir;
  const auto values = [&](std::string_view dtype, const std::string& data) {
    return load_tensor(dir.write("w", one_tensor(dtype, "[3]", data)), "t").to_vector();
  };
  CHECK(values("F32", "\0\0\x80\x3f\0\0\x20\xc0\0\0\0\0"s) == std::vector{1.0F, -2.5F, 0.0F});
  CHECK(values("F16", "\0\x3c\xff\x7b\x01\0"s) == std::vector{1.0F, 65504.0F, 0x1p-24F});
  CHECK(values("BF16", "\x80\x3f\x20\xc0\x80\x7f"s) == std::vector{1.0F, -2.5F, INFINITY});
}

TEST_CASE("16-bit tensors are read whole when they take several pieces") {
  std::string data;
  std::vector<float> expected;
  for (int i = 0; i < 140'001; ++i) {
    data += {static_cast<char>(i % 127), '\x43'};  // 128 and up, in steps of one
    expected.push_back(static_cast<float>(128 + i % 127));
  }
  const TempDir dir;
  const auto path = dir.write("w", one_tensor("BF16", "[140001]", data));
  CHECK(load_tensor(path, "t").to_vector() == expected);
}

TEST_CASE("a header whose length starts like another format is read") {
  const TempDir dir;
  for (const size_t length : {0x280, 0x4b50, 0xaff}) {
    std::string header = R"({"t":{"dtype":"F32","shape":[],"data_offsets":[0,4]}})";
    header.resize(length, ' ');
    const auto path = dir.write("w", safetensors_bytes(header, "\0\0\x80\x3f"s));
    CHECK(load_tensor(path, "t").to_vector() == std::vector{1.0F});
  }
}

TEST_CASE("written files have the format's layout") {
  CHECK(serialize_safetensors({{"output", Tensor::from({1, 2}, {1, -2.5F})}}) ==
        safetensors_bytes(R"({"output":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]}}   )",
                          "\0\0\x80\x3f\0\0\x20\xc0"s));
}

TEST_CASE("views and odd names survive a round trip") {
  const TempDir dir;
  const Tensor matrix = Tensor::from({2, 3}, {1, 2, 3, 4, 5, 6});
  const std::string name = "a \"b\"\n\\ é";
  const auto path =
      dir.write("w", serialize_safetensors({{"z", matrix}, {name, matrix.transpose(0, 1)}}));
  CHECK(load_tensor(path, name).shape() == Shape{3, 2});
  CHECK(load_tensor(path, name).to_vector() == std::vector<float>{1, 4, 2, 5, 3, 6});
  CHECK(load_tensor(path, "z").to_vector() == matrix.to_vector());
  CHECK_THROWS_AS(serialize_safetensors({{"z", matrix}, {"z", matrix}}), InvalidInput);
  CHECK_THROWS_AS(serialize_safetensors({{"z", Tensor()}}), InvalidInput);
}

TEST_CASE("whole numbers keep their types and every bit") {
  const TempDir dir;
  const auto path = dir.write("w", one_tensor("I64", "[1]", std::string("\1\0\0\0\0\0\0\x40", 8)));
  const Tensor ids = load_tensor(path, "t");
  CHECK(ids.data<int64_t>()[0] == (int64_t{1} << 62) + 1);
  dir.write("w", serialize_safetensors({{"ids", ids}, {"mask", ids.to(DType::boolean)}}));
  CHECK(load_tensor(path, "ids").data<int64_t>()[0] == (int64_t{1} << 62) + 1);
  CHECK(load_tensor(path, "mask").data<bool>()[0]);
}

TEST_CASE("a tensor that is missing or of another type is refused") {
  const TempDir dir;
  const auto path = write_zeros(dir, {{"pixel_values", {1}}, {"mask", {1}}}, "w");
  CHECK(refusal(dir, [&] { load_tensor(path, "input"); }) ==
        R"(w: has no tensor named "input"; it has "mask" and "pixel_values")");
  dir.write("w", one_tensor("F64", "[1]", "12345678"));
  CHECK(refusal(dir, [&] { load_tensor(path, "t"); }) ==
        R"(w: "t" has the type "F64", but must be F32, F16 or BF16)");
}

TEST_CASE("a file cut at any byte is called truncated") {
  const std::string whole =
      serialize_safetensors({{"first", Tensor::zeros({2})}, {"second", Tensor::zeros({2, 3})}});
  for (size_t size = 1; size < whole.size(); ++size) {
    CAPTURE(size);
    CHECK(refusal_of_bytes(whole.substr(0, size)).starts_with("w: is truncated"));
  }
  CHECK(refusal_of_bytes(whole.substr(0, whole.size() - 1)) ==
        fmt::format(R"(w: is truncated: it has {} of {} bytes, so "second" [2, 3] is cut off)",
                    whole.size() - 1, whole.size()));
  CHECK(contains(refusal_of_bytes(whole.substr(0, whole.size() - 25)), R"("first" [2])"));
}

TEST_CASE("a file cut after it was opened is an error") {
  const TempDir dir;
  const detail::SafetensorsFile file(write_zeros(dir, {{"t", {100}}}));
  std::filesystem::resize_file(file.file().path(), 200);
  std::vector<float> values(100);
  CHECK(contains(refusal(dir, [&] { file.read(file.tensors().at("t"), values); }), "truncated"));
}

TEST_CASE("a file of another kind is named") {
  const std::pair<std::string, std::string> cases[] = {
      {"", "it is empty"},
      {"PK\x03\x04\0\0\x08\x08 model/data.pkl"s, "(.pth). Convert it in Python: safetensors"},
      {"\x80\x02\x8a\x0al\xfc\x9c\x46\xf9 j\xa8P\x19.", "(.pth). Convert it in Python"},
      {"\r\n<!DOCTYPE html><html>", "a web page"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 46807446\n", "git lfs pull"},
      {R"({"model_type": "resnet"})", "JSON"},
      {"Entry not found", "is not a safetensors file"},
      {std::string(100, '\0'), "is not a safetensors file"},
      {"\0\0\0\0\0\0\0\x80{}"s, "is not a safetensors file"},
  };
  for (const auto& [bytes, expected] : cases) {
    const std::string message = refusal_of_bytes(bytes);
    CHECK_MESSAGE(contains(message, expected), message);
  }
}

TEST_CASE("every field of a header is checked") {
  const auto entry = [](std::string_view dtype, std::string_view shape, std::string_view offsets) {
    return fmt::format(R"("t":{{"dtype":{},"shape":{},"data_offsets":{}}})", dtype, shape, offsets);
  };
  const std::string f32 = R"("F32")";
  const std::string good = entry(f32, "[2]", "[0,8]");
  const std::pair<std::string, std::string> cases[] = {
      {R"("t":)", "w: the header is not valid JSON (line 1, column 6)"},
      {R"("t":1e999)", "a number that is too large"},
      {R"("t":3)", R"("t" is 3, but must be an object)"},
      {R"("t":{})", R"("t.data_offsets" is missing)"},
      {entry("4", "[2]", "[0,8]"), R"("t.dtype" is 4, but must be text)"},
      {entry(R"("F33")", "[2]", "[0,8]"), "no safetensors type"},
      {entry(R"("")", "[2]", "[0,8]"), "no safetensors type"},
      {entry(f32, "2", "[0,8]"), R"("t.shape" is 2, but must be a list)"},
      {entry(f32, "[-2]", "[0,8]"), R"("t.shape[0]" is -2)"},
      {entry(f32, "[2.5]", "[0,8]"), R"("t.shape[0]" is 2.5)"},
      {entry(f32, "[4294967296,4294967296]", "[0,0]"), R"("t.shape[1]")"},
      {entry(f32, "[18446744073709551615]", "[0,8]"), R"("t.shape[0]")"},
      {entry(f32, "[1,1,1,1,1,1,1,1,2]", "[0,8]"), "at most 8 axes"},
      {entry(f32, "[3]", "[0,8]"), "takes 12 bytes, but the header gives it 8"},
      {entry(f32, "[2]", "[0]"), "must be a start and an end"},
      {entry(f32, "[2]", "[8,0]"), R"("t.data_offsets[1]" is 0)"},
      {entry(f32, "[1]", "[4,8]"), R"(is damaged: "t" starts at)"},
      {entry(f32, "[1]", "[0,4]"), "4 bytes follow its last tensor"},
      {good + "," + replaced(good, R"("t")", R"("u")"), "is damaged"},
      {good + R"(,"__metadata__":{"a":[]})", "must be text"},
      {good + R"(,"__metadata__":{"format":"pt"})", "no exception"},
      {entry(R"("F8_E4M3")", "[8]", "[0,8]"), "no exception"},
  };
  for (const auto& [members, expected] : cases) {
    const std::string message =
        refusal_of_bytes(safetensors_bytes("{" + members + "}", "12345678"));
    CHECK_MESSAGE(contains(message, expected), message);
  }
}

}  // namespace
}  // namespace tenscope::testing
