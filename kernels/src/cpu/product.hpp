// Linear layers, matmuls and convolutions, each brought into the form of one matrix product.
#pragma once

#include <optional>

#include "cpu/algorithms.hpp"

namespace tenscope::detail::cpu {

struct ConvShapes {
  Shape in;
  Shape weight;
  Shape out;
};

/// Where the rows of a convolution's patch matrix lie in channels-last images. A row is a number
/// of equal segments, each contiguous in the image or wholly in the padding.
struct Patches {
  Size2d image;
  Size2d output;
  Size2d window;
  Conv2dOptions options;
  int64_t channels;

  /// Without padding or dilation across, a whole line of the window is one segment.
  int64_t segments_per_line() const {
    return options.padding.width == 0 && options.dilation.width == 1 ? 1 : window.width;
  }
  int64_t segments() const { return window.height * segments_per_line(); }
  int64_t segment_length() const { return window.width / segments_per_line() * channels; }

  /// Calls `visit(row - rows.begin, segment, first)`; `first` is null for padding.
  template <class Visit>
  void for_each_segment(const float* images, Range rows, Visit visit) const {
    const int64_t per_line = segments_per_line();
    int64_t x = rows.begin % output.width;
    int64_t y = rows.begin / output.width % output.height;
    const int64_t image_size = image.height * image.width * channels;
    images += rows.begin / (output.width * output.height) * image_size;
    for (int64_t row = 0; row < rows.size(); ++row) {
      for (int64_t i = 0; i < window.height; ++i) {
        const int64_t in_y =
            y * options.stride.height - options.padding.height + i * options.dilation.height;
        for (int64_t j = 0; j < per_line; ++j) {
          const int64_t in_x =
              x * options.stride.width - options.padding.width + j * options.dilation.width;
          const bool inside = in_y >= 0 && in_y < image.height && in_x >= 0 && in_x < image.width;
          visit(row, i * per_line + j,
                inside ? images + (in_y * image.width + in_x) * channels : nullptr);
        }
      }
      if (++x < output.width) continue;
      x = 0;
      if (++y < output.height) continue;
      y = 0;
      images += image_size;
    }
  }
};

/// For each batch, activation(x [rows, depth] times weight [columns, depth] transposed + bias +
/// residual). The operands are those of `ProductOp`; all but the weight are dense.
struct Product {
  int64_t batches = 1;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  Activation activation = Activation::none;
  /// Set when x is images whose patches are the rows.
  std::optional<Patches> patches;
  /// Of the result and the residual.
  Order order;
};

Product as_product(const LinearOp& op, Operands& operands);
Product as_product(const MatmulOp& op, Operands& operands);
Product as_product(const Conv2dOp& op, Operands& operands);

Patches patches_of(const Conv2dOp& op, const Operands& operands);

/// Of a convolution with so many packed weights, and multiply-adds for an image.
Work convolution_work(const Operands& operands, int64_t weights, int64_t macs,
                      const Target& target);

/// Makes the images and the residual channels-last, and the bias dense.
void require_conv_layouts(Operands& operands);

/// The sizes and strides of attention's operands, whose last axes are contiguous. The result is
/// written as [batch, tokens, heads, depth], so that joining the heads afterwards is a view.
struct AttentionLayout {
  AttentionLayout(const AttentionOp& op, Operands& operands);

  /// For the scores of one query.
  SoftmaxTerms terms(const Launch& launch, int64_t head, int64_t query) const {
    const float* row =
        masked ? launch.input(AttentionOp::kMask) + mask.offset(head, query) : nullptr;
    return {scale, {row, masked && mask.of[3] == 0}, zeros_if_all_masked};
  }

  int64_t heads_in_all;
  int64_t queries;
  int64_t keys;
  int64_t depth;
  int64_t value_depth;
  float scale;
  bool zeros_if_all_masked;
  bool masked;
  Order order = {0, 2, 1, 3};

  struct Strides {
    int64_t heads;
    Shape of;
    int64_t token() const { return of[2]; }
    /// `head` counts through all batches.
    int64_t offset(int64_t head, int64_t token = 0) const {
      return head / heads * of[0] + head % heads * of[1] + token * of[2];
    }
  };
  Strides q, k, v, mask{}, out;
};

}  // namespace tenscope::detail::cpu
