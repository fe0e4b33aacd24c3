#include <fmt/core.h>

#include <ctime>

#include "tenscope/detail/snapshot.hpp"
#include "tenscope/detail/system.hpp"
#include "tenscope/report.hpp"

namespace tenscope::detail {
namespace {

#ifdef __OPTIMIZE__
constexpr bool kOptimized = true;
#else
constexpr bool kOptimized = false;
#endif

std::string compiler_name() {
#ifdef __clang__
  return fmt::format("Clang {}.{}.{}", __clang_major__, __clang_minor__, __clang_patchlevel__);
#else
  return fmt::format("GCC {}.{}.{}", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
#endif
}

std::string utc_timestamp() {
  const std::time_t now = std::time(nullptr);
  std::tm time{};
  gmtime_r(&now, &time);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", time.tm_year + 1900, time.tm_mon + 1,
                     time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec);
}

}  // namespace

Report new_report() {
  return {.tenscope_version = std::string(version()),
          .timestamp = utc_timestamp(),
          .build = {.type = TENSCOPE_BUILD_TYPE, .optimized = kOptimized},
          .machine = {.cpu = cpu_name(), .cores = usable_cores(), .compiler = compiler_name()}};
}

}  // namespace tenscope::detail
