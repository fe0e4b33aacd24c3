#pragma once

#include <span>
#include <string_view>

#include "tenscope/detail/architecture.hpp"

namespace tenscope::detail {

struct KnownArchitecture {
  Architecture architecture;
  /// Empty for a relative that is not built in, and is known only so that an error can name it.
  std::string_view description;

  bool built_in() const { return !description.empty(); }
};

std::span<const KnownArchitecture> known_architectures();

}  // namespace tenscope::detail
