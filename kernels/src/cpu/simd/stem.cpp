// A stem is computed a band of lines at a time, and pooled on the way.
//
// A window of 7 or 8 lines with stride 2 is two windows of 4 with stride 1, on the even and the odd
// lines. Winograd's F(3, 4) down the columns then gives 3 lines of the result for the products of
// under two.
#include "cpu/simd/stem.hpp"

#include <utility>

#include "cpu/product.hpp"
#include "cpu/simd/pack.hpp"
#include "cpu/simd/stem_patches.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::cpu {
namespace {

// `out` is before pooling.
struct StemShapes : ConvShapes {
  StemShapes(const Conv2dOp& op, const Operands& operands)
      : ConvShapes{operands.inputs[ProductOp::kX].shape(),
                   operands.inputs[ProductOp::kWeight].shape(),
                   op.infer(operands.inputs).front().shape} {}

  /// The depth of Winograd's product at a point. The last needs the fourth tap alone, which the odd
  /// lines of a window of 7 lack.
  int64_t depth_at(int64_t point) const {
    return (point == kStemPoints - 1 ? weight[2] - 6 : 2) * weight[1] * weight[3];
  }
  int64_t winograd_macs() const {
    const int64_t depths = (kStemPoints - 1) * depth_at(0) + depth_at(kStemPoints - 1);
    return out[0] * divide_up(out[2], kStemLines) * out[3] * out[1] * depths;
  }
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
        activation_(op.activation),
        pool_(pool != nullptr ? std::optional(*pool) : std::nullopt),
        at_(op, operands),
        result_(operands.output().shape),
        threads_(target.threads),
        patches_(target, op.options, at_, operands.inputs[ProductOp::kX].strides(), winograd,
                 scratch_),
        band_lines_(patches_.band_lines()),
        bands_(patches_.bands()),
        line_size_(at_.out[3] * at_.out[1]),
        pixels_(at_.out[3], simd_.tuning.mr, divide_up(at_.out[3], simd_.tuning.stem_pixels)),
        slots_(pool_ ? divide_up(pool_->window.height - 1, band_lines_) + 1 : 0),
        items_(result_[0] * (pool_ ? result_[2] : bands_), 1,
               threads_ * simd_.tuning.tasks_per_thread),
        products_(scratch_.add<float>(winograd ? kStemPoints * pixels_.largest() * at_.out[1] : 0,
                                      threads_)),
        held_(scratch_.add<int64_t>(slots_, threads_)),
        held_bands_(scratch_.add<float>(band_lines_ * line_size_, slots_ * threads_)),
        maxima_(scratch_.add<float>(pool_ ? line_size_ : 0, threads_)) {}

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

  // Bands are counted through all images.
  void convolve(const Launch& launch, int64_t band, float* out, int worker) const {
    float* planes = patches_.copy(launch, band, worker);
    GemmBlock block = patches_.product(planes, launch.input(ProductOp::kWeight));
    block.out = out;
    block.bias = launch.input(ProductOp::kBias);
    block.activation = activation_;
    block.prefetch[0] = patches_.lines_after(launch, band);
    if (!is_winograd()) return simd_.gemm(block);

    const int64_t columns = block.columns;
    const int64_t depth = block.length;
    const int64_t point_size = 2 * patches_.line_size();
    simd_.winograd_lines.transform_input(planes, point_size);
    float* products = products_.in(launch, worker);
    const int64_t lines = std::min(kStemLines, at_.out[2] - band % bands_ * kStemLines);
    block.activation = Activation::none;
    block.out_is_cached = true;
    block.prefetch[0].elements =
        divide_up(block.prefetch[0].elements, pixels_.parts() * kStemPoints);
    for (int64_t part = 0; part < pixels_.parts(); ++part) {
      const Range pixels = pixels_[part];
      block.rows = pixels.size();
      for (int64_t point = 0; point < kStemPoints; ++point) {
        block.length = at_.depth_at(point);
        block.a = planes + point * point_size + pixels.begin * block.a_stride;
        block.panels =
            launch.input(ProductOp::kWeight) + point * Packing(simd_).padded(columns) * depth;
        block.out = products + point * block.rows * columns;
        // Each line of the result takes this point's product once.
        block.bias = point == 1 ? launch.input(ProductOp::kBias) : nullptr;
        simd_.gemm(block);
        block.prefetch[0].first += block.prefetch[0].elements;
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
  Activation activation_;
  std::optional<Pool2dOp> pool_;
  StemShapes at_;
  Shape result_;
  int threads_;
  ScratchLayout scratch_;
  StemPatches patches_;
  int64_t band_lines_;
  /// Of an image.
  int64_t bands_;
  int64_t line_size_;
  Split pixels_;
  int64_t slots_;
  /// Pooled lines, or else bands.
  Split items_;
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
  operands.transform(ProductOp::kWeight, make_pack_op(target.simd));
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
