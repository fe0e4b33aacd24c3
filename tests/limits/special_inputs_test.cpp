// NaN, empty tensors and views, through every op case and through whole models.
#include <algorithm>

#include "kernels/kernel_sets.hpp"
#include "support/op_cases.hpp"
#include "support/tiny_models.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/error.hpp"
#include "tenscope/model.hpp"

namespace tenscope::testing {
namespace {

using reference::Array;

bool is_nan(double value) { return std::isnan(value); }

// Each value is the middle of its operand's range, a little aside.
std::vector<Array> arrays_for(const std::vector<OperandSpec>& specs) {
  std::vector<Array> arrays;
  arrays.reserve(specs.size());
  for (const OperandSpec& spec : specs) {
    arrays.emplace_back(spec.shape, 0.375F * spec.low + 0.625F * spec.high);
  }
  return arrays;
}

Tensor run(const OpCase& op_case, const std::vector<Array>& arrays) {
  std::vector<Tensor> operands;
  for (const Array& array : arrays) {
    const auto fill = [array](std::span<float> out) {
      std::ranges::copy(array.values, out.begin());
    };
    if (op_case.operands[operands.size()].constant) {
      operands.push_back(detail::make_constant(array.shape(), fill));
    } else {
      fill(operands.emplace_back(Tensor::empty(array.shape())).data());
    }
  }
  return op_case.run(operands);
}

// The cases whose reference takes no time to speak of.
std::vector<OpCase> small_cases() {
  std::vector<OpCase> cases = op_cases();
  std::erase_if(cases, [](const OpCase& op_case) {
    const auto is_large = [](const OperandSpec& spec) { return spec.shape.elements() > 3000; };
    return std::ranges::any_of(op_case.operands, is_large) ||
           op_case.operands[0].shape.elements() == 0;
  });
  return cases;
}

// Operands that agree on an axis's size go on agreeing.
std::vector<OperandSpec> emptied(std::vector<OperandSpec> specs, int axis) {
  const Shape first = specs[0].shape;
  for (OperandSpec& spec : specs) {
    if (spec.shape.rank() == first.rank() && spec.shape[axis] == first[axis]) spec.shape[axis] = 0;
  }
  return specs;
}

template <class Test>
void on_each_tiny_model(Test test) {
  for (const char* name : {"resnet_basic", "resnet_bottleneck", "vit_timm"}) {
    for (const char* kernels : {"tuned", "blas"}) {
      for (const bool eager : {false, true}) {
        INFO(std::string(name), " ", std::string(kernels), " eager=", eager);
        test(Model(tiny_model(name).network(), {.kernels = kernels, .eager = eager}));
      }
    }
  }
}

TEST_CASE("every op keeps a NaN wherever the reference does") {
  int64_t kept = 0;
  for (const OpCase& op_case : small_cases()) {
    // These pass through integers, which have no NaN.
    const auto names = [&](const char* type) { return contains(op_case.name, type); };
    if (names("i32") || names("i64") || names("bool") || names("of f16") || names("of bf16") ||
        (names("gather") && names("of f32"))) {
      continue;
    }
    INFO(op_case.name, " ", op_case.operands[0].shape);
    std::vector<Array> arrays = arrays_for(op_case.operands);
    arrays[0].values[arrays[0].values.size() / 2] = NAN;
    const std::vector<double> expected = op_case.reference(arrays).values;
    kept += std::ranges::count_if(expected, is_nan);
    on_each_kernel_set([&] {
      CHECK(std::ranges::equal(expected, run(op_case, arrays).to_vector(),
                               [](double a, double b) { return !is_nan(a) || is_nan(b); }));
    });
  }
  CHECK(kept > 1000);
}

TEST_CASE("every op takes an empty axis as the reference does, or refuses it") {
  int taken = 0;
  for (const OpCase& op_case : small_cases()) {
    for (int axis = 0; axis < op_case.operands[0].shape.rank(); ++axis) {
      const std::vector<Array> arrays = arrays_for(emptied(op_case.operands, axis));
      INFO(op_case.name, " ", arrays[0].shape());
      for (const char* kernels : {"tuned", "blas"}) {
        const Context context({.kernels = kernels, .threads = 1});
        Tensor result;
        if (message_of<InvalidInput>([&] { result = run(op_case, arrays); }) != "no exception") {
          continue;
        }
        CHECK(difference(result, op_case.reference(arrays), {}) == "");
        ++taken;
      }
    }
  }
  CHECK(taken > 100);
}

TEST_CASE("one NaN in an image makes all its logits NaN, and leaves the other images alone") {
  on_each_tiny_model([](const Model& model) {
    const Tensor images = Tensor::random({3, 3, 16, 16});
    const Tensor clean = model.run(images);
    images.select(0, 1).data()[300] = NAN;
    const Tensor logits = model.run(images);
    CHECK(std::ranges::all_of(logits.select(0, 1).to_vector(), is_nan));
    CHECK(logits.select(0, 0).to_vector() == clean.select(0, 0).to_vector());
    CHECK(logits.select(0, 2).to_vector() == clean.select(0, 2).to_vector());
    // Nothing of it stays behind in the model's memory.
    CHECK(model.run(Tensor::random({3, 3, 16, 16})).to_vector() == clean.to_vector());
  });
}

TEST_CASE("a model gives the same for a view as for its copy, and refuses an empty batch") {
  on_each_tiny_model([](const Model& model) {
    for (const Tensor& view : {Tensor::random({2, 16, 16, 3}).permute({0, 3, 1, 2}),
                               Tensor::random({2, 4, 16, 21}).slice(1, 1, 4).slice(3, 2, 18),
                               Tensor::random({16, 16}).expand({2, 3, 16, 16})}) {
      const Tensor copy = Tensor::from(view.shape(), view.to_vector());
      CHECK(relative_error(model.run(view).to_vector(), model.run(copy).to_vector()) < 1e-5);
    }
    const Tensor none = Tensor::empty({0, 3, 16, 16});
    CHECK(contains(message_of<InvalidInput>([&] { model.run(none); }), "[0, 3, 16, 16]"));
  });
}

}  // namespace
}  // namespace tenscope::testing
