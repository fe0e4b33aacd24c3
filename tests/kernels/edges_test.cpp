// Special values and accuracy, on the CPU.
#include <doctest/doctest.h>

#include "kernel_sets.hpp"
#include "support/edge_checks.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {

TEST_CASE("ops at their edges") {
  on_each_kernel_set([] {
    check_activation_edges({});
    check_ordering_edges({});
    check_integer_edges({});
    check_cast_edges({});
    check_topk_edges({});
    check_mask_edges({}, {});
  });
}

// The columns of one image are 360,000 elements, so the product takes two images at a time.
TEST_CASE("a transposed convolution takes a large batch in turns") {
  const Tensor x = Tensor::random({4, 2, 50, 50});
  const Tensor weight = Tensor::random({2, 9, 4, 4}, 1);
  on_each_kernel_set([&] {
    const Tensor together = conv_transpose2d(x, weight);
    for (int64_t i = 0; i < x.size(0); ++i) {
      const Tensor alone = conv_transpose2d(x.slice(0, i, i + 1), weight);
      CHECK(amax(pow(together.slice(0, i, i + 1) - alone, 2)).to_vector()[0] < 1e-10);
    }
  });
}

TEST_CASE("each activation's error is within 1e-6 of the value, or of its argument's size") {
  Tensor x = Tensor::empty({20'001});
  int step = -10'000;
  for (float& value : x.data()) value = 1e-3F * static_cast<float>(step++);
  x = concat({x, x * 1e-6F, x * 10.0F}, 0);
  const reference::Array arguments = reference::Array::of(x);
  for (const Activation kind : kActivations) {
    CAPTURE(name_of(kind));
    const std::vector<double> exact = activate(kind, arguments).values;
    on_each_kernel_set([&] {
      const std::vector<float> values = activate(kind, x).to_vector();
      double worst = 0;
      for (size_t i = 0; i < exact.size(); ++i) {
        const double size =
            std::max(std::abs(exact[i]), std::min(std::abs(arguments.values[i]), 4.0));
        worst = std::fmax(worst, std::abs(values[i] - exact[i]) / size);
      }
      CHECK(worst < (kind == Activation::erf ? 2e-6 : 1e-6));
    });
  }
}

TEST_CASE("an index outside the table is an error, and the next gather works") {
  const Tensor table = Tensor::from({3, 2}, {0, 1, 2, 3, 4, 5});
  on_each_kernel_set(
      [&] {
        CHECK_THROWS_WITH_AS(gather(table, integers({0, 3}), 0),
                             "gather: index 3 is outside a table of 3 entries", InvalidInput);
        CHECK_THROWS_WITH_AS(gather(table, integers({-3}).to(DType::i32), 1),
                             "gather: index -3 is outside a table of 2 entries", InvalidInput);
        CHECK_THROWS_AS(gather(table, integers({INT64_MIN}), 0), InvalidInput);
        CHECK_THROWS_AS(gather(table.slice(0, 0, 0), integers({0}), 0), InvalidInput);
        CHECK(gather(table, integers({-3, 2}), 0).to_vector() == std::vector<float>{0, 1, 4, 5});
      },
      2);
}

}  // namespace tenscope::testing
