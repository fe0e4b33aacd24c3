#pragma once

namespace tenscope::detail {

/// The commit that was built, with "-dirty" if files differed from it; empty outside a checkout.
const char* build_commit();

}  // namespace tenscope::detail
