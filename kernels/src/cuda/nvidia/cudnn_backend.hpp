// cuDNN's functions, and its descriptors as C++ objects.
#pragma once

#include <cudnn_graph.h>
#include <fmt/format.h>

#include <array>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "cuda/driver.hpp"
#include "cuda/library.hpp"

namespace tenscope::detail::cuda {

// By number, since 9.0 needs the first two, which later headers deprecate, and lacks the others.
inline constexpr auto kCudnnGraphHandle = static_cast<cudnnBackendAttributeName_t>(800);
inline constexpr auto kCudnnPlanHandle = static_cast<cudnnBackendAttributeName_t>(400);
inline constexpr auto kCudnnHeuristicDevice = static_cast<cudnnBackendAttributeName_t>(204);
inline constexpr auto kCudnnPlanDevice = static_cast<cudnnBackendAttributeName_t>(407);
inline constexpr auto kCudnnDeviceJson = static_cast<cudnnBackendAttributeName_t>(2702);
inline constexpr auto kCudnnDeviceDescriptor = static_cast<cudnnBackendDescriptorType_t>(38);

struct Cudnn {
  /// Null if the library cannot be loaded.
  static const Cudnn* find();
  static const Cudnn& get() { return *find(); }

  /// Throws `OutOfMemory` or `Unavailable` unless the status is success.
  static void check(cudnnStatus_t status, const char* call) {
    if (status == CUDNN_STATUS_SUCCESS) return;
    const std::string message = fmt::format("{} failed: {}", call, get().error_string(status));
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) throw OutOfMemory(message);
    throw Unavailable(message);
  }

  Library library;
#define TENSCOPE_LOAD(symbol) (library.require<decltype(symbol)>(#symbol))
  decltype(cudnnGetVersion)* version = TENSCOPE_LOAD(cudnnGetVersion);
  decltype(cudnnGetErrorString)* error_string = TENSCOPE_LOAD(cudnnGetErrorString);
  decltype(cudnnCreate)* create_handle = TENSCOPE_LOAD(cudnnCreate);
  decltype(cudnnSetStream)* set_stream = TENSCOPE_LOAD(cudnnSetStream);
  decltype(cudnnBackendCreateDescriptor)* create = TENSCOPE_LOAD(cudnnBackendCreateDescriptor);
  decltype(cudnnBackendDestroyDescriptor)* destroy = TENSCOPE_LOAD(cudnnBackendDestroyDescriptor);
  decltype(cudnnBackendSetAttribute)* set = TENSCOPE_LOAD(cudnnBackendSetAttribute);
  decltype(cudnnBackendGetAttribute)* read = TENSCOPE_LOAD(cudnnBackendGetAttribute);
  decltype(cudnnBackendFinalize)* finalize = TENSCOPE_LOAD(cudnnBackendFinalize);
  decltype(cudnnBackendExecute)* execute = TENSCOPE_LOAD(cudnnBackendExecute);
#undef TENSCOPE_LOAD
};

/// A shared handle. It keeps alive the descriptors that it was given.
class CudnnDescriptor {
 public:
  using Name = cudnnBackendAttributeName_t;
  using Type = cudnnBackendAttributeType_t;

  explicit CudnnDescriptor(cudnnBackendDescriptorType_t type) {
    cudnnBackendDescriptor_t raw = nullptr;
    Cudnn::check(Cudnn::get().create(type, &raw), "cudnnBackendCreateDescriptor");
    handle_.reset(raw, Cudnn::get().destroy);
  }

  cudnnBackendDescriptor_t handle() const { return handle_.get(); }

  template <class Values>
  CudnnDescriptor& set_all(Name name, Type type, const Values& values) {
    Cudnn::check(Cudnn::get().set(handle(), name, type, std::ssize(values),
                                  static_cast<const void*>(std::data(values))),
                 "cudnnBackendSetAttribute");
    return *this;
  }
  template <class Value>
  CudnnDescriptor& set(Name name, Type type, Value value) {
    return set_all(name, type, std::array{value});
  }
  CudnnDescriptor& set(Name name, std::span<const CudnnDescriptor> parts) {
    for (const CudnnDescriptor& part : parts) parts_.push_back(part);
    return set_all(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles_of(parts));
  }
  CudnnDescriptor& set(Name name, const CudnnDescriptor& part) { return set(name, {&part, 1}); }

  CudnnDescriptor& finalize() {
    Cudnn::check(Cudnn::get().finalize(handle()), "cudnnBackendFinalize");
    return *this;
  }
  /// For a descriptor that the library may have no way to satisfy.
  bool try_finalize() const { return Cudnn::get().finalize(handle()) == CUDNN_STATUS_SUCCESS; }

  /// Overwrites `values`, and drops those that are left over.
  template <class Value>
  std::vector<Value> read(Name name, Type type, std::vector<Value> values) const {
    int64_t count = 0;
    Cudnn::check(Cudnn::get().read(handle(), name, type, std::ssize(values), &count,
                                   static_cast<void*>(values.data())),
                 "cudnnBackendGetAttribute");
    values.resize(std::min(count, std::ssize(values)));
    return values;
  }
  std::vector<CudnnDescriptor> read_parts(Name name, cudnnBackendDescriptorType_t type,
                                          size_t most) const {
    std::vector<CudnnDescriptor> parts;
    while (parts.size() < most) parts.emplace_back(type).parts_.push_back(*this);
    const auto filled = std::ssize(read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles_of(parts)));
    parts.erase(parts.begin() + filled, parts.end());
    return parts;
  }

 private:
  static std::vector<cudnnBackendDescriptor_t> handles_of(std::span<const CudnnDescriptor> parts) {
    std::vector<cudnnBackendDescriptor_t> handles;
    for (const CudnnDescriptor& part : parts) handles.push_back(part.handle());
    return handles;
  }

  std::vector<CudnnDescriptor> parts_;
  std::shared_ptr<void> handle_;
};

struct CudnnPlan final : LibraryPlan {
  explicit CudnnPlan(CudnnDescriptor finalized)
      : descriptor(std::move(finalized)),
        bytes(descriptor.read(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                              std::vector<int64_t>(1))[0]) {}
  int64_t workspace_bytes() const override { return bytes; }

  CudnnDescriptor descriptor;
  int64_t bytes;
  /// Not every engine lets two threads execute one plan.
  mutable std::mutex mutex;
};

}  // namespace tenscope::detail::cuda
