// What stands behind a tensor: memory, a constant, or a symbol in a graph or plan.
#pragma once

#include <cstddef>
#include <memory>

#include "tenscope/detail/layout.hpp"
#include "tenscope/tensor.hpp"

namespace tenscope::detail {

class Storage {
 public:
  enum class Kind : uint8_t { memory, constant, symbol };

  Storage(Kind kind, Device device) : kind_(kind), device_(device) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  Kind kind() const { return kind_; }
  Device device() const { return device_; }

 private:
  Kind kind_;
  Device device_;
};

/// Bytes on a device. This class owns nothing; the allocator's subclass does.
class Memory : public Storage {
 public:
  static constexpr Kind kKind = Kind::memory;
  Memory(Device device, void* data, bool writable = true)
      : Storage(kKind, device), data_(data), writable_(writable) {}
  std::byte* data() const { return static_cast<std::byte*>(data_); }
  bool writable() const { return writable_; }

 private:
  void* data_;
  bool writable_;
};

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;
  int64_t bytes() const { return shape.elements() * size_in_bytes(dtype); }
  friend bool operator==(const TensorType&, const TensorType&) = default;
};

inline TensorType type_of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }

/// The runtime's way into a tensor.
struct TensorAccess {
  static Tensor dense(std::shared_ptr<Storage> storage, const TensorType& type, const Order& order);
  /// Another view of the tensor's storage. `shift` moves its first element.
  static Tensor view(Tensor tensor, const Shape& shape, const Shape& strides, int64_t shift = 0);
  /// The same view of another storage.
  static Tensor rebased(Tensor tensor, std::shared_ptr<Storage> storage);

  static const std::shared_ptr<Storage>& storage(const Tensor& tensor) { return tensor.storage_; }
  static int64_t offset_bytes(const Tensor& tensor) {
    return tensor.offset_ * size_in_bytes(tensor.dtype_);
  }
};

/// The tensor's storage if it is a `Kind`, or null.
template <class Kind>
const Kind* storage_as(const Tensor& tensor) {
  const Storage* storage = TensorAccess::storage(tensor).get();
  return storage != nullptr && storage->kind() == Kind::kKind ? static_cast<const Kind*>(storage)
                                                              : nullptr;
}

/// The first element of a tensor that holds memory; null for any other.
std::byte* address_of(const Tensor& tensor);

}  // namespace tenscope::detail
