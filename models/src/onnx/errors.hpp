// Errors about a model's file. `import_onnx` and the graph put the file and the node before them.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "tenscope/detail/text.hpp"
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

}  // namespace tenscope::detail::onnx
