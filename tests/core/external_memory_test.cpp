// Wrapping memory with strides and an owner. tests/python holds DLPack against NumPy and PyTorch.
#include <doctest/doctest.h>

#include "support/checks.hpp"
#include "tenscope/dlpack.hpp"
#include "tenscope/error.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::testing {

TEST_CASE("strided memory is read in place, and its owner lives as long as any view") {
  auto values = std::make_shared<std::vector<float>>(std::vector<float>{1, 2, 0, 3, 4, 0, 5, 6});
  const std::weak_ptr<const void> owner = values;
  float* first = values->data();
  Tensor column =
      Tensor::wrap({.data = first, .shape = {3, 2}, .strides = {3, 1}, .owner = std::move(values)})
          .select(1, 1);
  first[7] = 60;
  CHECK((column + 1.0F).to_vector() == std::vector<float>{3, 5, 61});
  CHECK(column.memory().data == first + 1);
  CHECK_THROWS_AS(column.slice(0, 0, 1).data(), InvalidInput);  // it is read-only

  Tensor shared = from_dlpack(to_dlpack_versioned(column));
  column = {};
  CHECK(!owner.expired());
  CHECK(shared.strides() == Shape{3});
  CHECK(!shared.memory().writable);
  CHECK_THROWS_AS(to_dlpack(shared), InvalidInput);
  shared = {};
  CHECK(owner.expired());
}

TEST_CASE("each type goes through DLPack as it is") {
  using enum DType;
  for (const DType dtype : {f32, f16, bf16, i32, i64, boolean, i8, u8}) {
    const Tensor tensor = Tensor::empty({2, 3}, dtype).transpose(0, 1);
    const Tensor same = from_dlpack(to_dlpack(tensor));
    CHECK(same.dtype() == dtype);
    CHECK(same.shape() == Shape{3, 2});
    CHECK(same.memory().data == tensor.memory().data);
  }
}

TEST_CASE("memory that no tensor could be is refused") {
  const std::array<float, 4> values{};
  const auto error_of = [](const ExternalMemory& memory) {
    return message_of<InvalidInput>([&] { Tensor::wrap(memory); });
  };
  CHECK(contains(error_of({nullptr, {2}}), "null"));
  CHECK(contains(error_of({reinterpret_cast<const char*>(values.data()) + 1, {2}}), "not aligned"));
  CHECK(contains(error_of({&values[3], {2}, {-1}}), "negative"));
  CHECK(contains(error_of({values.data(), {2}, {INT64_MAX}}), "too large"));
  CHECK(contains(error_of({values.data(), {2}, {1, 1}}), "another rank"));
  CHECK(error_of({nullptr, {0, 2}}) == "no exception");
  CHECK_THROWS_AS(Tensor().memory(), InvalidInput);
}

}  // namespace tenscope::testing
