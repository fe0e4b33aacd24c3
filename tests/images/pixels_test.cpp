// Pictures from memory, against the same pictures from files.
#include <doctest/doctest.h>

#include "pictures.hpp"
#include "tenscope/context.hpp"
#include "tenscope/error.hpp"
#include "tenscope/profiler.hpp"

namespace tenscope::testing {
namespace {

using enum Pixels::Format;

/// `channels` are those of the RGB picture, with -1 for alpha. Rows are padded, but for the last.
std::vector<uint8_t> laid_out(const detail::RgbImage& image, const std::vector<int>& channels,
                              int64_t row_bytes) {
  std::vector<uint8_t> bytes;
  for (int64_t y = 0; y < image.height; ++y) {
    bytes.resize(y * row_bytes, 0xAB);
    for (int64_t x = 0; x < image.width; ++x) {
      for (const int channel : channels)
        bytes.push_back(channel < 0 ? x + y : image.pixel(y, x)[channel]);
    }
  }
  bytes.shrink_to_fit();
  return bytes;
}

template <class Picture>
std::vector<float> prepared(const Picture& picture, const Preprocessing& settings) {
  const Tensor input = Tensor::full({1, 3, settings.size.height, settings.size.width}, NAN);
  Preprocessor{settings}(picture, input);
  return input.to_vector();
}

}  // namespace

TEST_CASE("pixels in each format, and encoded bytes, give the tensor that the file gives") {
  const std::vector<std::tuple<std::string, Pixels::Format, std::vector<int>>> cases = {
      {"baseline.jpg", rgb, {0, 1, 2}},    {"rgb_8.png", bgr, {2, 1, 0}},
      {"rgba_8.png", rgba, {0, 1, 2, -1}}, {"orientation_6.jpg", bgra, {2, 1, 0, -1}},
      {"grey_8.png", grey, {0}},           {"grey_alpha_8.png", grey_alpha, {0, -1}}};
  for (const auto& [name, format, channels] : cases) {
    const std::filesystem::path file = fixture("images/decode/" + name);
    const detail::RgbImage image = read_ppm(file.string() + ".ppm");
    const int64_t row_bytes = image.width * std::ssize(channels) + 5;
    const std::vector<uint8_t> bytes = laid_out(image, channels, row_bytes);
    const std::string text = read_bytes(file);
    const std::vector<uint8_t> encoded(text.begin(), text.end());
    // The second takes the vertical pass first.
    for (const Preprocessing& settings :
         {Preprocessing{.size = 7, .filter = Preprocessing::Filter::bicubic},
          Preprocessing{.size = {2, 45}, .squash = true}}) {
      INFO(file, " ", settings.size.height);
      const std::vector<float> expected = load_images({file}, settings).to_vector();
      CHECK(prepared(Pixels{bytes, image.height, image.width, format, row_bytes}, settings) ==
            expected);
      CHECK(prepared(encoded, settings) == expected);
    }
  }
}

TEST_CASE("one preprocessor takes frames of changing sizes, on any number of threads") {
  const std::vector<float> noise = Tensor::random({600, 500, 3}).to_vector();
  std::vector<uint8_t> bytes(noise.size());
  std::ranges::transform(noise, bytes.begin(),
                         [](float x) { return static_cast<uint8_t>(128 + 70 * x); });
  Preprocessor reused;
  const Tensor input = Tensor::empty({3, 224, 224});
  for (const Size2d size : {Size2d(600, 500), Size2d(30, 41), Size2d(500, 600)}) {
    const Pixels frame{bytes, size.height, size.width};
    {
      const Context many({.threads = 3});
      reused(frame, input);
    }
    const Context one({.threads = 1});
    CHECK(input.to_vector() == prepared(frame, {}));
  }
}

TEST_CASE("preparing a picture shows in the profile as steps of its own") {
  const std::string text = read_bytes(fixture("images/decode/baseline.jpg"));
  const Profiler profiler;
  const Profiler::Binding binding(profiler);
  prepared(std::vector<uint8_t>(text.begin(), text.end()), {.size = 8});
  std::vector<std::string> names;
  for (const Report report = profiler.report(); const OpStats& op : report.results.at(0).ops)
    names.push_back(op.name);
  CHECK(names ==
        std::vector<std::string>{"preprocess/decode", "preprocess/resize", "preprocess/normalize"});
}

TEST_CASE("pixels or an input that do not fit are refused with the cause") {
  const std::vector<uint8_t> bytes(47);
  const auto error_of = [](const auto& picture, const Shape& shape = {3, 2, 2}) {
    return message_of<InvalidInput>(
        [&] { Preprocessor({.size = 2})(picture, Tensor::empty(shape)); });
  };
  CHECK(contains(error_of(Pixels{bytes, 4, 4}), "has 47 bytes, too few for 4 rows of 12"));
  CHECK(contains(error_of(Pixels{bytes, 2, 4, rgb, 8}), "8 bytes apart, but each takes 12"));
  CHECK(contains(error_of(Pixels{bytes, 2, 4, rgb, INT64_MAX}), "too few"));
  CHECK(contains(error_of(Pixels{bytes, 0, 4}), "0 rows"));
  CHECK(contains(error_of(Pixels{bytes, 2, 2}, {2, 3, 2, 2}), "one picture is"));
  CHECK(contains(error_of(bytes), "is not a JPEG or PNG image"));
}

}  // namespace tenscope::testing
