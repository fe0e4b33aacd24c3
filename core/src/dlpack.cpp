// The structs here have the layout of DLPack 1, so that building needs no header of it.
#include "tenscope/dlpack.hpp"

#include <fmt/format.h>

#include <array>

#include "tenscope/error.hpp"

namespace tenscope {
namespace {

struct DlType {
  uint8_t code = 0, bits = 0;
  uint16_t lanes = 1;
  bool operator==(const DlType&) const = default;
};

struct DlTensor {
  const void* data;
  int32_t device_kind, device_index;
  int32_t rank;
  DlType type;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t offset_bytes;
};

struct DlUnversioned {
  DlTensor tensor;
  void* context;
  void (*deleter)(DlUnversioned*);
};

struct DlVersioned {
  uint32_t major = 1, minor = 0;
  void* context;
  void (*deleter)(DlVersioned*);
  uint64_t flags;
  DlTensor tensor;
};

constexpr uint64_t kDlReadOnly = 1;
constexpr int32_t kDlCpu = 1, kDlCuda = 2, kDlPinned = 3, kDlManaged = 13;
constexpr std::array<std::string_view, 7> kDlCodeNames = {"int",    "uint",    "float", "handle",
                                                          "bfloat", "complex", "bool"};

DlType dl_type_of(DType dtype) {
  switch (dtype) {
    case DType::i8:
      return {0, 8};
    case DType::i32:
      return {0, 32};
    case DType::i64:
      return {0, 64};
    case DType::u8:
      return {1, 8};
    case DType::f16:
      return {2, 16};
    case DType::f32:
      return {2, 32};
    case DType::bf16:
      return {4, 16};
    case DType::boolean:
      return {6, 8};
  }
  return {};
}

DType dtype_from(DlType type) {
  using enum DType;
  for (const DType dtype : {f32, f16, bf16, i32, i64, boolean, i8, u8}) {
    if (dl_type_of(dtype) == type) return dtype;
  }
  throw InvalidInput(
      fmt::format("the array holds {}{}{}; convert it to float32, or to int64 for indices",
                  type.code < kDlCodeNames.size() ? kDlCodeNames[type.code] : "a type of bits ",
                  type.bits, type.lanes == 1 ? "" : fmt::format("x{}", type.lanes)));
}

Device device_from(const DlTensor& tensor) {
  if (tensor.device_kind == kDlCpu || tensor.device_kind == kDlPinned) return {};
  if (tensor.device_kind == kDlCuda || tensor.device_kind == kDlManaged)
    return {Device::Kind::cuda, tensor.device_index};
  throw InvalidInput(
      fmt::format("the array is on DLPack's device type {}, which is neither the CPU nor CUDA",
                  tensor.device_kind));
}

template <class Managed>
std::shared_ptr<Managed> taken_over(void* managed) {
  if (managed == nullptr) throw InvalidInput("the DLPack tensor is null");
  return {static_cast<Managed*>(managed), [](Managed* it) {
            if (it->deleter != nullptr) it->deleter(it);
          }};
}

Tensor wrapped(const DlTensor& tensor, bool writable, std::shared_ptr<const void> owner) {
  if (tensor.rank < 0 || tensor.rank > Shape::kMaxRank) {
    throw InvalidInput(fmt::format("the array has {} axes, but a tensor has at most {}",
                                   tensor.rank, Shape::kMaxRank));
  }
  const auto sizes = [&](const int64_t* first) {
    return first != nullptr ? Shape(std::span(first, tensor.rank)) : Shape();
  };
  return Tensor::wrap({static_cast<const std::byte*>(tensor.data) + tensor.offset_bytes,
                       sizes(tensor.shape), sizes(tensor.strides), dtype_from(tensor.type),
                       device_from(tensor), writable, std::move(owner)});
}

template <class Managed>
Managed* exported(const ExternalMemory& memory) {
  struct Holder {
    Managed managed{};
    ExternalMemory memory;
  };
  auto* holder = new Holder{.memory = memory};
  const ExternalMemory& kept = holder->memory;
  holder->managed.tensor = {kept.data,
                            kept.device.is_cpu() ? kDlCpu : kDlCuda,
                            kept.device.index,
                            kept.shape.rank(),
                            dl_type_of(kept.dtype),
                            kept.shape.begin(),
                            kept.strides.begin(),
                            0};
  holder->managed.context = holder;
  holder->managed.deleter = [](Managed* it) { delete static_cast<Holder*>(it->context); };
  return &holder->managed;
}

}  // namespace

Tensor from_dlpack(DLManagedTensor* managed) {
  const auto owner = taken_over<DlUnversioned>(managed);
  return wrapped(owner->tensor, true, owner);
}

Tensor from_dlpack(DLManagedTensorVersioned* managed) {
  const auto owner = taken_over<DlVersioned>(managed);
  if (owner->major != 1) {
    throw InvalidInput(fmt::format("the array is of DLPack {}, but only 1 is read", owner->major));
  }
  return wrapped(owner->tensor, (owner->flags & kDlReadOnly) == 0, owner);
}

DLManagedTensor* to_dlpack(const Tensor& tensor) {
  const ExternalMemory memory = tensor.memory();
  if (!memory.writable) throw InvalidInput("the tensor is read-only; use to_dlpack_versioned");
  return reinterpret_cast<DLManagedTensor*>(exported<DlUnversioned>(memory));
}

DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor) {
  const ExternalMemory memory = tensor.memory();
  auto* managed = exported<DlVersioned>(memory);
  managed->flags = memory.writable ? 0 : kDlReadOnly;
  return reinterpret_cast<DLManagedTensorVersioned*>(managed);
}

}  // namespace tenscope
