#include "tenscope/report.hpp"

namespace tenscope {

std::string_view version() { return TENSCOPE_VERSION; }

}  // namespace tenscope
