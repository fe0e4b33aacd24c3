// Bounds on JSON that a user handed us, checked before a parser builds anything from it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tenscope::detail {

struct JsonLimits {
  /// Keys and values together. Parsed, each takes some 80 bytes, however short it is.
  int64_t items = 0;
};

/// The limit that `text` passes, as in "is nested over 64 levels deep", if there is one. The text
/// need not be valid.
std::optional<std::string> json_excess(std::string_view text, const JsonLimits& limits);

}  // namespace tenscope::detail
