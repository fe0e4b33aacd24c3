#include "units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace tenscope::detail {

std::string format_number(double value) {
  if (!std::isfinite(value)) return "-";
  if (value == 0) return "0";
  const int magnitude = static_cast<int>(std::floor(std::log10(std::abs(value) * 1.0005)));
  return fmt::format("{:.{}f}", value, std::clamp(2 - magnitude, 0, 6));
}

std::string format_bytes(double bytes) {
  if (std::abs(bytes) < 1024) return fmt::format("{:.0f} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  size_t unit = 0;
  bytes /= 1024;
  for (; std::abs(bytes) >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return format_number(bytes) + " " + kUnits[unit];
}

std::string format_time(double time_ms) {
  const double size = std::abs(time_ms);
  if (size >= 1e4) return format_number(time_ms / 1e3) + " s";
  if (size >= 1 || size == 0) return format_number(time_ms) + " ms";
  if (size >= 1e-3) return format_number(time_ms * 1e3) + " us";
  return format_number(time_ms * 1e6) + " ns";
}

std::string format_count(int64_t count) {
  std::string text = std::to_string(count);
  const size_t sign = count < 0 ? 1 : 0;
  for (size_t end = text.size(); end > sign + 3; end -= 3) text.insert(end - 3, 1, ',');
  return text;
}

}  // namespace tenscope::detail
