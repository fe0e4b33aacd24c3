// The ops. Each runs at once in the thread's `Context`, or joins the graph when a model is being
// captured. Images are [batch, channels, height, width]. Results match PyTorch's ops of the same
// names.
#pragma once

#include <concepts>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "tenscope/tensor.hpp"

namespace tenscope {

/// A `const Tensor&` that is a worse match than one. Programs have their own `silu` or `clamp` of
/// tensors, and a call then finds theirs, where it would otherwise be ambiguous.
struct TensorRef {
  TensorRef(const Tensor& value) : tensor(value) {}
  const Tensor& tensor;
};

/// [..., M, K] times [..., K, N]. Leading axes broadcast.
Tensor matmul(const Tensor& a, const Tensor& b, Where where = Where::current());

/// x [..., in] times the transpose of weight [out, in], plus bias [out] if given.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              Where where = Where::current());

/// A height and a width. One number gives both.
struct Size2d {
  int64_t height;
  int64_t width;
  constexpr Size2d(int64_t both) : height(both), width(both) {}
  constexpr Size2d(int64_t rows, int64_t columns) : height(rows), width(columns) {}
  friend bool operator==(const Size2d&, const Size2d&) = default;
};

struct Conv2dOptions {
  Size2d stride = 1;
  Size2d padding = 0;
  Size2d dilation = 1;
  /// The channels fall into this many groups, each convolved by itself.
  int64_t groups = 1;
};

/// weight is [out, in / groups, height, width]; bias is [out] if given.
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const Conv2dOptions& options = {}, Where where = Where::current());

struct ConvTranspose2dOptions {
  Size2d stride = 1;
  /// Cut from both ends of the result.
  Size2d padding = 0;
  /// Added to the result's far end. It is less than the stride or the dilation.
  Size2d output_padding = 0;
  Size2d dilation = 1;
  int64_t groups = 1;
};

/// The gradient of `conv2d` with respect to its input. weight is [in, out / groups, height, width];
/// bias is [out] if given.
Tensor conv_transpose2d(TensorRef x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTranspose2dOptions& options = {}, Where where = Where::current());

/// One value per channel in each tensor.
struct BatchNormWeights {
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
};

/// Inference-mode batch normalisation over axis 1.
Tensor batch_norm(const Tensor& x, const BatchNormWeights& weights, float epsilon = 1e-5F,
                  Where where = Where::current());

/// Normalises the last axis.
Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, float epsilon = 1e-5F,
                  Where where = Where::current());

Tensor relu(const Tensor& x, Where where = Where::current());
/// The exact form, with erf.
Tensor gelu(const Tensor& x, Where where = Where::current());
/// PyTorch's `gelu` with `approximate="tanh"`.
Tensor gelu_tanh(TensorRef x, Where where = Where::current());
Tensor relu6(TensorRef x, Where where = Where::current());
Tensor sigmoid(TensorRef x, Where where = Where::current());
Tensor silu(TensorRef x, Where where = Where::current());
Tensor hard_sigmoid(TensorRef x, Where where = Where::current());
Tensor hard_swish(TensorRef x, Where where = Where::current());
Tensor tanh(TensorRef x, Where where = Where::current());
Tensor erf(TensorRef x, Where where = Where::current());
Tensor sqrt(TensorRef x, Where where = Where::current());
Tensor softmax(const Tensor& x, int axis = -1, Where where = Where::current());

/// softmax(q k^T / sqrt(depth)) v, each operand being [batch, heads, tokens, depth].
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, Where where = Where::current());

struct AttentionOptions {
  /// Positive. Unset, it is 1 / sqrt(depth).
  std::optional<float> scale;
  /// Whether a query that sees no key gives zeros, and not NaN.
  bool zeros_if_all_masked = false;
};

