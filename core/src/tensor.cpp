// Making tensors, reading them, and converting them. Views are in views.cpp.
#include "tenscope/tensor.hpp"

#include <fmt/format.h>

#include <numbers>
#include <utility>

#include "constant_storage.hpp"
#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/random.hpp"
#include "tenscope/error.hpp"
#include "tenscope/ops.hpp"

namespace tenscope {
namespace detail {
namespace {

void require_data(const Tensor& tensor) {
  if (!tensor.defined()) throw InvalidInput("the tensor is undefined");
  if (storage_as<Symbol>(tensor) != nullptr) {
    throw InvalidInput("the tensor holds no data, because the model is being captured");
  }
}

void require_count(const Shape& shape, size_t count) {
  if (std::cmp_not_equal(shape.elements(), count)) {
    throw InvalidInput(fmt::format("shape {} takes {} values, but {} were given", to_string(shape),
                                   shape.elements(), count));
  }
}

}  // namespace

Tensor TensorAccess::dense(std::shared_ptr<Storage> storage, const TensorType& type,
                           const Order& order) {
  type.shape.elements();  // throws for a shape whose strides would overflow
  Tensor tensor;
  tensor.storage_ = std::move(storage);
  tensor.shape_ = type.shape;
  tensor.strides_ = dense_strides(type.shape, order);
  tensor.dtype_ = type.dtype;
  return tensor;
}

Tensor TensorAccess::view(Tensor tensor, const Shape& shape, const Shape& strides, int64_t shift) {
  tensor.shape_ = shape;
  tensor.strides_ = strides;
  tensor.offset_ += shift;
  return tensor;
}

Tensor TensorAccess::rebased(Tensor tensor, std::shared_ptr<Storage> storage) {
  tensor.storage_ = std::move(storage);
  return tensor;
}

std::byte* address_of(const Tensor& tensor) {
  const auto* memory = storage_as<Memory>(tensor);
  return memory != nullptr ? memory->data() + TensorAccess::offset_bytes(tensor) : nullptr;
}

}  // namespace detail

using namespace detail;

Tensor Tensor::empty(const Shape& shape, DType dtype) {
  return Runtime::current({}).allocate({dtype, shape}, row_major(shape.rank()));
}

Tensor Tensor::full(const Shape& shape, float value) {
  Tensor tensor = empty(shape);
  std::ranges::fill(tensor.data(), value);
  return tensor;
}

Tensor Tensor::random(const Shape& shape, uint64_t seed) {
  Tensor tensor = empty(shape);
  constexpr float kBound = std::numbers::sqrt3_v<float>;
  fill_uniform(tensor.data(), seed, -kBound, kBound);
  return tensor;
}

Tensor Tensor::from(const Shape& shape, std::span<const float> values) {
  require_count(shape, values.size());
  Tensor tensor = empty(shape);
  std::ranges::copy(values, tensor.data().begin());
  return tensor;
}

Tensor Tensor::wrap(const Shape& shape, std::span<float> values) {
  return wrap_host(shape, {DType::f32, true}, values.data(), values.size());
}

Tensor Tensor::wrap_host(const Shape& shape, Access access, const void* first, size_t count) {
  require_count(shape, count);
  return TensorAccess::dense(
      std::make_shared<Memory>(Device{}, const_cast<void*>(first), access.writes),
      {access.dtype, shape}, row_major(shape.rank()));
}

Device Tensor::device() const { return storage_ ? storage_->device() : Device{}; }

int64_t Tensor::size(int axis) const { return shape_[checked_axis("size", axis, shape_)]; }

bool Tensor::is_contiguous() const { return is_dense(*this, row_major(rank())); }

bool Tensor::shares_storage_with(const Tensor& other) const {
  return storage_ == other.storage_ || (is_constant(*this) && is_constant(other) &&
                                        describe_constant(*this).id == describe_constant(other).id);
}

void* Tensor::host_data(Access access) const {
  require_data(*this);
  if (is_constant(*this)) {
    throw InvalidInput("a model's weight is not kept in memory; use to(\"cpu\") or to_vector()");
  }
  if (!device().is_cpu()) {
    throw InvalidInput(fmt::format("the tensor is on {}; use to(\"cpu\")", to_string(device())));
  }
  if (!is_contiguous()) throw InvalidInput("the tensor is a strided view; use contiguous()");
  if (dtype_ != access.dtype) {
    throw InvalidInput(
        fmt::format("the tensor holds {}, not {}", to_string(dtype_), to_string(access.dtype)));
  }
  if (access.writes && !storage_as<Memory>(*this)->writable()) {
    throw InvalidInput("the tensor wraps const memory; use data<const T>()");
  }
  return address_of(*this);
}

std::vector<float> Tensor::to_vector() const {
  const Tensor plain = to(Device{}).to(DType::f32).contiguous();
  const std::span<const float> values = plain.data<const float>();
  return {values.begin(), values.end()};
}

Tensor Tensor::contiguous(Where where) const {
  return with_layout(*this, row_major(rank()), dtype_, where);
}

Tensor Tensor::to(DType dtype, Where where) const {
  if (dtype == dtype_) return *this;
  Tensor source = *this;
  if (is_integer(dtype_) && is_integer(dtype)) {
    // A copy wraps, as ONNX's Cast does.
    const IntegerRange from = range_of(dtype_);
    const IntegerRange to = range_of(dtype);
    if (to.least > from.least) source = maximum({source, where}, {to.least, where});
    if (to.most < from.most) source = minimum({source, where}, {to.most, where});
  }
  return with_layout(source, row_major(rank()), dtype, where);
}

Tensor Tensor::to(Device device) const {
  require_data(*this);
  if (is_constant(*this)) return materialize(*this, Runtime::current(device), Keeper::caller);
  if (device == this->device()) return *this;
  if (!device.is_cpu() && !this->device().is_cpu()) return to(Device{}).to(device);

  const Tensor source = contiguous();
  Runtime& destination = Runtime::current(device);
  Tensor result = destination.allocate({dtype_, shape_}, row_major(rank()));
  if (device.is_cpu()) {
    Runtime::current(source.device())
        .queue()
        .download(address_of(result), address_of(source), bytes());
  } else {
    destination.queue().upload(address_of(result), address_of(source), bytes());
  }
  return result;
}

}  // namespace tenscope
