#include "target.hpp"

#include <cstdint>
#include <iostream>

namespace tenscope::testing {

void require(bool holds, std::string_view what) {
  if (holds) return;
  std::cerr << "finding: " << what << '\n';
  std::abort();
}

const TempDir& scratch() {
  static const TempDir folder;
  return folder;
}

}  // namespace tenscope::testing

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tenscope::testing::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
