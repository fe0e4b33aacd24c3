// Tensors over memory that someone else allocated, and the other way round.
#include <fmt/format.h>

#include "tenscope/detail/allocator.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace {

using namespace detail;

class OwnedMemory final : public Memory {
 public:
  OwnedMemory(void* base, const ExternalMemory& memory)
      : Memory(memory.device, base, memory.writable), owner_(memory.owner) {}

 private:
  std::shared_ptr<const void> owner_;
};

// The stride of an axis of size 1 is never used, and producers give it any value.
Shape checked_strides(const ExternalMemory& memory) {
  const Shape& shape = memory.shape;
  Shape strides = dense_strides(shape, row_major(shape.rank()));
  if (memory.strides.rank() == 0 || shape.elements() == 0) return strides;
  if (memory.strides.rank() != shape.rank()) {
    throw InvalidInput(fmt::format("the shape {} has another rank than the strides {}",
                                   to_string(shape), to_string(memory.strides)));
  }
  constexpr int64_t kLongestReach = int64_t{1} << 56;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    strides[axis] = memory.strides[axis];
    if (strides[axis] >= 0 && strides[axis] <= kLongestReach / shape[axis]) continue;
    throw InvalidInput(fmt::format("the strides {} are {}; make a contiguous copy first",
                                   to_string(memory.strides),
                                   strides[axis] < 0 ? "negative" : "too large"));
  }
  return strides;
}

}  // namespace

Tensor Tensor::wrap(const ExternalMemory& memory) {
  const int64_t element_bytes = size_in_bytes(memory.dtype);
  const auto address = reinterpret_cast<uintptr_t>(memory.data);
  if (memory.shape.elements() > 0 && (address == 0 || address % element_bytes != 0)) {
    throw InvalidInput(fmt::format("the memory at {} cannot hold {}: it is {}", memory.data,
                                   to_string(memory.dtype), address == 0 ? "null" : "not aligned"));
  }
  // A GPU's kernels are chosen by a tensor's offset from an aligned block.
  const auto offset_bytes =
      static_cast<int64_t>(memory.device.is_cpu() ? 0 : address % kAlignmentBytes);
  void* base = static_cast<std::byte*>(const_cast<void*>(memory.data)) - offset_bytes;
  const Tensor dense =
      TensorAccess::dense(std::make_shared<OwnedMemory>(base, memory), {memory.dtype, memory.shape},
                          row_major(memory.shape.rank()));
  return TensorAccess::view(dense, memory.shape, checked_strides(memory),
                            offset_bytes / element_bytes);
}

ExternalMemory Tensor::memory() const {
  const auto* memory = storage_as<Memory>(*this);
  if (memory == nullptr) {
    throw InvalidInput("the tensor holds no data: it is undefined, a weight, or being captured");
  }
  return {address_of(*this), shape_, strides_, dtype_, device(), memory->writable(), storage_};
}

}  // namespace tenscope
