// Row-major matrix products as calls of cuBLASLt.
#pragma once

#include <map>
#include <optional>

#include "cuda/ops/planner.hpp"
#include "tenscope/detail/ops/elementwise.hpp"

namespace tenscope::detail::cuda {

/// A row-major matrix for each batch, in elements.
struct Matrices {
  int64_t row_stride = 0;
  int64_t batch_stride = 0;
  /// From the start of an aligned storage.
  int64_t offset = 0;
};

/// out [rows, columns] = activation(x [rows, depth] times weight + bias + residual) for each batch.
struct Product {
  int64_t batches = 1;
  int64_t rows = 0, columns = 0, depth = 0;
  Matrices x, weight, out;
  /// Whether the weight is [columns, depth], as a linear layer's is, or [depth, columns].
  bool weight_is_transposed = true;
  DType dtype = DType::f32;
  DType out_dtype = DType::f32;

  // The rest needs one batch and a dense result. Bias and residual have the result's type.
  std::optional<int64_t> bias_offset, residual_offset;
  Activation activation = Activation::none;
  /// Whether cuBLASLt's GELU, the tanh one, stands for the activation.
  bool fuses_gelu = false;
};

/// Whether a library's call may take the activation in.
constexpr bool fuses_into_product(Activation activation) {
  return activation == Activation::relu || activation == Activation::gelu ||
         activation == Activation::gelu_tanh;
}

/// A product's bias and activation as a kernel of ours, in place on its dense result.
class Epilogue {
 public:
  Epilogue() = default;
  explicit Epilogue(const Product& product);
  void operator()(DriverStream& stream, void* result, const void* bias) const;

 private:
  /// Absent if the product has neither.
  std::optional<Map> map_;
};

/// Row-major out = x w is column-major out' = w' x', so the weight is `a`. That also makes a bias
/// per column of `out` the bias per row that cuBLASLt has.
Gemm describe(const Product& product, bool allows_tf32);

/// A product made ready to run. `a` of its arguments is the weight, `b` is x and `c` the residual.
class Multiplier {
 public:
  /// More rows or batches than these would pass the grid limits of some of cuBLASLt's kernels.
  static constexpr int64_t kMostRows = int64_t{1} << 20;
  static constexpr int64_t kMostBatches = int64_t{1} << 15;

  /// Throws `Unavailable` if cuBLASLt has no algorithm for it.
  Multiplier(const Product& product, const Planner& planner);

  int64_t workspace_bytes() const { return workspace_bytes_; }
  void operator()(DriverStream& stream, const GemmArguments& arguments) const;

 private:
  /// A call for some of the rows of some of the batches, and what it leaves to our own kernels.
  struct Piece {
    /// Each is tried if cuBLASLt refuses the one before it.
    LibraryPlans plans;
    Gemm gemm;
    Epilogue afterwards;
  };
  Piece make_piece(int64_t batches, int64_t rows, const Planner& planner) const;
  void run(const Piece& piece, DriverStream& stream, GemmArguments arguments) const;

  Product product_;
  /// By batches and rows. Only the last piece each way is smaller, so there are at most four.
  std::map<std::pair<int64_t, int64_t>, Piece> pieces_;
  int64_t workspace_bytes_ = 0;
};

}  // namespace tenscope::detail::cuda
