// Errors about a model's file. `import_onnx` and the graph put the file and the node before them.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "tenscope/error.hpp"

namespace tenscope::detail::onnx {

/// An error whose message does not yet say where it arose.
class Refusal : public InvalidInput {
 public:
  using InvalidInput::InvalidInput;
};

template <class... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Refusal(fmt::format(format, std::forward<Arguments>(arguments)...));
}

/// Text from the file, cut to a length that suits a message, with control characters replaced.
inline std::string printable(std::string_view text) {
  constexpr size_t kMostBytes = 200;
  std::string result(text.substr(0, kMostBytes));
  for (char& c : result) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') c = '?';
  }
  return text.size() > kMostBytes ? result + "..." : result;
}

inline std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

}  // namespace tenscope::detail::onnx
