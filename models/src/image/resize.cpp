#include "image/resize.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

using Filter = Preprocessing::Filter;

constexpr int32_t kUnitWeight = 1 << kWeightBits;
/// Multiply-adds that repay handing a task to another thread.
constexpr int64_t kTaskWork = 1 << 17;

/// A function of the distance from the centre, for distances below `radius`.
struct FilterKernel {
  double radius;
  double (*at)(double distance);
};

double triangle(double x) { return 1 - x; }

/// Keys' cubic with a = -1/2.
double cubic(double x) {
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
}

double sinc(double x) {
  const double angle = x * std::numbers::pi;
  return x == 0 ? 1 : std::sin(angle) / angle;
}

double lanczos3(double x) { return sinc(x) * sinc(x / 3); }

FilterKernel kernel_of(Filter filter) {
  if (filter == Filter::bicubic) return {2, cubic};
  if (filter == Filter::lanczos) return {3, lanczos3};
  return {1, triangle};
}

void add_nearest_taps(AxisTaps& taps, int64_t length, const AxisWindow& window) {
  const double step = static_cast<double>(length) / static_cast<double>(window.scaled);
  // Pillow adds the steps up, and its rounding decides the centres that fall between two pixels.
  // We do the same, from a bounded distance before the window.
  constexpr int64_t kMaxLead = 1 << 20;
  const int64_t start = std::max<int64_t>(window.first - kMaxLead, 0);
  double centre = (static_cast<double>(start) + 0.5) * step;
  for (int64_t i = start; i < window.first + window.count; ++i, centre += step) {
    if (i < window.first) continue;
    taps.pixels.push_back(
        {std::min(static_cast<int64_t>(centre), length - 1), 1, i - window.first});
    taps.weights.push_back(kUnitWeight);
  }
}

void add_taps_around(AxisTaps& taps, double centre, double stretch, const FilterKernel& kernel,
                     int64_t length) {
  const auto edge = [&](double offset) {
    return std::clamp<int64_t>(std::llround(centre + offset), 0, length);
  };
  const auto weight = [&](int64_t i) {
    const double distance = std::abs(static_cast<double>(i) - centre + 0.5) / stretch;
    return distance < kernel.radius ? kernel.at(distance) : 0;
  };
  const int64_t first = edge(-kernel.radius * stretch);
  const int64_t end = edge(kernel.radius * stretch);
  taps.pixels.push_back({first, end - first, std::ssize(taps.weights)});
  double total = 0;
  for (int64_t i = first; i < end; ++i) total += weight(i);
  for (int64_t i = first; i < end; ++i) {
    taps.weights.push_back(static_cast<int32_t>(std::lround(weight(i) / total * kUnitWeight)));
  }
}

/// Calls `body(item, worker)` for each, in tasks that are worth a thread.
void for_each_share(Queue& queue, int64_t items, int64_t work_per_item,
                    FunctionRef<void(int64_t, int)> body) {
  const int64_t grain = divide_up(kTaskWork, work_per_item);
  queue.parallel_for(divide_up(items, grain), [&](int64_t task, int worker) {
    for (int64_t item = task * grain; item < std::min(items, (task + 1) * grain); ++item)
      body(item, worker);
  });
}

}  // namespace

int64_t bytes_per_pixel(Pixels::Format format) {
  switch (format) {
    case Pixels::Format::grey:
      return 1;
    case Pixels::Format::grey_alpha:
      return 2;
    case Pixels::Format::rgb:
    case Pixels::Format::bgr:
      return 3;
    case Pixels::Format::rgba:
    case Pixels::Format::bgra:
      return 4;
  }
  throw InvalidInput("the pixel format is none of those that there are");
}

