// Depthwise convolution, and grouped convolution with four channels a group, a line at a time.
#pragma once

#include "cpu/algorithms.hpp"
#include "cpu/product.hpp"

namespace tenscope::detail::cpu {

/// Null unless each group has one channel in and out, or four.
const DepthwiseKernel* find_depthwise(const SimdKernels& simd, const Conv2dOp& op,
                                      const Shape& weight);

/// The order of the weight's axes in memory.
inline Order depthwise_order() { return {2, 3, 1, 0}; }

/// Lines are counted through all images. The weight and the bias are those of a `ProductOp`.
class DepthwiseLines {
 public:
  /// `find_depthwise` must find a kernel.
  DepthwiseLines(const Target& target, const Conv2dOp& op, const ConvShapes& shapes,
                 ScratchLayout& scratch);

  struct Line {
    int64_t index;
    /// Gives a line of the input. Those of one window must stay valid together.
    FunctionRef<const float*(int64_t)> input;
    const float* residual;
    float* out;
  };

  /// Called once in each launch, before its tasks.
  void reset(const Launch& launch) const;
  void run(const Launch& launch, const Line& line, int worker) const;

 private:
  void fill_table(const Launch& launch, int64_t first, int worker) const;

  const RowKernels& rows_;
  const DepthwiseKernel& kernel_;
  Conv2dOptions options_;
  Activation activation_;
  ConvShapes shapes_;
  int64_t span_;
  /// The kernel's lines in a line of the window.
  int64_t parts_;
  ScratchLayout::Array<float> zeros_;
  ScratchLayout::Array<const float*> inputs_;
  ScratchLayout::Array<const float*> table_;
};

}  // namespace tenscope::detail::cpu
