// What a build without nvcc has in place of nvidia/.
#include "cuda/driver.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail::cuda {
namespace {

[[noreturn]] void refuse() {
  throw Unavailable(
      "this build of tenscope has no CUDA back end; build it again where nvcc 12 or later is "
      "found");
}

}  // namespace

int count_devices() { refuse(); }

DeviceFacts describe_device(int /*index*/) { refuse(); }

std::shared_ptr<Driver> open_driver(int /*index*/) { refuse(); }

}  // namespace tenscope::detail::cuda
