// A stem is computed a band of lines at a time. A worker copies the band's input, padded, into
// planes, where a table of offsets finds each element of a patch. With so few channels, that beats
// a table of pointers to the patch's lines.
//
// A window of 7 or 8 lines with stride 2 is two windows of 4 with stride 1, on the even and the odd
// lines. Winograd's F(3, 4) down the columns then gives 3 lines of the result for the products of
// under two.
#include "cpu/simd/stem.hpp"

#include <utility>

#include "cpu/product.hpp"
#include "cpu/simd/pack.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cpu {
namespace {

constexpr int64_t kStemPoints = 6;
constexpr int64_t kStemTaps = 4;
constexpr int64_t kStemLines = kStemPoints - kStemTaps + 1;

struct StemShapes {
  StemShapes(const Conv2dOp& op, const Operands& operands)
      : in(operands.inputs[ProductOp::kX].shape()),
        weight(operands.inputs[ProductOp::kWeight].shape()),
        out(op.infer(operands.inputs).front().shape) {}

  /// The depth of Winograd's product at a point. The last needs the fourth tap alone, which the odd
  /// lines of a window of 7 lack.
  int64_t depth_at(int64_t point) const {
    return (point == kStemPoints - 1 ? weight[2] - 6 : 2) * weight[1] * weight[3];
  }
  int64_t winograd_macs() const {
    const int64_t depths = (kStemPoints - 1) * depth_at(0) + depth_at(kStemPoints - 1);
    return out[0] * divide_up(out[2], kStemLines) * out[3] * out[1] * depths;
  }

