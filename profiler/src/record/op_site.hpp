#pragma once

#include <memory>

#include "tenscope/detail/recording.hpp"
#include "tenscope/detail/trace.hpp"

namespace tenscope::detail {

struct OpSite : Site, std::enable_shared_from_this<OpSite> {
  uint64_t hash = 0;
  std::vector<int64_t> operand_bytes;
  const char* file_address = nullptr;  ///< only compared, to spare comparing the text
};

}  // namespace tenscope::detail
