// Resize: along each axis, a result is a weighted sum of a few elements.
#include <cmath>

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/resampling.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

enum : uint8_t { kX, kRegion, kScales, kSizes };
// Before opset 11, a nearest pixel is the floor when enlarging, and else the ceiling.
constexpr std::string_view kTowardsInput = "by scale";
constexpr std::string_view kCrop = "tf_crop_and_resize";

struct Filter {
  explicit Filter(const NodeCall& call)
      : mode(call.choice("mode", {"nearest", "linear", "cubic"})),
        coordinates(call.choice("coordinate_transformation_mode",
                                {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                 "align_corners", "asymmetric", "tf_half_pixel_for_nn", kCrop})),
        rounding(call.choice("nearest_mode",
                             {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_a(call.real("cubic_coeff_a", -0.75F)),
        antialias(call.flag("antialias")),
        exclude_outside(call.flag("exclude_outside")) {
    if (call.opset() >= 11 && call.node().op == "Resize") return;
    coordinates = "asymmetric";
    rounding = kTowardsInput;
  }

  double weight(double distance) const {
    const double d = std::abs(distance);
    if (mode == "linear") return std::max(1 - d, 0.0);
    if (d <= 1) return ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1;
    return d < 2 ? (((d - 5) * d + 8) * d - 4) * cubic_a : 0;
  }

  double nearest(double position, double scale) const {
    if (rounding == kTowardsInput) return scale < 1 ? std::ceil(position) : std::floor(position);
    if (rounding == "floor") return std::floor(position);
    if (rounding == "ceil") return std::ceil(position);
    return rounding == "round_prefer_ceil" ? std::floor(position + 0.5) : std::ceil(position - 0.5);
  }

  std::string_view mode;
  std::string_view coordinates;
  std::string_view rounding;
  double cubic_a;
  bool antialias;
  bool exclude_outside;
};

// The resizing of one axis.
struct Stretch {
  Filter filter;
  int64_t from = 0;
  int64_t to = 0;
  double scale = 1;
  double crop_begin = 0;
  double crop_end = 1;

  /// The choice of a nearest pixel turns on the last bit, so the quotient is rounded to the float
  /// that a scale is: 1 / 0.2F must be 5.
  double unscaled(double x) const {
    return filter.mode == "nearest" ? static_cast<float>(x / scale) : x / scale;
  }

  /// Where in the input a result lies.
  double position(int64_t index) const {
    const auto x = static_cast<double>(index);
    const auto size = static_cast<double>(from);
    const double exact_length = scale * size;
    const double centred = unscaled(x + 0.5) - 0.5;
    const std::string_view how = filter.coordinates;
    if (how == "asymmetric") return unscaled(x);
    if (how == "tf_half_pixel_for_nn") return centred + 0.5;
    if (how == "pytorch_half_pixel") return to > 1 ? centred : 0;
    if (how == "half_pixel_symmetric") {
      return centred + size / 2 * (1 - static_cast<double>(to) / exact_length);
    }
    if (how == "half_pixel") return centred;
    const auto length = static_cast<double>(to);
    const double single = how == kCrop ? (size - 1) / 2 : 0;
    const double offset = to > 1 ? x * (size - 1) / (length - 1) : single;
    return crop_begin * (size - 1) + offset * (crop_end - crop_begin);
  }

  int64_t clamped(double index) const {
    return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(from - 1)));
  }

  /// Antialiasing widens the filter by the inverse of this.
  double sharpness() const { return filter.antialias ? std::min(scale, 1.0) : 1; }
  double radius() const { return std::ceil((filter.mode == "linear" ? 1 : 2) / sharpness()); }
  int64_t taps() const { return 2 * static_cast<int64_t>(radius()); }
  double tap(int64_t index, int64_t which) const {
    return std::floor(position(index)) - radius() + 1 + static_cast<double>(which);
  }

  void write_weights(std::span<float> weights) const {
    for (int64_t index = 0; index < to; ++index) {
      const std::span<float> row = weights.subspan(index * taps(), taps());
      double total = 0;
      for (int64_t which = 0; which < taps(); ++which) {
        const double at = tap(index, which);
        const bool excluded = filter.exclude_outside && static_cast<double>(clamped(at)) != at;
        row[which] =
            excluded ? 0 : static_cast<float>(filter.weight((at - position(index)) * sharpness()));
        total += row[which];
      }
      for (float& weight : row) weight = total == 0 ? 0 : static_cast<float>(weight / total);
    }
  }
};

Taps taps_of(const Stretch& how) {
  if (how.filter.mode == "nearest") {
    return {integer_table({how.to, 1}, [how](int64_t i) {
      return how.clamped(how.filter.nearest(how.position(i), how.scale));
    })};
  }
  const Shape shape{how.to, how.taps()};
  return {
      integer_table(
          shape, [how](int64_t i) { return how.clamped(how.tap(i / how.taps(), i % how.taps())); }),
      make_constant(shape, [how](std::span<float> to) { how.write_weights(to); })};
}

// Before opset 11 there is no region, and before 9 the scales are an attribute.
std::vector<float> scales_of(const NodeCall& call) {
  if (const Attribute* it = call.attribute("scales", Attribute::Kind::reals)) return it->reals;
  const size_t index = call.opset() >= 11 && call.node().op == "Resize" ? kScales : 1;
  // Opset 11 has an empty tensor for the one that is left out.
  return call.has(index) && call[index].elements() > 0 ? call.known_reals(index)
                                                       : std::vector<float>();
}

void set_scales(const NodeCall& call, std::vector<Stretch>& stretches) {
  const std::vector<float> scales = scales_of(call);
  require_count("scales", scales.size(), stretches.size());
  for (size_t i = 0; i < scales.size(); ++i) {
    const float length = static_cast<float>(stretches[i].from) * scales[i];
    if (!(length >= (stretches[i].from == 0 ? 0.0F : 1.0F) && length < 0x1p30F))
      refuse("a scale of {} is out of range", scales[i]);
    stretches[i].scale = scales[i];
    stretches[i].to = static_cast<int64_t>(length);
  }
}

void set_sizes(const NodeCall& call, std::vector<Stretch>& stretches) {
  const Integers sizes = call.known_integers(kSizes);
  require_count("sizes", sizes.size(), stretches.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    stretches[i].to = checked_size("a size", sizes[i], stretches[i].from == 0 ? 0 : 1);
    if (stretches[i].from == 0) {
      if (sizes[i] != 0) refuse("an empty axis cannot grow to {}", sizes[i]);
      continue;
    }
    stretches[i].scale = static_cast<double>(sizes[i]) / static_cast<double>(stretches[i].from);
  }
  const auto policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch") return;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = policy == "not_larger" ? least.scale : most.scale;
    const double length = stretch.scale * static_cast<double>(stretch.from);
    stretch.to = checked_size("a size", std::llround(length), 1);
  }
}

