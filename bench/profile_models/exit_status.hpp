#pragma once

#include "tenscope/error.hpp"
#include "tenscope/report.hpp"

namespace tenscope::cli {

inline constexpr int kDone = 0;
inline constexpr int kRegression = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kUnavailable = 3;
inline constexpr int kTooNoisy = 4;
/// A fault of the program itself, which no script should take for one of the statuses above.
inline constexpr int kInternalError = 70;

inline int status_of(const Error& error) {
  return dynamic_cast<const InvalidInput*>(&error) != nullptr ? kBadInput : kUnavailable;
}

inline bool is_over_budget(const Report& report) {
  return !report.recommendation || !report.recommendation->best;
}

}  // namespace tenscope::cli
