// Exchanging tensors with other libraries through DLPack, without a copy. Only code that looks
// inside the two structs needs dlpack.h.
#pragma once

#include "tenscope/tensor.hpp"

struct DLManagedTensor;
struct DLManagedTensorVersioned;

namespace tenscope {

/// Takes `managed` over, and calls its deleter when the last view is gone, or before it throws. On
/// a GPU, whatever writes the memory must have finished. Throws `InvalidInput` for a type, device
/// or layout that no `Tensor` has.
Tensor from_dlpack(DLManagedTensor* managed);
Tensor from_dlpack(DLManagedTensorVersioned* managed);

/// The receiver calls the deleter. The older struct cannot say that memory is read-only, so this
/// throws `InvalidInput` for such a tensor.
DLManagedTensor* to_dlpack(const Tensor& tensor);
DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& tensor);

}  // namespace tenscope