void set_region(const NodeCall& call, std::vector<Stretch>& stretches) {
  const std::vector<float> region = call.known_reals(kRegion);
  require_count("roi", region.size(), 2 * stretches.size());
  for (size_t i = 0; i < stretches.size(); ++i) {
    stretches[i].crop_begin = region[i];
    stretches[i].crop_end = region[stretches.size() + i];
    if (!std::isfinite(stretches[i].crop_end - region[i])) refuse("roi is not finite");
  }
}

Results resize(const NodeCall& call) {
  Tensor x = call[kX];
  const Filter filter(call);
  const std::vector<int> axes = axes_or_all(call.integers("axes"), x.rank());
  std::vector<Stretch> stretches;
  stretches.reserve(axes.size());
  for (const int axis : axes)
    stretches.push_back({filter, checked_size("a size", x.size(axis), 0)});
  const bool has_sizes = call.has(kSizes) && call[kSizes].elements() > 0;
  if (has_sizes != scales_of(call).empty()) refuse("it needs either scales or sizes");
  (has_sizes ? set_sizes : set_scales)(call, stretches);
  if (x.elements() == 0) {
    Shape shape = x.shape();
    for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = stretches[i].to;
    return scalar_like(x, 0).expand(shape);
  }
  const bool crops = filter.coordinates == kCrop;
  if (crops) set_region(call, stretches);

  std::map<int, Taps> taps;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Stretch& how = stretches[i];
    if (how.scale != 1 || how.crop_begin != 0 || how.crop_end != 1) taps[axes[i]] = taps_of(how);
  }
  if (filter.mode == "nearest" || is_floating(x.dtype())) {
    x = resampled(x, "resize", taps);
  } else {
    x = evaluate(Function::round, resampled(x.to(DType::f32), "resize", taps)).to(x.dtype());
  }
  for (size_t i = 0; crops && i < axes.size(); ++i) {
    const Tensor inside = integer_table({stretches[i].to}, [how = stretches[i]](int64_t index) {
      return how.position(index) >= 0 && how.position(index) <= static_cast<double>(how.from - 1);
    });
    x = where(along_axis(inside.to(DType::boolean), axes[i], x.rank()), x,
              scalar_like(x, call.real("extrapolation_value", 0)));
  }
  return x;
}

constexpr Operator kResizeOperators[] = {
    {"Resize", resize, 10, Operator::Takes::anything, 4,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
     "extrapolation_value keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", resize, 7, Operator::Takes::anything, 2, "mode scales"},
};

}  // namespace

std::span<const Operator> resize_operators() { return kResizeOperators; }

}  // namespace tenscope::detail::onnx
