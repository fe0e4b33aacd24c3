// Tensors: a shape and strides over shared storage.
#pragma once

#include <cstdint>
#include <memory>
#include <source_location>
#include <span>
#include <type_traits>
#include <vector>

#include "tenscope/shape.hpp"

namespace tenscope {

/// The line that called an op. The default argument fills it in; the profiler reports it.
using Where = std::source_location;

namespace detail {
class Storage;
struct TensorAccess;

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) {
    return DType::f32;
  } else if constexpr (std::is_same_v<T, int32_t>) {
    return DType::i32;
  } else if constexpr (std::is_same_v<T, int64_t>) {
    return DType::i64;
  } else if constexpr (std::is_same_v<T, int8_t>) {
    return DType::i8;
  } else if constexpr (std::is_same_v<T, uint8_t>) {
    return DType::u8;
  } else {
    static_assert(std::is_same_v<T, bool>,
                  "elements are float, int32_t, int64_t, int8_t, uint8_t or bool");
    return DType::boolean;
  }
}
}  // namespace detail

/// Elements in memory that tenscope did not allocate.
struct ExternalMemory {
  /// The first element. On a GPU, whatever writes there must have finished.
  const void* data = nullptr;
  Shape shape;
  /// In elements, and not negative. Empty for row-major.
  Shape strides = {};
  DType dtype = DType::f32;
  Device device = {};
  /// Needed for a model's output, and for `Tensor::data<T>()` with a `T` that is not `const`.
  bool writable = false;
  /// Kept until the last tensor and view of the memory is gone, and dropped on that thread. Without
  /// one, the memory must outlive them.
  std::shared_ptr<const void> owner = {};
};

/// A handle: copies and views share the storage. Ops never change their inputs, and their results
/// are row-major. Factories make CPU tensors. Axes may be negative, counting from the end.
class Tensor {
 public:
  /// No tensor. It stands for an optional operand that is left out, such as a bias.
  Tensor() = default;

  static Tensor empty(const Shape& shape, DType dtype = DType::f32);
  static Tensor zeros(const Shape& shape) { return full(shape, 0.0F); }
  static Tensor full(const Shape& shape, float value);
  /// Uniform with mean 0 and variance 1. A seed gives the same values on every machine.
  static Tensor random(const Shape& shape, uint64_t seed = 0);
  /// A copy of row-major `values`.
  static Tensor from(const Shape& shape, std::span<const float> values);
  static Tensor from(const Shape& shape, std::initializer_list<float> values) {
    return from(shape, std::span(values.begin(), values.size()));
  }
  /// The caller's row-major memory, without a copy. It must outlive the tensor and its views.
  static Tensor wrap(const Shape& shape, std::span<float> values);
  /// The same for an array, vector or span of any element type. Over `const` elements it is
  /// read-only: it cannot be an output, and `data` needs a `const` type.
  template <class Values>
    requires requires(Values&& values) { std::span(static_cast<Values&&>(values)); }
  static Tensor wrap(const Shape& shape, Values&& values) {
    const std::span all(static_cast<Values&&>(values));
    using T = typename decltype(all)::element_type;
    return wrap_host(shape, {detail::dtype_of<std::remove_const_t<T>>(), !std::is_const_v<T>},
                     all.data(), all.size());
  }

  /// Any strided memory, on the host or a GPU, without a copy.
  static Tensor wrap(const ExternalMemory& memory);
  /// Where the elements lie, with an owner that keeps them. Throws `InvalidInput` for a tensor that
  /// holds no data, such as a model's weight.
  ExternalMemory memory() const;

  bool defined() const { return storage_ != nullptr; }
  const Shape& shape() const { return shape_; }
  /// In elements.
  const Shape& strides() const { return strides_; }
  DType dtype() const { return dtype_; }
  Device device() const;
  int rank() const { return shape_.rank(); }
  int64_t size(int axis) const;
  int64_t elements() const { return shape_.elements(); }
  int64_t bytes() const { return elements() * size_in_bytes(dtype_); }
  bool is_contiguous() const;
  bool shares_storage_with(const Tensor& other) const;

  /// The elements in place. Throws unless the tensor is contiguous, on the CPU and of type `T`.
  template <class T = float>
  std::span<T> data() const {
    void* first = host_data({detail::dtype_of<std::remove_const_t<T>>(), !std::is_const_v<T>});
    return {static_cast<T*>(first), static_cast<size_t>(elements())};
  }
  /// The elements as row-major floats, whatever the layout, type and device.
  std::vector<float> to_vector() const;

  // Views. They copy nothing, except `reshape` when the strides cannot express the new shape.

  /// One size may be -1, and is then inferred.
  Tensor reshape(const Shape& shape, Where where = Where::current()) const;
  /// Merges the axes from `first_axis` on.
  Tensor flatten(int first_axis = 0, Where where = Where::current()) const;
  Tensor transpose(int axis_a, int axis_b) const;
  /// Axis `i` of the result is axis `axes[i]` of this tensor.
  Tensor permute(const Shape& axes) const;
  /// Indices [begin, end) along `axis`; negative ones count from the end.
  Tensor slice(int axis, int64_t begin, int64_t end) const;
  /// One index along `axis`, which the result lacks.
  Tensor select(int axis, int64_t index) const;
  /// Repeats the tensor by the broadcasting rules.
  Tensor expand(const Shape& shape) const;

  // Conversions. Each returns this tensor when there is nothing to do.

  Tensor contiguous(Where where = Where::current()) const;
  /// Floats become integers by rounding towards zero and saturating, with NaN as 0. An integer
  /// that a narrower type cannot hold saturates too.
  Tensor to(DType dtype, Where where = Where::current()) const;
  Tensor to(Device device) const;
  Tensor to(std::string_view device) const { return to(Device::parse(device)); }

 private:
  friend struct detail::TensorAccess;
  struct Access {
    DType dtype;
    bool writes;
  };
  static Tensor wrap_host(const Shape& shape, Access access, const void* first, size_t count);
  void* host_data(Access access) const;

  std::shared_ptr<detail::Storage> storage_;
  int64_t offset_ = 0;
  Shape shape_;
  Shape strides_;
  DType dtype_ = DType::f32;
};

}  // namespace tenscope
