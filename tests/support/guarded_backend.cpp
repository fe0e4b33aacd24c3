#include "support/guarded_backend.hpp"

#include <algorithm>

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
      if (std::count(guard, guard + kGuardBytes, kGuard) == kGuardBytes) continue;
      throw std::logic_error(std::string(kernel) + " wrote outside its " + std::string(block));
    }
  }

 private:
  Queue& queue_;
  int64_t bytes_;
  std::vector<uint8_t> host_;
  std::shared_ptr<Memory> memory_;
};

}  // namespace

GuardedBackend::GuardedBackend(const ContextOptions& options)
    : ForwardingBackend(options),
      allocator_(std::make_shared<Allocator>(ForwardingBackend::make_memory())) {}

Kernel GuardedBackend::make_kernel(const Op& op, Operands& operands) const {
  Kernel kernel = ForwardingBackend::make_kernel(op, operands);
  const TensorType type{kernel.dtype.value_or(operands.output.dtype), operands.output.shape};
  kernel.run = [this, inner = kernel, bytes = type.bytes()](const Launch& launch) {
    kernels_run_.emplace(inner.name);
    GuardedBlock result(*allocator_, launch.queue, bytes);
    GuardedBlock scratch(*allocator_, launch.queue, inner.scratch_bytes);
    // A result that takes an input's memory does so here too.
    std::vector<const void*> inputs(launch.inputs.begin(), launch.inputs.end());
    const auto overwritten = std::ranges::find(inputs, launch.output);
    if (overwritten != inputs.end()) launch.queue.download(result.contents(), launch.output, bytes);
    Launch guarded = launch;
    guarded.inputs = inputs;
    guarded.output = result.upload();
    guarded.scratch = scratch.upload();
    if (overwritten != inputs.end()) *overwritten = guarded.output;

    inner.run(guarded);
    result.download_and_check(inner.name, "result");
    scratch.download_and_check(inner.name, "scratch");
    launch.queue.upload(launch.output, result.contents(), bytes);
  };
  return kernel;
}

}  // namespace tenscope::testing