void Resizer::Axis::set(int64_t input_length, const AxisWindow& output, Filter kind) {
  if (key == std::tuple(input_length, output, kind)) return;
  key = {};
  taps.pixels.clear();
  taps.weights.clear();
  if (kind == Filter::nearest) {
    add_nearest_taps(taps, input_length, output);
  } else {
    const double step = static_cast<double>(input_length) / static_cast<double>(output.scaled);
    for (int64_t i = output.first; i < output.first + output.count; ++i) {
      // Shrinking widens the kernel, so that every input pixel counts.
      add_taps_around(taps, (static_cast<double>(i) + 0.5) * step, std::max(step, 1.0),
                      kernel_of(kind), input_length);
    }
  }
  key = {input_length, output, kind};
}

// The kernel reads past the last pixel, and past the last row. So it gets a copy of its rows.
void Resizer::across(ByteRows source, int64_t count, int64_t pixel_bytes,
                     std::vector<uint8_t>& result, Queue& queue) {
  const AxisTaps& taps = columns_.taps;
  const int64_t used_bytes = (taps.end() - taps.begin()) * pixel_bytes;
  const int64_t padded_bytes = round_up(used_bytes + kWidePixelBytes, 64);
  const int64_t group_bytes = kRowsAtOnce * std::ssize(taps.pixels) * kWidePixelBytes;
  const int64_t groups = divide_up(count, kRowsAtOnce);
  padded_rows_.resize(std::min<int64_t>(queue.workers(), groups) * kRowsAtOnce * padded_bytes);
  result.resize(groups * group_bytes);
  const int64_t work = kRowsAtOnce * kWidePixelBytes * std::ssize(taps.weights);
  work_.multiply_adds += groups * work;
  for_each_share(queue, groups, work, [&](int64_t group, int worker) {
    uint8_t* rows = &padded_rows_[worker * kRowsAtOnce * padded_bytes];
    for (int64_t i = 0; i < kRowsAtOnce && group * kRowsAtOnce + i < count; ++i) {
      std::copy_n(source.first + (group * kRowsAtOnce + i) * source.stride, used_bytes,
                  rows + i * padded_bytes);
    }
    resample_across({rows, padded_bytes}, pixel_bytes, taps, &result[group * group_bytes]);
  });
}

void Resizer::down(ByteRows source, int64_t bytes, std::vector<uint8_t>& result, Queue& queue) {
  const AxisTaps& taps = rows_.taps;
  result.resize(taps.pixels.size() * bytes);
  work_.multiply_adds += bytes * std::ssize(taps.weights);
  for_each_share(
      queue, std::ssize(taps.pixels), bytes * taps.pixels[0].count,
      [&](int64_t row, int) { resample_down(source, bytes, taps, row, &result[row * bytes]); });
}

std::span<const uint8_t> Resizer::resize(const Pixels& picture, const ResizeWindow& window,
                                         Filter filter, Queue& queue) {
  rows_.set(picture.height, window.rows, filter);
  columns_.set(picture.width, window.columns, filter);
  const int64_t pixel_bytes = bytes_per_pixel(picture.format);
  const int64_t row_bytes = window.columns.count * kWidePixelBytes;
  const ByteRows read{
      &picture.bytes[rows_.taps.begin() * picture.row_bytes + columns_.taps.begin() * pixel_bytes],
      picture.row_bytes};
  const int64_t read_rows = rows_.taps.end() - rows_.taps.begin();
  const int64_t read_bytes = (columns_.taps.end() - columns_.taps.begin()) * pixel_bytes;
  work_ = {read_rows * read_bytes};
  // The first pass rounds to bytes, so the order shows in the result. This is the order of
  // Pillow 13, and it keeps the intermediate of a tall picture small.
  const int64_t rows_lost = picture.height - window.rows.scaled;
  const int64_t columns_lost = picture.width - window.columns.scaled;
  if (rows_lost > 0 && rows_lost > 2 * columns_lost) {
    down(read, read_bytes, half_done_, queue);
    across({half_done_.data(), read_bytes}, window.rows.count, pixel_bytes, done_, queue);
  } else {
    across(read, read_rows, pixel_bytes, half_done_, queue);
    down({half_done_.data(), row_bytes}, row_bytes, done_, queue);
  }
  return std::span(done_).first(window.rows.count * row_bytes);
}

}  // namespace tenscope::detail
