#include "cuda/nvidia/cudnn_operations.hpp"

#include <stdexcept>

#include "tenscope/detail/dtype.hpp"

namespace tenscope::detail::cuda {
namespace {

using Sizes = std::array<int64_t, 4>;

// Those from `kFirstVirtual` on lie between the operations, in f32, and never reach memory.
enum TensorId : uint8_t { kImages = 1, kFilter, kResult, kBiases, kAddend, kFirstVirtual };

cudnnDataType_t cudnn_type(DType dtype) {
  return visit_dtype(dtype, []<class T>(ElementType<T>) -> cudnnDataType_t {
    if constexpr (std::is_same_v<T, float>) return CUDNN_DATA_FLOAT;
    if constexpr (std::is_same_v<T, Half>) return CUDNN_DATA_HALF;
    if constexpr (std::is_same_v<T, BFloat16>) return CUDNN_DATA_BFLOAT16;
    throw std::logic_error("cuDNN convolves only floats");
  });
}

CudnnDescriptor tensor_of(const Convolution& convolution, int64_t id, const Sizes& sizes) {
  const bool is_virtual = id >= kFirstVirtual;
  const Sizes strides = {sizes[1] * sizes[2] * sizes[3], 1, sizes[1] * sizes[3], sizes[1]};
  return CudnnDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
           cudnn_type(is_virtual ? DType::f32 : convolution.dtype))
      .set_all(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, sizes)
      .set_all(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, strides)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64,
           is_virtual ? Convolution::kFullAlignmentBytes : convolution.alignment_bytes)
      .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
      .finalize();
}

CudnnDescriptor convolution_into(const CudnnDescriptor& y, const Convolution& convolution) {
  const CudnnDescriptor x = tensor_of(convolution, kImages, convolution.x);
  const CudnnDescriptor weight = tensor_of(convolution, kFilter, convolution.weight);
  const CudnnDescriptor window =
      CudnnDescriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
          .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
               CUDNN_CROSS_CORRELATION)
          .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{2})
          .set_all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, convolution.stride)
          .set_all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, convolution.padding)
          .set_all(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, convolution.padding)
          .set_all(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, convolution.dilation)
          .finalize();
  if (convolution.transposed) {
    // It is the gradient of a convolution from y to x.
    return CudnnDescriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, x)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, weight)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, y)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, window)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_TYPE_FLOAT, 0.0F)
        .finalize();
  }
  return CudnnDescriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, x)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, weight)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, y)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, window)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, 1.0F)
      .set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)
      .finalize();
}

/// Not yet finalised, since an addition needs its second operand.
CudnnDescriptor pointwise_of(cudnnPointwiseMode_t mode, const CudnnDescriptor& x,
                             const CudnnDescriptor& y) {
  const CudnnDescriptor function =
      CudnnDescriptor(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
          .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
          .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
          .finalize();
  return CudnnDescriptor(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
      .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
}

}  // namespace

// Residual, bias, ReLU is the order that cuDNN's precompiled fusions match.
std::vector<CudnnDescriptor> operations_of(const Convolution& convolution) {
  int left = int{convolution.has_residual} + int{convolution.has_bias} + int{convolution.relu};
  const auto next_result = [&] {
    const int64_t id = left == 0 ? int64_t{kResult} : int64_t{kFirstVirtual} + left;
    --left;
    return tensor_of(convolution, id, convolution.y);
  };
  CudnnDescriptor value = next_result();
  std::vector<CudnnDescriptor> operations = {convolution_into(value, convolution)};
  const auto then = [&](cudnnPointwiseMode_t mode) -> CudnnDescriptor& {
    const CudnnDescriptor before = std::exchange(value, next_result());
    return operations.emplace_back(pointwise_of(mode, before, value));
  };
  const auto add = [&](TensorId id, const Sizes& sizes) {
    then(CUDNN_POINTWISE_ADD)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor_of(convolution, id, sizes))
        .finalize();
  };
  if (convolution.has_residual) add(kAddend, convolution.y);
  if (convolution.has_bias) add(kBiases, {1, convolution.y[1], 1, 1});
  if (convolution.relu) then(CUDNN_POINTWISE_RELU_FWD).finalize();
  return operations;
}

CudnnDescriptor variant_pack_of(const ConvolutionArguments& arguments) {
  std::vector<int64_t> ids;
  std::vector<const void*> addresses;
  const auto add = [&](TensorId id, const void* address) {
    if (address == nullptr) return;
    ids.push_back(id);
    addresses.push_back(address);
  };
  add(kImages, arguments.x);
  add(kFilter, arguments.weight);
  add(kResult, arguments.y);
  add(kBiases, arguments.bias);
  add(kAddend, arguments.residual);
  return CudnnDescriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids)
      .set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, arguments.workspace)
      .finalize();
}

}  // namespace tenscope::detail::cuda
