#include <doctest/doctest.h>

#include "host_app/heap.hpp"
#include "tenscope/tenscope.hpp"

namespace tenscope::testing {

TEST_CASE("a frame of a known size is prepared without allocating") {
  const Context context({.threads = 1});
  const std::vector<uint8_t> bytes(size_t{120} * 160 * 4, 255);
  const Pixels frame{bytes, 120, 160, Pixels::Format::bgra};
  const Tensor batch = Tensor::zeros({2, 3, 32, 32});
  Preprocessor prepare({.size = 32, .mean = {0, 0, 0}, .std = {1, 1, 1}});
  prepare(frame, batch.select(0, 0));
  const int64_t before = heap_calls();
  prepare(frame, batch.select(0, 1));
  CHECK(heap_calls() - before == 0);
  CHECK(std::ranges::count(batch.data(), 1.0F) == batch.elements());
}

}  // namespace tenscope::testing
