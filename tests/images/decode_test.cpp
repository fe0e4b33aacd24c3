#include "image/decode.hpp"

#include <doctest/doctest.h>

#include "image/orientation.hpp"
#include "pictures.hpp"
#include "tenscope/error.hpp"

using namespace std::string_literals;
using namespace tenscope;
using namespace tenscope::detail;
using namespace tenscope::testing;

namespace {

std::string picture(const std::string& name) { return read_bytes(fixture("images/" + name)); }

RgbImage decode(std::string_view bytes) {
  const TempDir folder;
  return decode_image(InputFile(folder.write("photo", bytes)));
}

/// The error, without the path that it starts with.
std::string problem_with(std::string_view bytes) {
  const std::string message = message_of<InvalidInput>([&] { decode(bytes); });
  const size_t name = message.find("/photo: ");
  return name == std::string::npos ? message : message.substr(name + "/photo: "s.size());
}

}  // namespace

TEST_CASE("every kind of JPEG and PNG decodes to Pillow's upright pixels") {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(fixture("images/decode"))) {
    const std::string path = entry.path();
    if (path.ends_with(".ppm")) continue;
    CAPTURE(path);
    CHECK(same_pixels(decode_image(InputFile(path)), read_ppm(path + ".ppm")));
    ++count;
  }
  CHECK(count == 57);
}

TEST_CASE("a file that is no JPEG or PNG is named for what it is") {
  const std::string refusal = "is not a JPEG or PNG image";
  const std::pair<std::string, std::string> cases[] = {
      {picture("refused/webp"), "a WebP image"},
      {picture("refused/gif"), "a GIF image"},
      {picture("refused/bmp"), "a BMP image"},
      {picture("refused/tiff"), "a TIFF image"},
      {picture("refused/avif"), "an AVIF image"},
      {"\0\0\0\030ftypheic\0\0\0\0mif1heic"s, "a HEIC image"},
      {"\xef\xbb\xbf\r\n<!DOCTYPE HTML>\r\n<title>404</title>", "a web page (download the file"},
      {"<?xml version=\"1.0\"?><svg/>", "an SVG drawing"},
      {"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer (run \"git lfs pull\""},
      {"PK\3\4....archive/data.pkl", "a PyTorch pickle"},
      {"PK\3\4....photo.jpg", "a zip archive"},
      {"\x80\x02\x8a\x0a", "a Python pickle"},
      {"", "empty"},
  };
  const std::string lead = refusal + ": it is ";
  for (const auto& [bytes, kind] : cases) {
    const std::string expected = lead + kind;
    CHECK(problem_with(bytes).substr(0, expected.size()) == expected);
  }
  CHECK(problem_with("BMW and other words") == refusal);
  CHECK(problem_with("\xff") == refusal);
}

TEST_CASE("a file cut at any byte is refused, unless every pixel is there") {
  struct Case {
    std::string name;
    std::string problem;
    size_t spare_bytes;
  };
  for (const Case& test : {Case{"baseline.jpg", "is a truncated JPEG image", 2},
                           Case{"restarts.jpg", "is a truncated JPEG image", 2},
                           Case{"progressive.jpg", "is a truncated JPEG image", 0},
                           Case{"rgb_8.png", "is a truncated PNG image", 12},
                           Case{"interlaced_palette_2.png", "is a truncated PNG image", 12}}) {
    CAPTURE(test.name);
    const std::string whole = picture("decode/" + test.name);
    const size_t needed = whole.size() - test.spare_bytes;
    for (size_t size = 8; size < needed; ++size) {
      CAPTURE(size);
      REQUIRE(problem_with(whole.substr(0, size)) == test.problem);
    }
    CHECK(same_pixels(decode(whole.substr(0, needed)), decode(whole)));
  }
}

TEST_CASE("damaged data is refused, not filled in") {
  std::string jpeg = picture("decode/baseline.jpg");
  jpeg.erase(jpeg.size() - 60, 58);
  CHECK(
      problem_with(jpeg) ==
      "is a damaged or unsupported JPEG image (Corrupt JPEG data: premature end of data segment)");

  jpeg = picture("decode/restarts.jpg");
  jpeg[jpeg.rfind("\xff\xd1") + 1] = '\xd5';
  CHECK(contains(problem_with(jpeg), "instead of RST1"));

  std::string png = picture("decode/rgb_8.png");
  png[png.find("IDAT") + 20] ^= 1;
  CHECK(contains(problem_with(png), "is a damaged PNG image ("));
  CHECK(problem_with(picture("refused/missing_rows.png")) ==
        "is a damaged PNG image (Not enough image data)");
}

TEST_CASE("a change to any byte gives a picture or a one-line error") {
  for (const std::string name : {"progressive.jpg", "exif_over_xmp.jpg", "raw_profile.png"}) {
    const std::string whole = picture("decode/" + name);
    for (size_t i = 0; i < whole.size(); ++i) {
      std::string changed = whole;
      changed[i] ^= 0x14;
      CHECK_FALSE(contains(problem_with(changed), "\n"));
    }
  }
}

TEST_CASE("a header that claims an absurd size is refused with the limit") {
  const std::string limit = " pixels; the limit is 250 megapixels, and 1000000 on a side";
  CHECK(problem_with(picture("refused/huge.png")) == "claims 20000x20000" + limit);
  CHECK(problem_with(picture("refused/long.png")) == "claims 2147483647x1" + limit);
  std::string jpeg = picture("decode/baseline.jpg");
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xea\x60\xc3\x50");
  CHECK(problem_with(jpeg) == "claims 50000x60000" + limit);
}

TEST_CASE("a JPEG with endless scans is refused") {
  std::string jpeg = picture("decode/grey.jpg");
  // Made progressive, with scans that each give all the DC coefficients again.
  jpeg[jpeg.find("\xff\xc0") + 1] = '\xc2';
  jpeg.erase(jpeg.find("\xff\xda"));
  for (int i = 0; i < 600; ++i) jpeg += "\xff\xda\0\x08\1\1\0\0\0\0"s + std::string(32, '\0');
  CHECK(problem_with(jpeg + "\xff\xd9") == "is a JPEG image with more than 500 scans");
}

TEST_CASE("malformed metadata leaves a picture upright") {
  const std::string tiff = "MM\0*\0\0\0\x08\0\1\1\x12\0\4\0\0\0\1\0\0\0\6"s;
  CHECK(orientation_of({.exif = tiff}) == 6);
  const RgbImage image{1, 2, {1, 2, 3, 4, 5, 6}};
  for (size_t size = 0; size < tiff.size(); ++size) {
    CHECK(same_pixels(make_upright(image, orientation_of({.exif = tiff.substr(0, size)})), image));
  }
  CHECK(orientation_of({.exif = "II*\0\xff\xff\xff\xff"s}) == 1);
  CHECK(orientation_of({.xmp = "tiff:Orientation=\""}) == 1);
  CHECK(exif_from_raw_profile("no heading").empty());
}
