// Resizing, padding from the image itself, and sampling at a grid's places.
#include <cstring>

#include "cpu/algorithms.hpp"
#include "cpu/element_types.hpp"
#include "grid_taps.hpp"

namespace tenscope::detail::cpu {
namespace {

// Row-major images are planes whose pixels have one element. Channels-last ones are planes too.
class Resampler {
 public:
  Resampler(const Operands& operands, bool channels_inside, const Target& target)
      : rows_(target.simd.shared),
        in_(operands.inputs[ResampleOp::kX].shape()),
        out_(operands.output().shape),
        pixel_(channels_inside ? in_[1] : 1),
        line_taps_(operands.inputs[ResampleOp::kLines].size(1)),
        column_taps_(operands.inputs[ResampleOp::kColumns].size(1)),
        lines_(out_.elements() / line_size(), 1,
               std::min(divide_up(out_.elements(), kTaskElements),
                        target.threads * target.simd.tuning.tasks_per_thread)) {
    if (!operands.inputs[ResampleOp::kLineWeights].defined()) return;
    widened_ = scratch_.add<float>(line_taps_ * line_size(), target.threads);
    held_ = scratch_.add<int64_t>(line_taps_, target.threads);
    lines_read_ = scratch_.add<const float*>(line_taps_, target.threads);
    pixels_read_ = scratch_.add<const float*>(column_taps_, target.threads);
  }

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  template <class T>
  void copy(const Launch& launch) const {
    const auto* columns = launch.input<int32_t>(ResampleOp::kColumns);
    const Range straight = longest_run(columns);
    bool doubles = pixel_ == 1 && out_[3] == 2 * in_[3];
    for (int64_t x = 0; doubles && x < out_[3]; ++x) doubles = columns[x] == x / 2;
    parallel_for(launch, lines_.parts(), [&](int64_t task, int /*worker*/) {
      const T* last = nullptr;
      for (int64_t line = lines_[task].begin; line < lines_[task].end; ++line) {
        const T* from = launch.input<T>(ResampleOp::kX) + source(launch, line, 0) * in_[3] * pixel_;
        T* to = launch.output<T>() + line * line_size();
        if (std::exchange(last, from) == from) {
          std::copy_n(to - line_size(), line_size(), to);
          continue;
        }
        if (doubles) {
          for (int64_t x = 0, end = in_[3]; x < end; ++x) to[2 * x] = to[2 * x + 1] = from[x];
          continue;
        }
        std::copy_n(from + columns[straight.begin] * pixel_, straight.size() * pixel_,
                    to + straight.begin * pixel_);
        for (const Range rest : {Range{0, straight.begin}, Range{straight.end, out_[3]}}) {
          for (int64_t x = rest.begin; pixel_ == 1 && x < rest.end; ++x) to[x] = from[columns[x]];
          for (int64_t x = rest.begin; pixel_ > 1 && x < rest.end; ++x) {
            std::copy_n(from + columns[x] * pixel_, pixel_, to + x * pixel_);
          }
        }
      }
    });
  }

  // A worker keeps the last lines that it widened, which its next results mostly need again.
  void interpolate(const Launch& launch) const {
    parallel_for(launch, lines_.parts(), [&](int64_t task, int worker) {
      int64_t* held = held_.in(launch, worker);
      const float** read = lines_read_.in(launch, worker);
      std::fill_n(held, line_taps_, -1);
      for (int64_t line = lines_[task].begin; line < lines_[task].end; ++line) {
        for (int64_t tap = 0; tap < line_taps_; ++tap) {
          const int64_t index = source(launch, line, tap);
          float* slot = widened_.in(launch, worker) + index % line_taps_ * line_size();
          if (std::exchange(held[index % line_taps_], index) != index) {
            widen(launch, launch.input(ResampleOp::kX) + index * in_[3] * pixel_, slot, worker);
          }
          read[tap] = slot;
        }
        rows_.blend({read, read + line_taps_},
                    launch.input(ResampleOp::kLineWeights) + line % out_[2] * line_taps_,
                    row_at(launch.output() + line * line_size(), line_size()));
      }
    });
  }

 private:
  int64_t line_size() const { return out_[3] * pixel_; }

  // Lines are counted through all planes.
  int64_t source(const Launch& launch, int64_t line, int64_t tap) const {
    return line / out_[2] * in_[2] +
           launch.input<int32_t>(ResampleOp::kLines)[line % out_[2] * line_taps_ + tap];
  }

  // Of results whose sources are neighbours too, as the middle of a padded line is.
  Range longest_run(const int32_t* columns) const {
    Range longest{0, 1};
    for (int64_t x = 1, begin = 0; x < out_[3]; ++x) {
      if (columns[x] != columns[x - 1] + 1) begin = x;
      if (x + 1 - begin > longest.size()) longest = {begin, x + 1};
    }
    return longest;
  }

