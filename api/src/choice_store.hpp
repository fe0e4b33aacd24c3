// The tuning file, as a back end uses it.
#pragma once

#include <filesystem>

#include "tenscope/detail/backend.hpp"

namespace tenscope::detail {

/// The file's choices for this machine and release. Saving keeps all else that it holds. An empty
/// path is the user's own file.
ChoiceStore open_choice_store(std::filesystem::path path);

}  // namespace tenscope::detail
