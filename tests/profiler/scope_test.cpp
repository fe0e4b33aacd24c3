#include <memory>

#include "profiler/planted.hpp"

namespace tenscope::testing {
namespace {

void descend(Planted& session, int levels) {
  TENSCOPE_SCOPE("descend");
  session.pass(kMs);
  if (levels > 1) descend(session, levels - 1);
}

}  // namespace

TEST_CASE("scopes form a tree with self and total time") {
  Planted session;
  for (int i = 0; i < 2; ++i) {
    TENSCOPE_SCOPE("frame");
    session.pass(1 * kMs);
    {
      TENSCOPE_SCOPE("read", {.tag = Tag::io, .flops = 5, .bytes = 100});
      session.pass(5 * kMs);
    }
    session.op({.kind = "relu"}, 4 * kMs);
  }
  const auto scopes = session.result().scopes;
  REQUIRE(scopes.size() == 2);
  CHECK(scopes[0].total_ms == 20);
  CHECK(scopes[0].self_ms == 2);
  CHECK(scopes[1].depth == 1);
  CHECK(scopes[1].tag == "io");
  CHECK(scopes[1].percent == 50);
  CHECK(scopes[1].flops == 10);
  CHECK(scopes[1].bytes == 200);
  CHECK(session.profiler.timing("read").total_ms == 10);
  CHECK(session.profiler.timing("read").mean_ms == 5);
}

TEST_CASE("a recursive scope counts its time once") {
  Planted session;
  descend(session, 50);
  const auto scopes = session.result().scopes;
  REQUIRE(scopes.size() == 1);
  CHECK(scopes[0].calls == 50);
  CHECK(scopes[0].total_ms == 50);
  CHECK(scopes[0].self_ms == 50);
}

TEST_CASE("names made at run time stay apart, up to a stated limit") {
  Planted session;
  for (int i = 0; i < 20'000; ++i) {
    TENSCOPE_SCOPE("request " + std::to_string(i) + " of the day");
    session.pass(kUs);
  }
  CHECK(session.profiler.timing("request 123 of the day").calls == 1);
  CHECK(session.profiler.timing("(other names)").calls == 20'000 - 16'384);
  CHECK(warns(session.result(), "over 16,384 names"));
}

TEST_CASE("scopes started by name may overlap, and outlast a disable") {
  Planted session;
  start_scope("a");
  session.pass(1 * kMs);
  start_scope("b");
  session.pass(2 * kMs);
  stop_scope("a");
  session.pass(4 * kMs);
  session.profiler.disable();
  stop_scope("b");
  session.profiler.enable();
  { TENSCOPE_SCOPE("later"); }
  CHECK(session.profiler.timing("a").total_ms == 3);
  CHECK(session.profiler.timing("b").total_ms == 6);
  CHECK(session.result().scopes.back().depth == 0);
  CHECK_FALSE(warns(session.result(), "stop_scope"));
}

TEST_CASE("a scope that is open at a snapshot or a reset distorts nothing") {
  Planted session;
  {
    TENSCOPE_SCOPE("long");
    session.pass(100 * kMs);
    session.profiler.reset();
    descend(session, 1);
    const auto scopes = session.result().scopes;
    REQUIRE(scopes.size() == 2);
    CHECK(scopes[0].calls == 0);
    CHECK(scopes[1].percent == 100);
  }
  CHECK(session.profiler.timing("long").calls == 0);
}

TEST_CASE("a wrapped callable passes on its result or exception") {
  Planted session;
  int target = 0;
  auto divide = profiled("divide", [&](std::unique_ptr<int> by) -> int& {
    session.pass(2 * kMs);
    if (*by == 0) throw std::domain_error("by zero");
    return target = 12 / *by;
  });
  CHECK(&divide(std::make_unique<int>(4)) == &target);
  CHECK(target == 3);
  CHECK(message_of<std::domain_error>([&] { divide(std::make_unique<int>(0)); }) == "by zero");
  CHECK(session.profiler.timing("divide").total_ms == 4);
}

TEST_CASE("events are counted, and their values summed up") {
  Planted session;
  TENSCOPE_EVENT("miss");
  TENSCOPE_EVENT("miss");
  for (const double length : {-1.0, 7.0, double{NAN}}) TENSCOPE_EVENT("queue", length);
  const Result result = session.result();
  REQUIRE(result.events.size() == 2);
  CHECK(result.events[0].count == 2);
  CHECK_FALSE(result.events[0].value);
  CHECK(result.events[1].value->mean == 3);
  CHECK(result.events[1].value->min == -1);
  CHECK(warns(result, "not finite"));
}

TEST_CASE("the slow source line is found, with its text and its bytes") {
  Planted session;
  int slow_line = 0;
  for (uintptr_t i = 1; i <= 4; ++i) {
    TENSCOPE_SCOPE("quick");
    session.pass(1 * kMs);
    slow_line = __LINE__ + 1;
    TENSCOPE_SCOPE("the slow one");
    record_alloc(address(i), 1000);
    session.pass(9 * kMs);
  }
  const LineStats line = std::ranges::max(session.result().lines, {}, &LineStats::total_ms);
  CHECK(line.file.ends_with("scope_test.cpp"));
  CHECK(line.line == slow_line);
  CHECK(line.hits == 4);
  CHECK(line.per_hit_ms == 9);
  CHECK(line.percent == 90);
  CHECK(line.allocated_bytes == 4000);
  if (std::filesystem::exists(__FILE__)) {
    CHECK(line.source == "TENSCOPE_SCOPE(\"the slow one\");");
  } else {
    CHECK_FALSE(line.source);
  }
}

TEST_CASE("misuse is reported") {
  Planted session;
  stop_scope("never started");
  stop_scope("never started");
  record_alloc(address(1), 10, "buffer");
  record_alloc(address(1), 30, "buffer");
  record_free(address(1));
  record_free(address(1));
  record_alloc(address(2), -5, "negative");
  std::unique_ptr<Scope> stray;
  {
    const Planted short_lived;
    stray = std::make_unique<Scope>("stray");
  }
  stray.reset();
  const Result result = session.result();
  CHECK(warns(result, "stop_scope(\"never started\") had no start on its thread. (2 times)"));
  CHECK(warns(result, "still alive"));
  CHECK(warns(result, "freed twice"));
  CHECK(warns(result, "negative size"));
  CHECK(warns(result, "another thread or session"));
  CHECK(result.memory_bytes->peak == 30);
  CHECK(result.memory->current_bytes == 0);

  for (int i = 0; i < 2000; ++i) stop_scope(std::to_string(i));
  for (int i = 0; i < 2000; ++i) start_scope("never stopped");
  CHECK(session.result().warnings.size() < 40);
}

}  // namespace tenscope::testing
