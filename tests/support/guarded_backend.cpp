#include "support/guarded_backend.hpp"

#include <algorithm>
#include <cstring>
#include <deque>

namespace tenscope::testing {
namespace {

using namespace detail;

constexpr int64_t kGuardBytes = 4096;
// In each floating-point type, a run of these bytes is a NaN.
constexpr uint8_t kUnwritten = 0xff;
// An ordinary number, so that a stray NaN changes it too.
constexpr uint8_t kGuard = 0x5a;

class GuardedBlock {
 public:
  GuardedBlock(Allocator& allocator, Queue& queue, int64_t bytes)
      : queue_(queue),
        bytes_(bytes),
        host_(bytes + 2 * kGuardBytes, kGuard),
        memory_(allocator.allocate_arena(std::ssize(host_))) {
    std::fill_n(contents(), bytes, kUnwritten);
  }

  uint8_t* contents() { return host_.data() + kGuardBytes; }

  /// Gives the address of the contents on the device.
  void* upload() {
    queue_.upload(memory_->data(), host_.data(), std::ssize(host_));
    return memory_->data() + kGuardBytes;
  }

  void download_and_check(std::string_view kernel, std::string_view block) {
    queue_.download(host_.data(), memory_->data(), std::ssize(host_));
    for (const uint8_t* guard : {host_.data(), contents() + bytes_}) {
      if (*guard == kGuard && std::memcmp(guard, guard + 1, kGuardBytes - 1) == 0) continue;
      throw std::logic_error(std::string(kernel) + " wrote outside its " + std::string(block));
    }
  }

 private:
  Queue& queue_;
  int64_t bytes_;
  std::vector<uint8_t> host_;
  std::shared_ptr<Memory> memory_;
};

thread_local std::vector<Extent> current_extents;

// From the tensor's first element to the bytes that it spans.
struct Span {
  explicit Span(const Tensor& tensor) {
    if (!tensor.defined() || tensor.elements() == 0) return;
    const int64_t size = size_in_bytes(tensor.dtype());
    bytes = size;
    for (int axis = 0; axis < tensor.rank(); ++axis) {
      const int64_t reach = (tensor.size(axis) - 1) * tensor.strides()[axis] * size;
      before += std::max<int64_t>(-reach, 0);
      bytes += std::abs(reach);
    }
  }
  Extent at(const void* first) const {
    return {static_cast<const std::byte*>(first) - before, bytes, false};
  }
  int64_t before = 0, bytes = 0;
};

}  // namespace

const std::vector<Extent>& guarded_extents() { return current_extents; }

GuardedBackend::GuardedBackend(const ContextOptions& options)
    : ForwardingBackend(options),
      allocator_(std::make_shared<Allocator>(ForwardingBackend::make_memory())) {}

Kernel GuardedBackend::make_kernel(const Op& op, Operands& operands) const {
  Kernel kernel = ForwardingBackend::make_kernel(op, operands);
  const std::vector<Span> spans(operands.inputs.begin(), operands.inputs.end());
  kernel.run = [this, inner = kernel, types = operands.results, spans](const Launch& launch) {
    kernels_run_.emplace(inner.name);
    std::vector<const void*> inputs(launch.inputs.begin(), launch.inputs.end());
    std::deque<GuardedBlock> results;
    std::vector<void*> outputs;
    for (size_t i = 0; i < types.size(); ++i) {
      GuardedBlock& result = results.emplace_back(*allocator_, launch.queue, types[i].bytes());
      // A result that takes an input's memory does so here too.
      const auto overwritten = std::ranges::find(inputs, launch.outputs[i]);
      if (overwritten != inputs.end()) {
        launch.queue.download(result.contents(), launch.outputs[i], types[i].bytes());
      }
      outputs.push_back(result.upload());
      if (overwritten != inputs.end()) *overwritten = outputs.back();
    }
    GuardedBlock scratch(*allocator_, launch.queue, inner.scratch_bytes);
    void* const workspace = scratch.upload();
    const std::shared_ptr<void> at_end(nullptr, [](void*) { current_extents.clear(); });
    current_extents = {{workspace, inner.scratch_bytes, true}};
    for (size_t i = 0; i < types.size(); ++i) {
      current_extents.push_back({outputs[i], types[i].bytes(), true});
    }
    for (size_t i = 0; i < spans.size(); ++i) current_extents.push_back(spans[i].at(inputs[i]));
    inner.run({launch.queue, inputs, outputs, workspace});

    scratch.download_and_check(inner.name, "scratch");
    for (size_t i = 0; i < types.size(); ++i) {
      results[i].download_and_check(inner.name, "result");
      launch.queue.upload(launch.outputs[i], results[i].contents(), types[i].bytes());
    }
  };
  return kernel;
}

}  // namespace tenscope::testing
