#include "tenscope/detail/version.hpp"

namespace tenscope::detail {

std::string_view version() { return TENSCOPE_VERSION; }

}  // namespace tenscope::detail
