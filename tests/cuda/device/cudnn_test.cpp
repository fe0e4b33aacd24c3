#ifdef TENSCOPE_HAS_CUDNN
#include <doctest/doctest.h>
#include <fmt/format.h>

#include "cuda/nvidia/cudnn_backend.hpp"

namespace tenscope::testing {

// scripts/check_gpu asks for it by name.
TEST_CASE("print the GPU's description for cuDNN" * doctest::skip()) {
  using namespace detail::cuda;
  REQUIRE(Cudnn::find() != nullptr);
  CudnnDescriptor gpu(kCudnnDeviceDescriptor);
  constexpr auto kDeviceId = static_cast<cudnnBackendAttributeName_t>(2700);
  gpu.set(kDeviceId, CUDNN_TYPE_INT32, int32_t{0}).finalize();
  const std::vector<char> json =
      gpu.read(kCudnnDeviceJson, CUDNN_TYPE_CHAR, std::vector<char>(1 << 16));
  fmt::print("{}\n", std::string(json.begin(), json.end()).c_str());
}

}  // namespace tenscope::testing
#endif
