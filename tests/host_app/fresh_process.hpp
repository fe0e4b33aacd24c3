// For tests of what the library does to a process that has not used it yet.
#pragma once

namespace tenscope::testing {

/// True in a process of its own that runs only the current test case. Anywhere else it starts that
/// process, checks that the case ran to its end, passed and printed nothing, and returns false.
bool in_fresh_process();

}  // namespace tenscope::testing
