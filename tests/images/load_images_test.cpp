#include <doctest/doctest.h>

#include <cstring>

#include "support/checks.hpp"
#include "tenscope/error.hpp"
#include "tenscope/image.hpp"

using namespace tenscope;
using namespace tenscope::testing;

TEST_CASE("files become the batch that timm's transform gives") {
  const Tensor batch = load_images(
      {fixture("images/decode/progressive.jpg"), fixture("images/decode/orientation_6.png")},
      {.size = {6, 8}});
  const std::string bytes = read_bytes(fixture("images/batch.f32"));
  std::vector<float> expected(bytes.size() / sizeof(float));
  std::memcpy(expected.data(), bytes.data(), bytes.size());
  CHECK(batch.shape() == Shape{2, 3, 6, 8});
  CHECK(relative_error(batch.to_vector(), expected) < 1e-6);
}

TEST_CASE("load_images says which file or setting is wrong") {
  const auto good = fixture("images/decode/baseline.jpg");
  const auto missing = fixture("images/missing.jpg");
  CHECK(message_of<InvalidInput>([&] {
          load_images({good, missing});
        }) == missing.string() + ": No such file or directory");
  CHECK(contains(message_of<InvalidInput>([&] { load_images({good}, {.size = -1}); }), "size is"));
  CHECK(message_of<InvalidInput>([] { load_images({}); }) == "load_images needs at least one file");
}
