#pragma once

#include <optional>
#include <span>
#include <string>

namespace tenscope::cli {

/// The name that `typed` is a misspelling or a part of, if there is one. Case and leading dashes
/// don't count.
std::optional<std::string> nearest_name(const std::string& typed,
                                        std::span<const std::string> names);

}  // namespace tenscope::cli
