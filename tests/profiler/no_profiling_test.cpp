#define TENSCOPE_TEST_NO_PROFILING
#undef TENSCOPE_NO_PROFILING
#define TENSCOPE_NO_PROFILING
#include "profiler/planted.hpp"

TEST_CASE("with TENSCOPE_NO_PROFILING the macros and their arguments vanish") {
  const tenscope::testing::Planted session;
  int evaluated = 0;
  {
    TENSCOPE_SCOPE("gone", {.flops = ++evaluated});
    TENSCOPE_EVENT("gone", ++evaluated);
  }
  CHECK(evaluated == 0);
  CHECK(session.result().trace->events.empty());
}
