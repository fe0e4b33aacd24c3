// What the fuzz targets share. Each defines `fuzz`, and target.cpp hands it libFuzzer's inputs.
#pragma once

#include <cstddef>
#include <string_view>

#include "support/checks.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {

void fuzz(std::string_view input);

/// Ends the program, which makes the input a finding, unless `holds`.
void require(bool holds, std::string_view what);

/// A folder for this process's files.
const TempDir& scratch();

/// False if `action` throws one of our errors, which must be one line. Other exceptions pass.
template <class Action>
bool accepts(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error& error) {
    const std::string_view message = error.what();
    require(!message.empty() && !contains(message, "\n"), message);
    return false;
  }
}

}  // namespace tenscope::testing
