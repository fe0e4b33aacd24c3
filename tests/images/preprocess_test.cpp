#include "image/preprocess.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>

#include "pictures.hpp"
#include "tenscope/error.hpp"

using namespace tenscope;
using namespace tenscope::detail;
using namespace tenscope::testing;

namespace {

using Filter = Preprocessing::Filter;

const std::map<std::string, Filter> filters = {{"nearest", Filter::nearest},
                                               {"bilinear", Filter::bilinear},
                                               {"bicubic", Filter::bicubic},
                                               {"lanczos", Filter::lanczos}};

RgbImage crop(const RgbImage& image, const Preprocessing& settings) {
  RgbImage result = RgbImage::black(settings.size.height, settings.size.width);
  Preprocessor{settings}(image.pixels(),
                         Tensor::wrap({result.height, result.width, 3}, result.values));
  return result;
}

RgbImage stored(const std::string& name) {
  return read_ppm(fixture("images/resize/" + name + ".ppm"));
}

std::string preprocessing_error(const Preprocessing& settings) {
  return message_of<InvalidInput>([&] { check_preprocessing(settings); });
}

}  // namespace

TEST_CASE("resizing and cropping give the bytes that timm gets from Pillow") {
  std::istringstream cases(read_bytes(fixture("images/resize/cases.txt")));
  std::string name, source, mode, filter;
  Preprocessing settings;
  int count = 0;
  while (cases >> name >> source >> settings.size.height >> settings.size.width >>
         settings.crop_fraction >> mode >> filter) {
    CAPTURE(name);
    settings.squash = mode == "squash";
    settings.filter = filters.at(filter);
    CHECK(same_pixels(crop(stored(source), settings), stored(name)));
    ++count;
  }
  CHECK(count == 28);
}

TEST_CASE("the short side is that of the published recipes") {
  const auto short_side = [](double fraction) {
    return centre_window({480, 640}, {.crop_fraction = fraction}).rows.scaled;
  };
  CHECK(short_side(0.875) == 256);
  CHECK(short_side(0.95) == 235);
  CHECK(short_side(0.9) == 248);
  for (int side = 224; side < 1000; ++side) {
    CHECK(short_side(224.0 / side) == side);
    CHECK(short_side(224.0F / static_cast<float>(side)) == side);
  }
}

TEST_CASE("the long side rounds down, and a crop offset to the even pixel") {
  CHECK(centre_window({480, 640}, {}).columns == AxisWindow{341, 58, 224});
  CHECK(centre_window({480, 644}, {}).columns == AxisWindow{343, 60, 224});
  CHECK(centre_window({1000, 999}, {}).rows == AxisWindow{256, 16, 224});
}

TEST_CASE("a picture one pixel thick is never scaled whole") {
  // Scaled whole, it would take 196 GB. Its middle is grey and its ends are black.
  for (RgbImage line : {RgbImage::black(1, 1'000'000), RgbImage::black(1'000'000, 1)}) {
    std::fill(line.values.begin() + 1'200'000, line.values.end() - 1'200'000, 90);
    for (const auto& [name, filter] : filters) {
      CHECK(std::ranges::count(crop(line, {.filter = filter}).values, 90) == 3 * 224 * 224);
    }
    const RgbImage squashed = crop(line, {.crop_fraction = 1, .squash = true});
    CHECK(*squashed.pixel(0, 0) == 0);
    CHECK(*squashed.pixel(112, 112) == 90);
  }
}

TEST_CASE("each channel is normalised into its own plane") {
  std::vector<float> planes(6);
  Preprocessor prepare({.size = {1, 2},
                        .crop_fraction = 1,
                        .rescale = 0.5F,
                        .mean = {1, 2, 3},
                        .std = {2, 4, 0.5F}});
  prepare(RgbImage{1, 2, {10, 20, 30, 40, 50, 60}}.pixels(), Tensor::wrap({3, 1, 2}, planes));
  CHECK(planes == std::vector<float>{2, 9.5F, 2, 5.75F, 24, 54});
}

TEST_CASE("invalid preprocessing names the field") {
  CHECK(preprocessing_error({}) == "no exception");
  CHECK(preprocessing_error({.size = {224, 0}}) ==
        "image preprocessing: size is 224x0, but must be from 1 to 16384 on each side");
  CHECK(contains(preprocessing_error({.size = 100'000}), "size is 100000x100000"));
  for (const double fraction : {0.0, -1.0, 1.15, 1e-30, std::nan("")}) {
    CHECK(contains(preprocessing_error({.crop_fraction = fraction}), "crop_fraction is"));
  }
  CHECK(contains(preprocessing_error({.filter = static_cast<Filter>(9)}), "filter is 9"));
  CHECK(contains(preprocessing_error({.rescale = 0}), "rescale is 0"));
  CHECK(contains(preprocessing_error({.mean = {0, INFINITY, 0}}), "mean is inf"));
  CHECK(contains(preprocessing_error({.std = {1, 1, 0}}), "std is 0"));
}