  Shape in;
  Shape weight;
  /// Before pooling.
  Shape out;
};

// [out, in, 7 or 8, width] to [point, out, parity of the line * in * width].
Tensor at_stem_points(const Tensor& weight) {
  // The taps' powers of each point, scaled to suit winograd-inl.hpp.
  constexpr std::array<float, kStemPoints* kStemTaps> kFactors = {
      1.F / 4,  0,         0,        0,         // 0
      -1.F / 6, -1.F / 6,  -1.F / 6, -1.F / 6,  // 1
      -1.F / 6, 1.F / 6,   -1.F / 6, 1.F / 6,   // -1
      1.F / 24, 1.F / 12,  1.F / 6,  1.F / 3,   // 2
      1.F / 24, -1.F / 12, 1.F / 6,  -1.F / 3,  // -2
      0,        0,         0,        1};        // infinity
  const auto bytes = std::as_bytes(std::span(kFactors));
  const Tensor factors =
      literal_constant({DType::f32, {kStemPoints, kStemTaps}}, {bytes.begin(), bytes.end()});
  const Shape& shape = weight.shape();
  const Tensor taps = pad(weight, {0, 0, 0, 0}, {0, 0, 2 * kStemTaps - shape[2], 0}, 0)
                          .reshape({shape[0], shape[1], kStemTaps, 2, shape[3]})
                          .permute({0, 3, 1, 4, 2});
  return linear(taps, factors).reshape({shape[0], -1, kStemPoints}).permute({2, 0, 1});
}

class Stem {
 public:
  Stem(const Conv2dOp& op, const Pool2dOp* pool, bool winograd, const Operands& operands,
       const Target& target)
      : simd_(target.simd),
        options_(op.options),
        activation_(op.activation),
        pool_(pool != nullptr ? std::optional(*pool) : std::nullopt),
        at_(op, operands),
        strides_(operands.inputs[ProductOp::kX].strides()),
        result_(operands.output().shape),
        threads_(target.threads),
        band_lines_(winograd ? kStemLines : 1),
        bands_(divide_up(at_.out[2], band_lines_)),
        input_lines_(winograd ? 2 * kStemPoints : at_.weight[2]),
        plane_width_(round_up(std::max(at_.in[3] + options_.padding.width,
                                       (at_.out[3] - 1) * options_.stride.width +
                                           (at_.weight[3] - 1) * options_.dilation.width + 1),
                              16)),
        line_size_(at_.out[3] * at_.out[1]),
        pixels_(at_.out[3], simd_.tuning.mr, divide_up(at_.out[3], simd_.tuning.stem_pixels)),
        slots_(pool_ ? divide_up(pool_->window.height - 1, band_lines_) + 1 : 0),
        items_(result_[0] * (pool_ ? result_[2] : bands_), 1,
               threads_ * simd_.tuning.tasks_per_thread),
        planes_(scratch_.add<float>(input_lines_ * at_.in[1] * plane_width_, threads_)),
        products_(scratch_.add<float>(winograd ? kStemPoints * pixels_.largest() * at_.out[1] : 0,
                                      threads_)),
        held_(scratch_.add<int64_t>(slots_, threads_)),
        held_bands_(scratch_.add<float>(band_lines_ * line_size_, slots_ * threads_)),
        maxima_(scratch_.add<float>(pool_ ? line_size_ : 0, threads_)) {
    const auto add_offset = [&](int64_t line, int64_t channel, int64_t x) {
      offsets_.push_back((line * at_.in[1] + channel) * plane_width_ + x * options_.dilation.width);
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

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    for (int worker = 0; worker < threads_; ++worker) {
      std::fill_n(held_.in(launch, worker), slots_, -1);
    }
    parallel_for(launch, items_.parts(), [&](int64_t task, int worker) {
      for (int64_t item = items_[task].begin; item < items_[task].end; ++item) {
        if (pool_) {
          pool_line(launch, item, worker);
        } else {
          const int64_t line = item / bands_ * at_.out[2] + item % bands_ * band_lines_;
          convolve(launch, item, launch.output() + line * line_size_, worker);
        }
      }
    });
  }

 private:
  bool is_winograd() const { return band_lines_ > 1; }

  // For the next band. It may lie past the end of the images.
  void prefetch_line(const float* line) const {
    for (int64_t x = 0; x < at_.in[3]; x += 16) __builtin_prefetch(line + x, 0, 2);
  }

  // As [line, channel, padded width].
  void copy_planes(const Launch& launch, int64_t band, float* to) const {
    const int64_t top =
        band % bands_ * band_lines_ * options_.stride.height - options_.padding.height;
    const int64_t width = at_.in[3];
    const int64_t left = options_.padding.width;
    const int64_t advance = band_lines_ * options_.stride.height;
    const float* image = launch.input(ProductOp::kX) + band / bands_ * strides_[0];
    for (int64_t line = 0; line < input_lines_; ++line) {
      const int64_t y = top + line * options_.dilation.height;
      const bool inside = y >= 0 && y < at_.in[2];
      for (int64_t channel = 0; channel < at_.in[1]; ++channel, to += plane_width_) {
        std::fill_n(to, inside ? left : plane_width_, 0.0F);
        if (!inside) continue;
        const float* from = image + channel * strides_[1] + y * strides_[2];
        if (const int64_t step = strides_[3]; step == 1) {
          if (line + advance >= input_lines_) prefetch_line(from + advance * strides_[2]);
          std::copy_n(from, width, to + left);
        } else {
          for (int64_t x = 0; x < width; ++x) to[left + x] = from[x * step];
        }
        std::fill(to + left + width, to + plane_width_, 0.0F);
      }
    }
  }

  // Bands are counted through all images.
  void convolve(const Launch& launch, int64_t band, float* out, int worker) const {
    float* planes = planes_.in(launch, worker);
    copy_planes(launch, band, planes);
    const int64_t columns = at_.out[1];
    const int64_t depth = std::ssize(offsets_);
    GemmBlock block{.rows = at_.out[3],
                    .columns = columns,
                    .length = depth,
                    .a = planes,
                    .a_stride = options_.stride.width,
                    .a_offsets = offsets_.data(),
                    .panels = launch.input(ProductOp::kWeight),
                    .panel_stride = depth * simd_.panel_width,
                    .b_stride = simd_.panel_width,
                    .out = out,
                    .out_stride = columns,
                    .bias = launch.input(ProductOp::kBias),
                    .activation = activation_};
    if (!is_winograd()) return simd_.gemm(block);

    const int64_t point_size = 2 * at_.in[1] * plane_width_;
    simd_.winograd_lines.transform_input(planes, point_size);
    float* products = products_.in(launch, worker);
    const int64_t lines = std::min(kStemLines, at_.out[2] - band % bands_ * kStemLines);
    block.activation = Activation::none;
    block.out_is_cached = true;
    for (int64_t part = 0; part < pixels_.parts(); ++part) {
      const Range pixels = pixels_[part];
      block.rows = pixels.size();
      for (int64_t point = 0; point < kStemPoints; ++point) {
        block.length = at_.depth_at(point);
        block.a = planes + point * point_size + pixels.begin * block.a_stride;
        block.panels =
            launch.input(ProductOp::kWeight) + point * round_up(columns, simd_.panel_width) * depth;
        block.out = products + point * block.rows * columns;
        // Each line of the result takes this point's product once.
        block.bias = point == 1 ? launch.input(ProductOp::kBias) : nullptr;
        simd_.gemm(block);
      }
      simd_.winograd_lines.transform_output({products, block.rows * columns, activation_,
                                             out + pixels.begin * columns, line_size_, lines});
    }
  }

  // A worker keeps the last bands that it computed, which its next lines mostly need again.
  const float* line_of(const Launch& launch, int64_t image, int64_t y, int worker) const {
    const int64_t band = image * bands_ + y / band_lines_;
    const int64_t slot = band % slots_;
    float* lines = held_bands_.in(launch, worker * slots_ + slot);
    if (std::exchange(held_.in(launch, worker)[slot], band) != band) {
      convolve(launch, band, lines, worker);
    }
    return lines + y % band_lines_ * line_size_;
  }

  void pool_line(const Launch& launch, int64_t line, int worker) const {
    std::array<const float*, kMostStemPool> rows;
    const auto maximum = [&](Range window, auto row_at_index, std::span<float> out) {
      for (int64_t i = 0; i < window.size(); ++i) rows[i] = row_at_index(window.begin + i);
      simd_.rows.combine(Reduction::max, std::span(rows).first(window.size()), 1, out);
    };
    const Pool2dOp& pool = *pool_;
    const int64_t columns = at_.out[1];
    float* maxima = maxima_.in(launch, worker);
    const int64_t top = line % result_[2] * pool.stride.height - pool.padding.height;
    maximum(
        {std::max<int64_t>(top, 0), std::min(top + pool.window.height, at_.out[2])},
        [&](int64_t y) { return line_of(launch, line / result_[2], y, worker); },
        row_at(maxima, line_size_));
    for (int64_t column = 0; column < result_[3]; ++column) {
      const int64_t left = column * pool.stride.width - pool.padding.width;
      maximum(
          {std::max<int64_t>(left, 0), std::min(left + pool.window.width, at_.out[3])},
          [&](int64_t x) { return maxima + x * columns; },
          row_at(launch.output() + (line * result_[3] + column) * columns, columns));
    }
  }

  const SimdKernels& simd_;
  Conv2dOptions options_;
  Activation activation_;
  std::optional<Pool2dOp> pool_;
  StemShapes at_;
  Shape strides_;
  Shape result_;
  int threads_;
  int64_t band_lines_;
  /// Of an image.
  int64_t bands_;
  int64_t input_lines_;
  int64_t plane_width_;
  int64_t line_size_;
  Split pixels_;
  int64_t slots_;
  /// Pooled lines, or else bands.
  Split items_;
  std::vector<int64_t> offsets_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> planes_;
  ScratchLayout::Array<float> products_;
  ScratchLayout::Array<int64_t> held_;
  ScratchLayout::Array<float> held_bands_;
  ScratchLayout::Array<float> maxima_;
};

Conv2dOp convolution_of(const Conv2dOp& op) { return op; }
Conv2dOp convolution_of(const PooledStemOp& op) { return op.convolution; }
const Pool2dOp* pool_of(const Conv2dOp& /*op*/) { return nullptr; }
const Pool2dOp* pool_of(const PooledStemOp& op) { return &op.pool; }

template <class Kind>
bool suits_stem(const Kind& op, const Operands& operands, const Target& target) {
  const Shape& out = operands.output().shape;
  return is_stem(convolution_of(op), operands.inputs, out[0] * out[2], target);
}

template <class Kind>
bool suits_stem_winograd(const Kind& op, const Operands& operands, const Target& target) {
  const Conv2dOptions options = convolution_of(op).options;
  const Tensor& weight = operands.inputs[ProductOp::kWeight];
  return suits_stem(op, operands, target) && !target.reproducible && is_constant(weight) &&
         divide_up(weight.size(2), 2) == kStemTaps && options.stride.height == 2 &&
         options.dilation.height == 1 && weight.size(0) % kWinogradChannels == 0;
}

template <class Kind>
Work estimate_stem_winograd(const Kind& op, const Operands& operands, const Target& /*target*/) {
  return {2 * static_cast<double>(StemShapes(convolution_of(op), operands).winograd_macs())};
}

template <bool kWinograd, class Kind>
Kernel build_stem(const Kind& op, Operands& operands, const Target& target) {
  const Stem run(convolution_of(op), pool_of(op), kWinograd, operands, target);
  Kernel kernel{run, channels_last(), run.scratch_bytes()};
  Tensor& weight = operands.inputs[ProductOp::kWeight];
  if (kWinograd) {
    kernel.executed_flops = 2 * StemShapes(convolution_of(op), operands).winograd_macs() +
                            op.cost(operands.inputs, operands.output().shape).elementwise_flops;
  }
  weight = kWinograd ? at_stem_points(weight)
                     : weight.permute(channels_last()).flatten(1, operands.where);
  operands.transform(ProductOp::kWeight, make_pack_op(target.simd.panel_width));
  operands.require_row_major(ProductOp::kBias);
  return kernel;
}

template <class Kind>
void add_stem_algorithms(Algorithms& table) {
  using enum Accepts;
  table.add<Kind>({"stem", build_stem<false>, floats, suits_stem});
  table.add<Kind>(
      {"stem_winograd", build_stem<true>, floats, suits_stem_winograd, estimate_stem_winograd});
}

}  // namespace

bool is_stem(const Conv2dOp& op, Inputs inputs, int64_t lines, const Target& target) {
  constexpr int64_t kFewChannels = 8;
  const Tuning& tuning = target.simd.tuning;
  const Shape& weight = inputs[ProductOp::kWeight].shape();
  return op.options.groups == 1 && weight[1] < kFewChannels && weight[3] > 1 &&
         weight.elements() > 0 && weight.elements() <= tuning.small_weight_elements &&
         weight.elements() / weight[0] <= tuning.kc && !inputs[ProductOp::kResidual].defined() &&
         inputs[ProductOp::kX].size(3) >= tuning.least_fused_width * op.options.stride.width &&
         lines >= tuning.least_fused_lines * target.threads;
}

void add_stem(Algorithms& table) {
  add_stem_algorithms<Conv2dOp>(table);
  add_stem_algorithms<PooledStemOp>(table);
}

}  // namespace tenscope::detail::cpu
