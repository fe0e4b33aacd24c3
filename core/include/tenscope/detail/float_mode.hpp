// The floating-point mode that our arithmetic is written for, whatever the host has set.
#pragma once

#include <cstdint>

namespace tenscope::detail {

/// While this lives, the thread rounds to nearest and traps on nothing. Its own mode comes back at
/// the end of the scope.
class StandardFloatMode {
 public:
  /// Trained weights can be subnormal, which makes some CPUs many times slower.
  enum class Subnormals : uint8_t { kept, flushed };

  explicit StandardFloatMode(Subnormals subnormals = Subnormals::kept);
  StandardFloatMode(const StandardFloatMode&) = delete;
  StandardFloatMode& operator=(const StandardFloatMode&) = delete;
  ~StandardFloatMode();

 private:
  uint64_t saved_;
};

}  // namespace tenscope::detail