  void widen(const Launch& launch, const float* from, float* to, int worker) const {
    const auto* columns = launch.input<int32_t>(ResampleOp::kColumns);
    const float* weights = launch.input(ResampleOp::kColumnWeights);
    const auto one_by_one = [&](auto taps) {
      for (int64_t x = 0, end = out_[3]; x < end; ++x, columns += taps, weights += taps) {
        float sum = from[columns[0]] * weights[0];
        for (int64_t tap = 1; tap < taps; ++tap) sum += from[columns[tap]] * weights[tap];
        to[x] = sum;
      }
    };
    if (pixel_ == 1 && column_taps_ == 2) return one_by_one(std::integral_constant<int64_t, 2>());
    if (pixel_ == 1) return one_by_one(column_taps_);
    const float** read = pixels_read_.in(launch, worker);
    for (int64_t x = 0; x < out_[3]; ++x, weights += column_taps_) {
      for (int64_t tap = 0; tap < column_taps_; ++tap) read[tap] = from + *columns++ * pixel_;
      rows_.blend({read, read + column_taps_}, weights, row_at(to + x * pixel_, pixel_));
    }
  }

  const SharedRows& rows_;
  Shape in_;
  Shape out_;
  /// Its elements.
  int64_t pixel_;
  int64_t line_taps_;
  int64_t column_taps_;
  Split lines_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> widened_;
  ScratchLayout::Array<int64_t> held_;
  ScratchLayout::Array<const float*> lines_read_, pixels_read_;
};

Kernel build_resample(const ResampleOp& /*op*/, Operands& operands, const Target& target) {
  const bool channels_inside = has_channels_inside(operands.inputs[ResampleOp::kX]);
  const Order order = channels_inside ? channels_last() : row_major(4);
  const DType dtype = operands.output().dtype;
  operands.require(ResampleOp::kX, order, dtype);
  const Resampler resampler(operands, channels_inside, target);
  const auto method = operands.inputs[ResampleOp::kLineWeights].defined()
                          ? &Resampler::interpolate
                          : with_bits_of(dtype, []<class T>(T) { return &Resampler::copy<T>; });
  return {std::bind_front(method, resampler), order, resampler.scratch_bytes()};
}

// The pixels of a channels-last image that one place reads, and their weights.
struct Neighbours {
  Neighbours(const GridSampling& how, const Shape& shape, const float* image, const float* place) {
    pixels[0] = image;
    weights[0] = 1;
    int64_t stride = shape[1];
    for (int axis = shape.rank() - 1; axis >= 2; stride *= shape[axis--]) {
      const GridTaps taps(how, *place++, shape[axis]);
      const size_t before = std::exchange(count, 0);
      // Each tap's copies go after the others', and those of the first, which overwrite, come last.
      std::array<std::pair<int64_t, float>, 4> inside;
      size_t found = 0;
      for (int tap = 0; tap < taps.count; ++tap) {
        if (const int64_t index = taps.index(tap); index >= 0) {
          inside[found++] = {index * stride, taps.weight(tap)};
        }
      }
      for (count = found * before; found-- > 0;) {
        for (size_t i = 0; i < before; ++i) {
          pixels[found * before + i] = pixels[i] + inside[found].first;
          weights[found * before + i] = weights[i] * inside[found].second;
        }
      }
    }
  }

  std::array<const float*, 64> pixels;
  std::array<float, 64> weights;
  size_t count = 1;
};

Kernel build_grid_sample(const GridSampleOp& op, Operands& operands, const Target& target) {
  const Shape shape = operands.inputs[0].shape();
  const Order order = channels_last(shape.rank());
  operands.require(0, order);
  operands.require_row_major(1);
  const int64_t places = operands.output().shape.elements() / shape[1];
  const auto run = [=, how = op.how, &rows = target.simd.shared](const Launch& launch) {
    const int64_t image_size = shape.elements() / shape[0];
    for_each_item(launch, places, 4 * shape[1] + 32, [&](int64_t place) {
      const Neighbours read(how, shape, launch.input(0) + place / (places / shape[0]) * image_size,
                            launch.input(1) + place * (shape.rank() - 2));
      rows.blend(std::span(read.pixels).first(read.count), read.weights.data(),
                 row_at(launch.output() + place * shape[1], shape[1]));
    });
  };
  return {run, order};
}

}  // namespace

void add_sampling(Algorithms& table) {
  table.add<ResampleOp>({"resample", build_resample, Accepts::numbers});
  table.add<GridSampleOp>({"simd", build_grid_sample});
}

}  // namespace tenscope::detail::cpu
