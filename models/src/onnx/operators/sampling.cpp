// Operators that read images at places which are inputs.
#include "tenscope/detail/ops/sampling.hpp"

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"
#include "onnx/window.hpp"

namespace tenscope::detail::onnx {
namespace {

Results grid_sample(const NodeCall& call) {
  using enum GridSampling::Filter;
  using enum GridSampling::Border;
  const std::string_view mode =
      call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view border = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const GridSampling how{mode == "nearest"         ? nearest
                         : mode.ends_with("cubic") ? cubic
                                                   : linear,
                         border == "zeros"    ? zeros
                         : border == "border" ? edge
                                              : reflection,
                         call.flag("align_corners")};
  return apply(std::make_shared<GridSampleOp>(how), {call[0], call.typed(1, DType::f32)});
}

Results affine_grid(const NodeCall& call) {
  const Shape image(call.known_integers(1));
  const int axes = image.rank() - 2;
  if (axes < 2 || call[0].shape() != Shape{image[0], axes, axes + 1}) {
    refuse("theta is {}, which does not suit the size {}", to_string(call[0].shape()),
           to_string(image));
  }
  Shape grid = sub_shape(image, 2, image.rank());
  // Each pixel's coordinates, the innermost first, and then 1.
  const Tensor pixels =
      real_table({grid.elements(), axes + 1}, [=, aligned = call.flag("align_corners")](int64_t i) {
        const auto part = static_cast<int>(i % (axes + 1));
        if (part == axes) return 1.0;
        const int64_t size = grid[-1 - part];
        const int64_t index = i / (axes + 1) / sub_shape(grid, axes - part, axes).elements() % size;
        if (!aligned) return static_cast<double>(2 * index + 1) / static_cast<double>(size) - 1;
        return static_cast<double>(2 * index) /
                   static_cast<double>(std::max<int64_t>(size - 1, 1)) -
               1;
      });
  Shape shape{image[0]};
  for (const int64_t size : grid) shape.push_back(size);
  shape.push_back(axes);
  return matmul(pixels, call[0].transpose(1, 2)).reshape(shape);
}

Results roi_align(const NodeCall& call) {
  const auto op = std::make_shared<RoiAlignOp>();
  op->height = checked_size("output_height", call.integer("output_height", 1), 1);
  op->width = checked_size("output_width", call.integer("output_width", 1), 1);
  op->samples =
      checked_size("sampling_ratio", std::max<int64_t>(call.integer("sampling_ratio", 0), 0), 0);
  op->scale = call.real("spatial_scale", 1);
  op->aligned =
      call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  op->takes_max = call.choice("mode", {"avg", "max"}) == "max";
  return apply(op, {call[0], call.typed(1, DType::f32), call.indices(2).to(DType::i64)});
}

// Samples each window's taps where their offsets put them, for a 1x1 convolution to weigh.
Results deformable_convolution(const NodeCall& call) {
  enum : uint8_t { kImages, kWeight, kOffset, kBias, kMask };
  const Shape& x = call[kImages].shape();
  const Tensor& weight = call.typed(kWeight, DType::f32);
  if (x.rank() != 4 || weight.rank() != 4) refuse("only 2-D deformable convolutions are supported");
  const Windows windows = windows_of(call, x, {weight.size(2), weight.size(3)});
  const int64_t groups = checked_size("offset_group", call.integer("offset_group", 1), 1);
  const int64_t taps = weight.size(2) * weight.size(3);
  const int64_t pixels = windows[0].outputs * windows[1].outputs;
  const Tensor offsets = call.typed(kOffset, DType::f32).reshape({x[0] * groups, taps, 2, pixels});
  std::vector<Tensor> places;
  for (const int side : {1, 0}) {
    const Tensor centres = real_table({taps, pixels}, [=](int64_t i) {
      const int64_t tap =
          side == 1 ? i / pixels % windows[1].kernel : i / pixels / windows[1].kernel;
      const int64_t at = side == 1 ? i % windows[1].outputs : i % pixels / windows[1].outputs;
      return static_cast<double>(windows[side].source(at, tap)) + 0.5;
    });
    places.push_back((offsets.select(2, side) + centres) * (2 / static_cast<float>(x[2 + side])) -
                     1.0F);
  }
  Tensor samples = apply(
      std::make_shared<GridSampleOp>(GridSampling{}),
      {call[kImages].reshape({x[0] * groups, x[1] / groups, x[2], x[3]}), stacked(places, -1)});
  if (call.has(kMask)) samples = samples * call[kMask].reshape({x[0] * groups, 1, taps, pixels});
  return conv2d(samples.reshape({x[0], x[1] * taps, windows[0].outputs, windows[1].outputs}),
                weight.reshape({weight.size(0), weight.size(1) * taps, 1, 1}),
                call.has(kBias) ? call[kBias] : Tensor(), {.groups = call.integer("group", 1)});
}

using enum Operator::Takes;

constexpr Operator kSamplingOperators[] = {
    {"AffineGrid", affine_grid, 11, floats, 2, "align_corners"},
    {"DeformConv", spelled<deformable_convolution>, 11, floats, 5,
     "dilations group kernel_shape offset_group pads strides"},
    {"GridSample", grid_sample, 11, floats, 2, "align_corners mode padding_mode"},
    {"RoiAlign", roi_align, 10, floats, 3,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale"},
};

}  // namespace

std::span<const Operator> sampling_operators() { return kSamplingOperators; }

}  // namespace tenscope::detail::onnx
