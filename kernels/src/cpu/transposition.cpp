#include "cpu/transposition.hpp"

#include <cstring>

namespace tenscope::detail::cpu {
namespace {

using Word = uint32_t __attribute__((may_alias));

// A cache line.
constexpr int64_t kTransposedTile = 16;

// Each line is read or written whole and once, since lines a power of two apart evict each other.
void transpose_tile(const Word* in, int64_t in_stride, Word* out, int64_t out_stride) {
  constexpr int64_t kSide = kTransposedTile;
  alignas(64) std::array<uint32_t, kSide * kSide> turned;
  for (int64_t row = 0; row < kSide; row += 4) {
    for (int64_t column = 0; column < kSide; column += 4)
      transpose_quads(in + row * in_stride + column, in_stride, &turned[column * kSide + row],
                      kSide);
  }
  for (int64_t row = 0; row < kSide; ++row)
    std::memcpy(out + row * out_stride, &turned[row * kSide], kSide * sizeof(Word));
}

// `in` is [rows, columns], and `out` is [columns, rows].
void transpose_block(const Word* in, Word* out, Transposition::Side rows,
                     Transposition::Side columns) {
  const auto one_by_one = [=](Range down, Range across) {
    if (down.size() < across.size()) {
      for (int64_t r = down.begin; r < down.end; ++r) {
        for (int64_t c = across.begin; c < across.end; ++c)
          out[c * columns.stride + r] = in[r * rows.stride + c];
      }
      return;
    }
    for (int64_t c = across.begin; c < across.end; ++c) {
      for (int64_t r = down.begin; r < down.end; ++r)
        out[c * columns.stride + r] = in[r * rows.stride + c];
    }
  };
  const auto tile = [=](int64_t r, int64_t c) {
    // One at an edge overlaps its neighbour.
    r = std::min(r, rows.size - kTransposedTile);
    c = std::min(c, columns.size - kTransposedTile);
    transpose_tile(in + r * rows.stride + c, rows.stride, out + c * columns.stride + r,
                   columns.stride);
  };
  if (std::min(rows.size, columns.size) < kTransposedTile)
    return one_by_one({0, rows.size}, {0, columns.size});
  // The inner loop follows the lines that lie far apart, which the CPU then fetches ahead.
  const bool along_input = rows.stride > columns.stride;
  for (int64_t i = 0; i < (along_input ? rows : columns).size; i += kTransposedTile) {
    for (int64_t j = 0; j < (along_input ? columns : rows).size; j += kTransposedTile)
      along_input ? tile(i, j) : tile(j, i);
  }
}

// Takes out of `shape` the axes along which `own` is contiguous, as far as `other` follows evenly.
Transposition::Side take_side(Shape& shape, const Shape& own, const Shape& other) {
  Transposition::Side side;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1 || own[axis] != side.size) continue;
    if (side.size == 1) side.stride = other[axis];
    if (other[axis] != side.size * side.stride) continue;
    side.size *= std::exchange(shape[axis], 1);
    axis = -1;
  }
  return side;
}

}  // namespace

std::optional<Transposition> Transposition::of(const Shape& shape, const Shape& in_strides,
                                               const Shape& out_strides) {
  constexpr int64_t kLeastElements = 64;
  if (shape.elements() < kLeastElements) return std::nullopt;
  Shape rest = shape;
  const Side written = take_side(rest, out_strides, in_strides);
  const Side read = take_side(rest, in_strides, out_strides);
  if (written.stride <= 1 || read.size == 1 || read.size * written.size < kLeastElements)
    return std::nullopt;
  return Transposition(read, written,
                       {rest, order_of({shape, out_strides}), {in_strides, out_strides}});
}

void Transposition::operator()(const Launch& launch, const void* in, void* out) const {
  constexpr int64_t kBlockSide = 128;
  const auto blocks_along = [=](Side side, Side other) {
    const int64_t longest = kBlockSide * kBlockSide / std::min(other.size, kBlockSide);
    return Split(side.size, kTransposedTile, divide_up(side.size, longest));
  };
  const Split rows = blocks_along(written_, read_);
  const Split columns = blocks_along(read_, written_);
  const int64_t blocks = rows.parts() * columns.parts();
  for_each_item(
      launch, matrices_.size() * blocks, rows.largest() * columns.largest(), [&](int64_t item) {
        const auto [from, to] = matrices_.offsets_at(item / blocks);
        const Range down = rows[item % blocks / columns.parts()];
        const Range across = columns[item % columns.parts()];
        transpose_block(
            static_cast<const Word*>(in) + from + down.begin * written_.stride + across.begin,
            static_cast<Word*>(out) + to + across.begin * read_.stride + down.begin,
            {down.size(), written_.stride}, {across.size(), read_.stride});
      });
}

}  // namespace tenscope::detail::cpu
