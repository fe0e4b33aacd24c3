#include "cpu/simd/stem_patches.hpp"

namespace tenscope::detail::cpu {

StemPatches::StemPatches(const Target& target, const Conv2dOptions& options,
                         const ConvShapes& shapes, const Shape& strides, bool winograd,
                         ScratchLayout& scratch)
    : simd_(target.simd),
      options_(options),
      at_(shapes),
      strides_(strides),
      band_lines_(winograd ? kStemLines : 1),
      bands_(divide_up(at_.out[2], band_lines_)),
      input_lines_(winograd ? 2 * kStemPoints : at_.weight[2]),
      plane_width_(round_up(std::max(at_.in[3] + options_.padding.width,
                                     (at_.out[3] - 1) * options_.stride.width +
                                         (at_.weight[3] - 1) * options_.dilation.width + 1),
                            16)),
      planes_(scratch.add<float>(input_lines_ * line_size(), target.threads)) {
  const auto add_offset = [&](int64_t line, int64_t channel, int64_t x) {
    offsets_.push_back(line * line_size() + channel * plane_width_ + x * options_.dilation.width);
  };
  // In the order of the weights.
  const int64_t line_taps = at_.in[1] * at_.weight[3];
  for (int64_t line = 0; line < (winograd ? 2 : input_lines_); ++line) {
    for (int64_t i = 0; i < line_taps; ++i) {
      winograd ? add_offset(line, i / at_.weight[3], i % at_.weight[3])
               : add_offset(line, i % at_.in[1], i / at_.in[1]);
    }
  }
}

float* StemPatches::copy(const Launch& launch, int64_t band, int worker) const {
  const int64_t advance = band_lines_ * options_.stride.height;
  const int64_t top = band % bands_ * advance - options_.padding.height;
  const int64_t width = at_.in[3];
  const int64_t left = options_.padding.width;
  const float* image = launch.input(ProductOp::kX) + band / bands_ * strides_[0];
  float* to = planes_.in(launch, worker);
  for (int64_t line = 0; line < input_lines_; ++line) {
    const int64_t y = top + line * options_.dilation.height;
    const bool inside = y >= 0 && y < at_.in[2];
    for (int64_t channel = 0; channel < at_.in[1]; ++channel, to += plane_width_) {
      std::fill_n(to, inside ? left : plane_width_, 0.0F);
      if (!inside) continue;
      const float* from = image + channel * strides_[1] + y * strides_[2];
      if (const int64_t step = strides_[3]; step == 1) {
        std::copy_n(from, width, to + left);
      } else {
        for (int64_t x = 0; x < width; ++x) to[left + x] = from[x * step];
      }
      std::fill(to + left + width, to + plane_width_, 0.0F);
    }
  }
  return planes_.in(launch, worker);
}

PrefetchRange StemPatches::lines_after(const Launch& launch, int64_t band) const {
  const int64_t advance = band_lines_ * options_.stride.height;
  const int64_t end = band % bands_ * advance - options_.padding.height +
                      (input_lines_ - 1) * options_.dilation.height + 1;
  const bool is_planar = strides_[1] > strides_[2];
  return {launch.input(ProductOp::kX) + band / bands_ * strides_[0] + end * strides_[2],
          advance * strides_[2], is_planar ? at_.in[1] : 1, strides_[1]};
}

GemmBlock StemPatches::product(const float* planes, const float* panels) const {
  const int64_t depth = std::ssize(offsets_);
  return {.rows = at_.out[3],
          .columns = at_.out[1],
          .length = depth,
          .a = planes,
          .a_stride = options_.stride.width,
          .a_offsets = offsets_.data(),
          .panels = panels,
          .panel_stride = depth * simd_.panel_width,
          .out_stride = at_.out[1]};
}

}  // namespace tenscope::detail::cpu
