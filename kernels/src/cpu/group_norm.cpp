// Group norm, on planes of one channel or on channels-last images. Both are blocks of [pixels,
// columns], which are cut into pieces that stay in cache for two passes.
#include <cmath>

#include "cpu/algorithms.hpp"
#include "tenscope/detail/ops/normalization.hpp"

namespace tenscope::detail::cpu {
namespace {

class GroupNorm {
 public:
  GroupNorm(const GroupNormOp& op, const Shape& shape, bool channels_inside, const Target& target)
      : rows_(target.simd.shared),
        epsilon_(op.epsilon),
        channels_(shape[1]),
        group_size_(channels_ / op.groups),
        planes_(shape[0] * channels_),
        pixels_(shape.elements() / planes_),
        columns_(channels_inside ? channels_ : 1),
        pieces_(pixels_, 1, divide_up(pixels_, std::max<int64_t>(kPieceElements / columns_, 16))),
        piece_means_(scratch_.add<float>(planes_ * pieces_.parts())),
        piece_squares_(scratch_.add<float>(planes_ * pieces_.parts())),
        means_(scratch_.add<float>(planes_)),
        scales_(scratch_.add<float>(planes_)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    for_each_piece(launch, [&](int64_t item, int64_t offset, int64_t rows) {
      rows_.column_moments(launch.input(0) + offset, rows,
                           row_at(piece_means_.in(launch) + item * columns_, columns_),
                           piece_squares_.in(launch) + item * columns_);
    });
    for_each_item(launch, planes_ / group_size_, 8 * group_size_ * pieces_.parts(),
                  [&](int64_t group) { merge_moments(launch, group * group_size_); });
    for_each_piece(launch, [&](int64_t item, int64_t offset, int64_t rows) {
      const int64_t plane = item / pieces_.parts() * columns_;
      rows_.standardize(launch.input(0) + offset,
                        {means_.in(launch) + plane, scales_.in(launch) + plane,
                         launch.input(2) + plane % channels_, columns_},
                        rows, launch.output() + offset);
    });
  }

 private:
  static constexpr int64_t kPieceElements = 4096;

  template <class Visit>
  void for_each_piece(const Launch& launch, Visit visit) const {
    for_each_item(launch, planes_ / columns_ * pieces_.parts(), pieces_.largest() * columns_,
                  [&](int64_t item) {
                    const Range piece = pieces_[item % pieces_.parts()];
                    visit(item, (item / pieces_.parts() * pixels_ + piece.begin) * columns_,
                          piece.size());
                  });
  }

  // Around the first piece's mean, which is near enough that no digits cancel in double.
  void merge_moments(const Launch& launch, int64_t first_plane) const {
    const auto start_of = [&](int64_t plane) {
      return plane / columns_ * pieces_.parts() * columns_ + plane % columns_;
    };
    const int64_t start = start_of(first_plane);
    const int64_t step = start_of(first_plane + 1) - start;
    const float* means = piece_means_.in(launch) + start;
    const float* squares = piece_squares_.in(launch) + start;
    double sum = 0;
    double sum_of_squares = 0;
    for (int64_t piece = 0; piece < pieces_.parts(); ++piece) {
      const auto count = static_cast<double>(pieces_[piece].size());
      for (int64_t member = 0; member < group_size_; ++member) {
        const int64_t at = piece * columns_ + member * step;
        const double distance = double{means[at]} - means[0];
        sum += count * distance;
        sum_of_squares += squares[at] + count * distance * distance;
      }
    }
    const auto count = static_cast<double>(group_size_ * pixels_);
    const double variance = std::max(sum_of_squares - sum * sum / count, 0.0) / count;
    for (int64_t plane = first_plane; plane < first_plane + group_size_; ++plane) {
      means_.in(launch)[plane] = static_cast<float>(means[0] + sum / count);
      scales_.in(launch)[plane] =
          static_cast<float>(launch.input(1)[plane % channels_] / std::sqrt(variance + epsilon_));
    }
  }

  const SharedRows& rows_;
  float epsilon_;
  int64_t channels_;
  int64_t group_size_;
  /// A channel of an image.
  int64_t planes_;
  int64_t pixels_;
  int64_t columns_;
  Split pieces_;
  ScratchLayout scratch_;
  ScratchLayout::Array<float> piece_means_, piece_squares_, means_, scales_;
};

Kernel build_group_norm(const GroupNormOp& op, Operands& operands, const Target& target) {
  const Tensor& x = operands.inputs[0];
  const bool channels_inside = has_channels_inside(x);
  const Order order = channels_inside ? channels_last(x.rank()) : row_major(x.rank());
  operands.require(0, order);
  operands.require_row_major(1);
  operands.require_row_major(2);
  const GroupNorm run(op, operands.output().shape, channels_inside, target);
  return {.run = run, .order = order, .scratch_bytes = run.scratch_bytes(), .may_overwrite = 0};
}

}  // namespace

void add_group_norm(Algorithms& table) { table.add<GroupNormOp>({"simd", build_group_norm}); }

}  // namespace tenscope::detail::cpu
