// JSON without blanks, for the writers that put it inside a larger text.
#pragma once

#include <string>
#include <vector>

#include "tenscope/report.hpp"

namespace tenscope::detail {

std::string compact_json(const Report& report);
std::string compact_json(const std::string& text);
std::string compact_json(const std::optional<double>& number);
std::string compact_json(const std::vector<std::string>& texts);

}  // namespace tenscope::detail
