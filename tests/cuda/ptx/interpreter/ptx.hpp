// Runs PTX on the CPU, and is stricter than a GPU. CONTRIBUTING.md lists what it checks.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <typeinfo>
#include <vector>

namespace tenscope::testing::ptx {

/// A kernel did something illegal or undefined, or something that the interpreter does not know.
struct Fault : std::logic_error {
  using std::logic_error::logic_error;
};

/// Global memory that a kernel may touch. Buffers may overlap.
struct Buffer {
  const void* data = nullptr;
  int64_t bytes = 0;
  bool writable = true;
};

/// Grids and blocks have one dimension, and kernels have one parameter.
struct Launch {
  int64_t blocks = 1;
  int threads_per_block = 32;
  int64_t dynamic_shared_bytes = 0;
  std::span<const std::byte> parameter;
  std::vector<Buffer> buffers;
};

/// Of instructions executed, including those that a predicate turned off.
struct Counts {
  int64_t total = 0;
  int64_t most_in_a_thread = 0;
};

struct Program;

/// An `.entry`.
struct Kernel {
  /// Demangled.
  std::string name;
  std::shared_ptr<const Program> program;

  /// Whether the parameter has this C++ type.
  bool takes(const std::type_info& type) const;
  Counts run(const Launch& launch) const;
};

/// The kernels of one PTX file. One with an unknown instruction throws only when it is run.
std::vector<Kernel> parse(std::string_view text);
std::vector<Kernel> parse_file(const std::string& path);

}  // namespace tenscope::testing::ptx
