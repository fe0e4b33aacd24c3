// Tensors of more than 2^31 elements.
#include <doctest/doctest.h>
#include <sys/mman.h>

#include <algorithm>
#include <vector>

#include "support/checks.hpp"
#include "tenscope/context.hpp"
#include "tenscope/detail/storage.hpp"
#include "tenscope/error.hpp"
#include "tenscope/model.hpp"

namespace tenscope::testing {
namespace {

using Floats = std::vector<float>;

constexpr int64_t kWidth = 1024;
constexpr int64_t kRows = (int64_t{1} << 21) + 2;
constexpr int64_t kCount = kRows * kWidth;

// [kRows, kWidth] zeros in pages that take no memory, but for the last row, which starts with 3,
// -4.
class Large {
 public:
  Large() {
    REQUIRE(mapping_ != MAP_FAILED);
    ::madvise(mapping_, kBytes, MADV_HUGEPAGE);
    x = Tensor::wrap({kRows, kWidth}, std::span(static_cast<float*>(mapping_), kCount));
    x.data()[kCount - kWidth] = 3;
    x.data()[kCount - kWidth + 1] = -4;
  }
  Large(const Large&) = delete;
  Large& operator=(const Large&) = delete;
  ~Large() { ::munmap(mapping_, kBytes); }

  Tensor x;

 private:
  static constexpr size_t kBytes = kCount * sizeof(float);
  void* mapping_ = ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
};

template <class Test>
void on_both_kernel_sets(Test test) {
  for (const std::string kernels : {"tuned", "blas"}) {
    CAPTURE(kernels);
    const Context context({.kernels = kernels});
    test(kernels);
  }
}

Floats start_of_last_row(const Tensor& y) {
  return y.reshape({kRows, -1}).select(0, -1).slice(0, 0, 2).to_vector();
}

TEST_CASE_FIXTURE(Large, "a view whose rows lie over 2^31 elements apart") {
  const Tensor ends =
      detail::TensorAccess::view(x, {2, 2}, {kCount - kWidth, 1});  // [[0, 0], [3, -4]]
  const Tensor ones = Tensor::full({1, 2}, 1);
  on_both_kernel_sets([&](const std::string& kernels) {
    CHECK(start_of_last_row(x) == Floats{3, -4});
    CHECK(relu(ends).to_vector() == Floats{0, 0, 3, 0});
    CHECK((ends + ends.transpose(0, 1)).to_vector() == Floats{0, 3, 3, -8});
    CHECK(sum(ends, {0}).to_vector() == Floats{3, -4});
    CHECK(amax(ends, {1}).to_vector() == Floats{0, 3});
    CHECK(concat({ends, ones}, 0).to(DType::f16).to_vector() == Floats{0, 0, 3, -4, 1, 1});
    CHECK(linear(ends, ones).to_vector() == Floats{0, -1});
    CHECK(matmul(ones, ends).to_vector() == Floats{3, -4});
    const Tensor image = ends.reshape({1, 1, 2, 2});
    CHECK(conv2d(image, Tensor::full({1, 1, 2, 2}, 2)).to_vector() == Floats{-2});
    CHECK(avg_pool2d(image, {}).to_vector() == Floats{-0.25F});
    const Model model("double", [](const Tensor& in) { return in + in; }, {.kernels = kernels});
    CHECK(model.run(ends).to_vector() == Floats{0, 0, 6, -8});

    // Equal scores, so the mean of the values.
    const auto attend = [&] { return attention(image * 0.0F, image, image).to_vector(); };
    if (kernels == "blas") {
      CHECK(contains(message_of<Unavailable>(attend), "OpenBLAS cannot index"));
    } else {
      CHECK(attend() == Floats{1.5F, -2, 1.5F, -2});
    }
  });
}

TEST_CASE("a result that no memory holds is refused") {
  const Tensor wide = Tensor::full({1}, 1).expand({int64_t{1} << 44});
  CHECK(contains(message_of<OutOfMemory>([&] { relu(wide); }), "needs 64.0 TiB"));
  CHECK(contains(message_of<OutOfMemory>([&] {
                   wide.expand({2, wide.size(0)});
                 }),
                 "no memory can hold"));
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE_FIXTURE(Large, "a reduction reads all of over 2^31 elements") {
  on_both_kernel_sets([&](const std::string&) { CHECK(sum(x).to_vector() == Floats{-1}); });
}
#endif

// It takes 18 GiB and minutes: limits_tests --no-skip --test-case='whole*'
TEST_CASE_FIXTURE(Large, "whole tensors of over 2^31 elements" * doctest::skip()) {
  const Tensor pick = Tensor::zeros({2, kWidth});
  pick.data()[1] = pick.data()[kWidth] = 1;
  const Tensor pixels = x.reshape({2, kRows / 2, kWidth / 2, 2}).permute({0, 3, 1, 2});
  on_both_kernel_sets([&](const std::string&) {
    CHECK(start_of_last_row(relu(x)) == Floats{3, 0});
    CHECK(start_of_last_row(x + 1.0F) == Floats{4, -3});
    CHECK(start_of_last_row(x.to(DType::bf16)) == Floats{3, -4});
    CHECK(start_of_last_row(concat({x.slice(1, 1, kWidth), x.slice(1, 0, 1)}, 1)) == Floats{-4, 0});
    CHECK(start_of_last_row(softmax(x))[0] == doctest::Approx(0.0192739));  // e^3/(e^3+e^-4+1022)
    CHECK(amax(x).to_vector() == Floats{3});
    CHECK(sum(x, {0}).slice(0, 0, 2).to_vector() == Floats{3, -4});
    CHECK(sum(x, {1}).slice(0, -2, kRows).to_vector() == Floats{0, -1});
    CHECK(start_of_last_row(linear(x, pick)) == Floats{-4, 3});
    // From two columns to a result of the full size.
    CHECK(start_of_last_row(matmul(x.slice(1, 0, 2), pick)) == Floats{-4, 3});
    const Tensor sums = conv2d(pixels, Tensor::full({1, 2, 2, 2}, 1), {}, {.stride = {1, 64}});
    CHECK(sums.flatten().slice(0, -8, -6).to_vector() == Floats{-1, 0});
    CHECK(sum(sums).to_vector() == Floats{-1});
  });
}

}  // namespace
}  // namespace tenscope::testing
