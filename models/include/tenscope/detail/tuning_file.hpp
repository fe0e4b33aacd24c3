// The JSON file that keeps the CPU kernels that `--tune` chose. See docs/command-line.md.
#pragma once

#include <filesystem>

#include "tenscope/detail/backend.hpp"

namespace tenscope::detail {

/// The choices, by the machine and the release of tenscope that made them.
using Tunings = std::map<std::pair<std::string, std::string>, KernelChoices>;

std::string tunings_as_json(const Tunings& tunings);

/// Empty if the file is not there yet, and unset for a later version of the format. Throws
/// `InvalidInput` for one that is damaged.
std::optional<Tunings> read_tunings(const std::filesystem::path& path);

}  // namespace tenscope::detail
