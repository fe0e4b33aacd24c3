// Without a GPU this exits with the status that CTest reports as skipped. The suite "toolkit" needs
// only the toolkit's libraries, and runs if it is asked for by name.
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "cuda/cuda_backend.hpp"
#include "tenscope/error.hpp"

int main(int argc, char** argv) {
  constexpr int kSkipped = 77;
  try {
    if (argc < 2 || std::string_view(argv[1]) != "--test-suite=toolkit") {
      tenscope::detail::cuda::require_device(tenscope::Device::parse("cuda"));
    }
  } catch (const tenscope::Unavailable& error) {
    std::cout << "skipped: " << error.what() << '\n';
    return kSkipped;
  }
  return doctest::Context(argc, argv).run();
}
