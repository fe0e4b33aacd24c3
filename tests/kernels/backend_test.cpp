// Choosing a back end, what it leaves as found, and the checks that the op cases rest on.
#include <dlfcn.h>
#include <doctest/doctest.h>

#include <cfenv>
#include <limits>

#include "kernel_sets.hpp"
#include "support/checks.hpp"
#include "support/guarded_backend.hpp"
#include "support/op_cases.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/ops/elementwise.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
namespace {

template <class Exception>
std::string refusal(const ContextOptions& options) {
  return message_of<Exception>([&] { const Context context(options); });
}

void run_threaded_ops() {
  const Tensor x = Tensor::random({1, 2, 200, 200});
  gelu(matmul(x, attention(x, x, x)));
}

bool keeps_subnormals() {
  const volatile float least = std::numeric_limits<float>::min();
  const volatile float half = least / 2;
  return half * 2 == least;
}

}  // namespace

TEST_CASE("names that do not exist are invalid, and what this machine lacks is unavailable") {
  CHECK(refusal<InvalidInput>({.kernels = "fast"}) ==
        "unknown kernel set \"fast\"; use tuned or blas");
  CHECK(contains(refusal<InvalidInput>({.kernels = "tuned:"}), "unknown kernel set"));
  CHECK(contains(refusal<Unavailable>({.kernels = "tuned:mmx"}), detail::simd_targets().front()));
  CHECK(
      contains(refusal<InvalidInput>({.precision = "fp8"}), "unknown precision \"fp8\"; use fp32"));
  CHECK(refusal<Unavailable>({.precision = "fp16"}) ==
        "the CPU has no fp16 kernels; use fp32 or int8");
  for (const char* device : {"", "gpu", "CPU", "cuda:", "cuda:-1", "cuda:1x", "cuda:9999999999"}) {
    CHECK(contains(refusal<InvalidInput>({.device = device}), "unknown device"));
  }
  CHECK(contains(refusal<Unavailable>({.device = "mps"}), "not supported"));
  CHECK(contains(refusal<Unavailable>({.device = "cuda:999"}), "cuda:999"));
  CHECK(contains(refusal<InvalidInput>({.threads = -1}), "the thread count is -1"));
  CHECK(contains(refusal<InvalidInput>({.threads = 100'000}), "the thread count is 100000"));
}

TEST_CASE("threads default to the usable cores, and more than those bring a warning") {
  CHECK(detail::make_backend({})->options().threads == detail::usable_cores());
  CHECK(detail::make_backend({.threads = 1})->warnings().empty());
  const auto warnings = detail::make_backend({.threads = detail::usable_cores() + 1})->warnings();
  REQUIRE(warnings.size() == 1);
  CHECK(contains(warnings[0], "threads were asked for"));
}

TEST_CASE("the caller's floating-point mode is left as found") {
  for (const int threads : {1, 2}) {
    on_each_kernel_set(
        [] {
          std::fesetround(FE_DOWNWARD);
          run_threaded_ops();
          const int rounding = std::fegetround();
          std::fesetround(FE_TONEAREST);
          CHECK(rounding == FE_DOWNWARD);
          CHECK(keeps_subnormals());
        },
        threads);
  }
}

TEST_CASE("OpenBLAS's thread count is left as found") {
  const Context context({.kernels = "blas", .threads = 2});
  void* library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_NOLOAD);
  REQUIRE(library != nullptr);
  const auto get = reinterpret_cast<int (*)()>(dlsym(library, "openblas_get_num_threads"));
  const auto set = reinterpret_cast<void (*)(int)>(dlsym(library, "openblas_set_num_threads"));
  const int original = get();
  set(2);
  const int chosen = get();
  run_threaded_ops();
  CHECK(get() == chosen);
  set(original);
  dlclose(library);
}

TEST_CASE("a comparison sees one bad element, an even drift and an unwritten element") {
  const reference::Array ones({100'000}, 1);
  const Tensor values = Tensor::full({100'000}, 1);
  CHECK(difference(values, ones, {}) == "");
  CHECK(contains(difference(values + 1.5e-5F, ones, {}), "relative error"));
  CHECK(contains(difference(values.reshape({1, -1}), ones, {}), "shape"));
  values.data()[7] = 1.0001F;
  CHECK(contains(difference(values, ones, {}), "element 7"));
  values.data()[7] = NAN;
  CHECK(contains(difference(values, ones, {}), "element 7"));
}

TEST_CASE("the guards catch a kernel that writes past its result") {
  const GuardedBackend backend({});
  const Tensor x = Tensor::random({8});
  detail::Operands operands{{x}, {DType::f32, {8}}};
  // The back end is told of a result whose elements are half as large as the ones it writes.
  operands.results[0].dtype = DType::f16;
  const detail::Kernel kernel =
      backend.make_kernel(detail::ActivationOp(detail::Activation::relu), operands);
  const std::array<const void*, 1> inputs = {x.data().data()};
  std::array<float, 8> output{};
  void* const address = output.data();
  const auto queue = backend.make_queue();
  CHECK(message_of<std::logic_error>([&] {
          kernel.run({*queue, inputs, {&address, 1}, nullptr});
        }) == "simd wrote outside its result");
}

}  // namespace tenscope::testing