/// The same with a mask that broadcasts to [batch, heads, queries, keys]: floats that are added to
/// the scores, booleans that say which keys a query sees, or `Tensor()` for none.
Tensor masked_attention(TensorRef q, const Tensor& k, const Tensor& v, const Tensor& mask,
                        const AttentionOptions& options = {}, Where where = Where::current());

struct Pool2dOptions {
  Size2d window = 2;
  /// The window's size when left out.
  std::optional<Size2d> stride;
  Size2d padding = 0;
};

Tensor max_pool2d(const Tensor& x, const Pool2dOptions& options, Where where = Where::current());
/// Padding counts as zeros.
Tensor avg_pool2d(const Tensor& x, const Pool2dOptions& options, Where where = Where::current());

// Reductions drop `axes` from the shape, or leave them as 1 with `keep_axes`. No axes means all.
Tensor sum(const Tensor& x, const Shape& axes = {}, bool keep_axes = false,
           Where where = Where::current());
Tensor mean(const Tensor& x, const Shape& axes = {}, bool keep_axes = false,
            Where where = Where::current());
Tensor amax(const Tensor& x, const Shape& axes = {}, bool keep_axes = false,
            Where where = Where::current());

Tensor concat(const std::vector<Tensor>& parts, int axis, Where where = Where::current());

/// Adds `before[axis]` and `after[axis]` elements of `value` along each axis. None is negative.
Tensor pad(TensorRef x, const Shape& before, const Shape& after, double value = 0,
           Where where = Where::current());

/// Looks i32 or i64 `indices` up along `axis`, whose place their shape takes, as NumPy's `take`
/// does. Negative ones count from the end.
Tensor gather(TensorRef table, const Tensor& indices, int axis = 0, Where where = Where::current());

Tensor cumsum(TensorRef x, int axis, Where where = Where::current());

struct TopKOptions {
  int axis = -1;
  /// False for the smallest.
  bool largest = true;
};

struct TopK {
  Tensor values;
  /// i64
  Tensor indices;
};

/// The `k` best along an axis, the best first. Of equal ones the earliest comes first, and NaN
/// counts as larger than any number.
TopK topk(TensorRef x, int64_t k, const TopKOptions& options = {}, Where where = Where::current());

/// A tensor or a number, for an element-wise op. An operator cannot take a default argument, so its
/// operands note the caller's line. Beside integers, a whole number takes their type.
struct Operand {
  Operand(Tensor value, Where line = Where::current()) : tensor(std::move(value)), where(line) {}
  Operand(float value, Where line = Where::current());
  Operand(std::integral auto value, Where line = Where::current())
      : Operand(static_cast<float>(value), line) {
    if (std::in_range<int64_t>(+value)) whole = static_cast<int64_t>(value);
  }
  Tensor tensor;
  Where where;
  /// The number, if it is whole and known exactly.
  std::optional<int64_t> whole;
};

// Element-wise, with NumPy's broadcasting.
Tensor operator+(const Operand& a, const Operand& b);
Tensor operator-(const Operand& a, const Operand& b);
Tensor operator*(const Operand& a, const Operand& b);
Tensor operator/(const Operand& a, const Operand& b);
/// On booleans, these two are "or" and "and".
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);
Tensor pow(TensorRef base, const Operand& exponent);
/// A bound may be `Tensor()`, for none.
Tensor clamp(TensorRef x, const Operand& low, const Operand& high);

// Comparisons give booleans.
Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);
/// `a` where the boolean `condition` holds, and `b` elsewhere.
Tensor where(TensorRef condition, const Operand& a, const Operand& b);

/// While this lives, ops on this thread belong to the layer `path`, such as "layer1.0.conv1".
/// The text must outlive the scope.
class LayerScope {
 public:
  explicit LayerScope(std::string_view path);
  LayerScope(const LayerScope&) = delete;
  LayerScope& operator=(const LayerScope&) = delete;
  ~LayerScope();

 private:
  std::string_view outer_;
};

}  // namespace tenscope
