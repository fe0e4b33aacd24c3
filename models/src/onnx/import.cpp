#include "tenscope/detail/onnx.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {

Network import_onnx(const std::filesystem::path& path) {
  throw InvalidInput(path.string() + ": ONNX files cannot be read");
}

}  // namespace tenscope::detail
