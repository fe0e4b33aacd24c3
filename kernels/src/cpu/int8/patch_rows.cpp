#include "cpu/int8/patch_rows.hpp"

#include <cstring>

namespace tenscope::detail::cpu {
namespace {

// The pixels that one window spans.
Size2d extent_of(const Patches& patches) {
  return {(patches.window.height - 1) * patches.options.dilation.height + 1,
          (patches.window.width - 1) * patches.options.dilation.width + 1};
}

// The most groups of `size` that so many neighbours can touch.
int64_t most_touched(int64_t neighbours, int64_t size) {
  return divide_up(neighbours - 1, size) + 1;
}

// Calls `visit(line, columns)` for the part of `rows` in each line. Lines count through all images.
template <class Visit>
void for_each_run(Range rows, int64_t width, Visit visit) {
  int64_t line = rows.begin / width;
  int64_t x = rows.begin % width;
  for (int64_t left = rows.size(); left > 0; x = 0, ++line) {
    const int64_t count = std::min(left, width - x);
    visit(line, Range{x, x + count});
    left -= count;
  }
}

uint8_t padding_value(const Launch& launch) {
  return *launch.input<uint8_t>(Int8ProductOp::kXZero);
}

}  // namespace

PatchRows::PatchRows(const RowSource& source, int64_t overread, const Int8Kernels& kernels,
                     ScratchLayout& scratch)
    : source_(source),
      kernels_(kernels),
      starts_(scratch.add<const std::byte*>(source.most_rows, source.workers)) {
  const Patches& p = source.patches;
  const Size2d extent = extent_of(p);
  staged_ = source.conversion != Conversion::copy || p.options.padding != 0 || overread > 0 ||
            (p.channels > 1 && source.strides[1] != 1);
  line_step_ = staged_ && extent.height == 1 ? p.options.stride.height : 1;
  const int64_t stride = p.options.stride.height / line_step_;
  covered_ = {(p.output.height - 1) * stride + extent.height,
              (p.output.width - 1) * p.options.stride.width + extent.width};
  if (!staged_) covered_ = p.image;
  line_bytes_ = covered_.width * p.channels * value_bytes(source.conversion);
  if (!staged_) return;
  const int64_t images = most_touched(source.most_rows, p.output.height * p.output.width);
  const int64_t lines = (most_touched(source.most_rows, p.output.width) - 1) * stride +
                        extent.height + (images - 1) * std::max<int64_t>(extent.height - stride, 0);
  lines_ = scratch.add<std::byte>(lines * line_bytes_ + 2 * overread, source.workers);
  if (source.conversion == Conversion::copy) return;
  unconverted_ = scratch.add<uint8_t>(covered_.width * p.channels, source.workers);
}

std::vector<int64_t> PatchRows::segments(bool by_lines) const {
  const Patches& p = source_.patches;
  const int64_t tap_bytes = p.options.dilation.width * p.channels * value_bytes(source_.conversion);
  std::vector<int64_t> offsets;
  for (int64_t i = 0; i < p.window.height; ++i) {
    for (int64_t j = 0; j < (by_lines ? 1 : p.window.width); ++j) {
      offsets.push_back(i * p.options.dilation.height * line_bytes_ + j * tap_bytes);
    }
  }
  return offsets;
}

const std::byte* const* PatchRows::fill(const Launch& launch, Range rows, int worker) const {
  const Patches& p = source_.patches;
  const int64_t stride = p.options.stride.height / line_step_;
  const auto top_of = [&](int64_t line) {
    return line / p.output.height * covered_.height + line % p.output.height * stride;
  };
  const std::byte* first = launch.input<std::byte>(ProductOp::kX);
  int64_t top = top_of(rows.begin / p.output.width);
  if (staged_) {
    stage(launch, {top, top_of((rows.end - 1) / p.output.width) + extent_of(p).height}, worker);
    first = lines_.in(launch, worker);
    top = 0;
  }
  const int64_t step = p.options.stride.width * p.channels * value_bytes(source_.conversion);
  const std::byte** start = starts_.in(launch, worker);
  int64_t y = rows.begin / p.output.width % p.output.height;
  for_each_run(rows, p.output.width, [&](int64_t /*line*/, Range columns) {
    for (int64_t x = columns.begin; x < columns.end; ++x)
      *start++ = first + top * line_bytes_ + x * step;
    const bool last = y + 1 == p.output.height;
    top += last ? covered_.height - y * stride : stride;
    y = last ? 0 : y + 1;
  });
  return starts_.in(launch, worker);
}

void PatchRows::stage(const Launch& launch, Range lines, int worker) const {
  const Patches& p = source_.patches;
  const bool converts = source_.conversion != Conversion::copy;
  const int64_t size = covered_.width * p.channels;
  const int64_t left = std::min(p.options.padding.width, covered_.width);
  const int64_t inside = std::min(p.image.width, covered_.width - left);
  const int64_t right = covered_.width - left - inside;
  const uint8_t zero = padding_value(launch);
  std::byte* staged = lines_.in(launch, worker);
  int64_t image = lines.begin / covered_.height;
  int64_t line = lines.begin % covered_.height;
  for (int64_t i = 0; i < lines.size(); ++i, staged += line_bytes_) {
    uint8_t* to = converts ? unconverted_.in(launch, worker) : reinterpret_cast<uint8_t*>(staged);
    const uint8_t* whole = to;
    const int64_t y = line * line_step_ - p.options.padding.height;
    if (y < 0 || y >= p.image.height) {
      std::memset(to, zero, size);
    } else {
      const uint8_t* from = launch.input<uint8_t>(ProductOp::kX) + image * source_.strides[0] +
                            y * source_.strides[2];
      if (converts && left + right == 0 && source_.strides[1] == 1) {
        whole = from;
      } else {
        std::memset(to, zero, left * p.channels);
        copy_pixels(from, inside, to + left * p.channels);
        std::memset(to + size - right * p.channels, zero, right * p.channels);
      }
    }
    if (converts) kernels_.convert(source_.conversion, {whole, whole + size}, staged);
    if (++line == covered_.height) line = 0, ++image;
  }
}

void PatchRows::copy_pixels(const uint8_t* from, int64_t count, uint8_t* to) const {
  const int64_t channels = source_.patches.channels;
  if (channels == 1 || source_.strides[1] == 1) {
    std::memcpy(to, from, count * channels);
  } else {
    kernels_.interleave_planes(from, source_.strides[1], count, to);
  }
}

DepthwiseRows::DepthwiseRows(const RowSource& source, const Int8Kernels& kernels,
                             ScratchLayout& scratch)
    : source_(source),
      kernels_(kernels),
      lines_per_word_(kWordBytes / value_bytes(source.conversion)),
      starts_(scratch.add<const std::byte*>(source.most_rows, source.workers)) {
  const Patches& p = source.patches;
  const int64_t extent = extent_of(p).width;
  const int64_t pixels = source.most_rows * p.options.stride.width +
                         most_touched(source.most_rows, p.output.width) * extent;
  plane_bytes_ = round_up(pixels * p.channels * kWordBytes, 64);
  planes_ = scratch.add<std::byte>(
      divide_up(p.window.height, lines_per_word_) * plane_bytes_ + kOverreadBytes, source.workers);
  zeros_ = scratch.add<uint8_t>(pixels * p.channels, source.workers);
}

std::vector<int64_t> DepthwiseRows::segments() const {
  const Patches& p = source_.patches;
  std::vector<int64_t> offsets(p.window.width);
  for (int64_t j = 0; j < p.window.width; ++j) {
    offsets[j] = j * p.options.dilation.width * p.channels * kWordBytes;
  }
  return offsets;
}

const std::byte* const* DepthwiseRows::fill(const Launch& launch, Range rows, int worker) const {
  const Patches& p = source_.patches;
  const int64_t stride = p.options.stride.width;
  const int64_t extent = extent_of(p).width;
  const int64_t pixel_bytes = p.channels * kWordBytes;
  uint8_t* zeros = zeros_.in(launch, worker);
  const int64_t widest = (std::min(rows.size(), p.output.width) - 1) * stride + extent;
  std::memset(zeros, padding_value(launch), widest * p.channels);
  const std::byte** start = starts_.in(launch, worker);
  std::byte* words = planes_.in(launch, worker);
  for_each_run(rows, p.output.width, [&](int64_t line, Range run) {
    const int64_t left = run.begin * stride - p.options.padding.width;
    const Range columns{left, left + (run.size() - 1) * stride + extent};
    interleave(launch, line, columns, words, zeros);
    for (int64_t x = 0; x < run.size(); ++x) *start++ = words + x * stride * pixel_bytes;
    words += columns.size() * pixel_bytes;
  });
  return starts_.in(launch, worker);
}

void DepthwiseRows::interleave(const Launch& launch, int64_t line, Range columns, std::byte* words,
                               const uint8_t* zeros) const {
  const Patches& p = source_.patches;
  const int64_t begin = std::clamp<int64_t>(0, columns.begin, columns.end);
  const int64_t end = std::clamp(p.image.width, begin, columns.end);
  const int64_t top = line % p.output.height * p.options.stride.height - p.options.padding.height;
  const int64_t image = line / p.output.height;
  const std::array<const uint8_t*, 4> padding = {zeros, zeros, zeros, zeros};
  for (int64_t i = 0; i < p.window.height; i += lines_per_word_, words += plane_bytes_) {
    std::array<const uint8_t*, 4> lines = padding;
    for (int64_t k = 0; begin < end && k < std::min(lines_per_word_, p.window.height - i); ++k) {
      const int64_t y = top + (i + k) * p.options.dilation.height;
      if (y < 0 || y >= p.image.height) continue;
      lines[k] = launch.input<uint8_t>(ProductOp::kX) +
                 ((image * p.image.height + y) * p.image.width + begin) * p.channels;
    }
    const auto put = [&](const std::array<const uint8_t*, 4>& from, Range part) {
      if (part.size() == 0) return;
      kernels_.interleave(source_.conversion, from, part.size() * p.channels,
                          words + (part.begin - columns.begin) * p.channels * kWordBytes);
    };
    put(padding, {columns.begin, begin});
    put(lines, {begin, end});
    put(padding, {end, columns.end});
  }
}

}  // namespace tenscope::detail::cpu
