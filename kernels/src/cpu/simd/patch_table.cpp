#include "cpu/simd/patch_table.hpp"

#include <utility>

namespace tenscope::detail::cpu {

PatchTable::PatchTable(const Patches& patches, const Sizes& sizes, ScratchLayout& scratch)
    : patches_(patches),
      sizes_(sizes),
      segment_length_(patches.window.width / sizes.segments_per_line * patches.channels),
      zeros_(scratch.add<float>(segment_length_)),
      first_rows_(scratch.add<int64_t>(1, sizes.workers)),
      tables_(scratch.add<const float*>(
          patches.window.height * sizes.segments_per_line * sizes.most_rows, sizes.workers)) {}

void PatchTable::reset(const Launch& launch) const {
  std::fill_n(zeros_.in(launch), segment_length_, 0.0F);
  for (int worker = 0; worker < sizes_.workers; ++worker) *first_rows_.in(launch, worker) = -1;
}

const float* const* PatchTable::for_rows(const Launch& launch, Range rows, int worker) const {
  const float** table = tables_.in(launch, worker);
  if (std::exchange(*first_rows_.in(launch, worker), rows.begin) == rows.begin) return table;
  for (int64_t row = rows.begin; row < rows.end;) {
    const int64_t end = std::min(rows.end, round_up(row + 1, patches_.output.width));
    fill_line(launch, {row, end}, rows.size(), table + (row - rows.begin));
    row = end;
  }
  return table;
}

// The rows of `run` are neighbours in one line of the result.
void PatchTable::fill_line(const Launch& launch, Range run, int64_t stride,
                           const float** table) const {
  const auto [image, output, window, options, channels] = patches_;
  const float* zeros = zeros_.in(launch);
  const int64_t line = run.begin / output.width;
  const int64_t top = line % output.height * options.stride.height - options.padding.height;
  const int64_t left = run.begin % output.width * options.stride.width - options.padding.width;
  const float* pixels =
      launch.input(ProductOp::kX) + line / output.height * image.height * image.width * channels;
  for (int64_t i = 0; i < window.height; ++i) {
    const int64_t y = top + i * options.dilation.height;
    const uint64_t inside = y >= 0 && y < image.height ? image.width : 0;
    for (int64_t j = 0; j < sizes_.segments_per_line; ++j, table += stride) {
      int64_t x = left + j * options.dilation.width;
      for (int64_t row = 0; row < run.size(); ++row, x += options.stride.width) {
        table[row] =
            static_cast<uint64_t>(x) < inside ? pixels + (y * image.width + x) * channels : zeros;
      }
    }
  }
}

}  // namespace tenscope::detail::cpu
