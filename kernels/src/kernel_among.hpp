// From an op of unknown class to the function that makes its kernel.
#pragma once

#include <optional>

#include "tenscope/detail/backend.hpp"

namespace tenscope::detail {

/// `make(op)`, with `op` as whichever of `Kinds` it is. Nothing if it is none of them.
template <class... Kinds, class Make>
std::optional<Kernel> kernel_among(const Op& op, Make make) {
  std::optional<Kernel> kernel;
  const auto made_from = [&](const auto* known) {
    if (known != nullptr) kernel = make(*known);
    return known != nullptr;
  };
  static_cast<void>((made_from(dynamic_cast<const Kinds*>(&op)) || ...));
  return kernel;
}

}  // namespace tenscope::detail
