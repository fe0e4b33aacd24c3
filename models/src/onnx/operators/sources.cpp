// Operators that make tensors from shapes and settings alone: constants, and noise.
#include <cmath>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

Results constant(const NodeCall& call) {
  require_count("the list of attributes", call.node().attributes.size(), 1);
  using enum Attribute::Kind;
  if (const Attribute* it = call.attribute("value", tensor)) return it->tensor->value;
  if (const Attribute* it = call.attribute("value_int", integer)) {
    return integer_constant({}, it->integers);
  }
  if (const Attribute* it = call.attribute("value_ints", integers)) {
    return integer_constant({std::ssize(it->integers)}, it->integers);
  }
  if (const Attribute* it = call.attribute("value_floats", reals)) {
    return real_table({std::ssize(it->reals)}, [all = it->reals](int64_t i) { return all[i]; });
  }
  return filled_constant({}, call.real("value_float", 0));
}

Results constant_of_shape(const NodeCall& call) {
  const Attribute* value = call.attribute("value", Attribute::Kind::tensor);
  const Tensor one = value != nullptr ? (value->tensor->value).reshape({}) : filled_constant({}, 0);
  return one.expand(Shape(call.known_integers(0)));
}

Results shape(const NodeCall& call) {
  const Shape& sizes = call[0].shape();
  const int64_t rank = sizes.rank();
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = call.integer(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  const int64_t end = std::max(start, bound("end", rank));
  return integer_constant({end - start}, {sizes.begin() + start, sizes.begin() + end});
}

Results size(const NodeCall& call) { return integer_constant({}, {call[0].elements()}); }

int64_t range_length(double steps) {
  if (!(steps < 0x1p40)) refuse("the range has no end");
  return static_cast<int64_t>(std::ceil(std::max(steps, 0.0)));
}

Results range(const NodeCall& call) {
  const DType dtype = call[0].dtype();
  for (const size_t index : {1, 2}) call.typed(index, dtype);
  if (dtype == DType::f32) {
    const float start = call.known_real(0);
    const float step = call.known_real(2);
    return real_table({range_length((double{call.known_real(1)} - start) / step)},
                      [=](int64_t i) { return start + static_cast<double>(i) * step; });
  }
  const int64_t start = call.known_integer(0);
  const int64_t step = call.known_integer(2);
  int64_t span = 0;
  if (step == 0 || __builtin_sub_overflow(call.known_integer(1), start, &span) ||
      std::abs(static_cast<double>(span)) > 0x1p52) {
    refuse("the range has no end");
  }
  const int64_t count = range_length(static_cast<double>(span) / static_cast<double>(step));
  return integer_table({count}, [=](int64_t i) { return start + i * step; }).to(dtype);
}

DType type_asked(const NodeCall& call, DType fallback) {
  return call.node().attribute("dtype") != nullptr ? held_type(call.integer("dtype")) : fallback;
}

Results eye_like(const NodeCall& call) {
  require_count("the shape of x", call[0].rank(), 2);
  const Tensor ones =
      integer_table(call[0].shape(), [width = call[0].size(1), k = call.integer("k", 0)](
                                         int64_t i) { return i % width - i / width == k; });
  return ones.to(type_asked(call, call[0].dtype()));
}

Tensor noise_for(const NodeCall& call, bool normal) {
  if (!is_floating(type_asked(call, DType::f32))) refuse("noise must be of floats");
  return call.noise(
      call.has(0) ? call[0].shape() : Shape(call.integers("shape").value_or(Integers())), normal);
}

Tensor shifted(const Tensor& x, float scale, float offset) {
  return scale == 1 && offset == 0 ? x : x * scale + offset;
}

Results normal_noise(const NodeCall& call) {
  return shifted(noise_for(call, true), call.real("scale", 1), call.real("mean", 0));
}

Results uniform_noise(const NodeCall& call) {
  const float low = call.real("low", 0);
  return shifted(noise_for(call, false), call.real("high", 1) - low, low);
}

Results bernoulli(const NodeCall& call) {
  return lt(call.noise(call[0].shape(), false), call[0]).to(type_asked(call, DType::f32));
}

using enum Operator::Takes;

constexpr Operator kSourceOperators[] = {
    {"Bernoulli", spelled<bernoulli>, 11, floats, 1, "dtype seed"},
    {"Constant", constant, 1, anything, 0, "value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", constant_of_shape, 9, integers, 1, "value"},
    {"EyeLike", eye_like, 9, anything, 1, "dtype k"},
    {"RandomNormal", spelled<normal_noise>, 1, anything, 0, "dtype mean scale seed shape"},
    {"RandomNormalLike", spelled<normal_noise>, 1, anything, 1, "dtype mean scale seed"},
    {"RandomUniform", spelled<uniform_noise>, 1, anything, 0, "dtype high low seed shape"},
    {"RandomUniformLike", spelled<uniform_noise>, 1, anything, 1, "dtype high low seed"},
    // stash_type bears only on 16-bit floats.
    {"Range", range, 11, numbers, 3, "stash_type"},
    {"Shape", shape, 1, anything, 1, "start end"},
    {"Size", size, 1, anything},
};

}  // namespace

std::span<const Operator> source_operators() { return kSourceOperators; }

}  // namespace tenscope::detail::onnx
