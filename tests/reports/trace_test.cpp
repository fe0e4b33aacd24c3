#include <map>
#include <nlohmann/json.hpp>

#include "profiler/planted.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
namespace {

using Json = nlohmann::json;
using Lines = std::vector<std::string>;

std::vector<Json> events_of(const Report& report, std::string_view phase) {
  std::vector<Json> events;
  const Json trace = Json::parse(to_trace(report));
  for (const Json& event : trace.at("traceEvents")) {
    if (event.at("ph") == phase) events.push_back(event);
  }
  return events;
}

/// Each slice as "name start+duration", in microseconds, under the name of its track.
std::map<std::string, Lines> tracks_of(const Planted& session) {
  const Report report = session.profiler.report();
  std::map<int, std::string> names;
  for (const Json& event : events_of(report, "M")) {
    if (event["name"] == "thread_name") names[event["tid"]] = event["args"]["name"];
  }
  std::map<std::string, Lines> tracks;
  for (const Json& event : events_of(report, "X")) {
    tracks[names.at(event["tid"])].push_back(event["name"].get<std::string>() + " " +
                                             std::to_string(event["ts"].get<int>()) + "+" +
                                             std::to_string(event["dur"].get<int>()));
  }
  return tracks;
}

}  // namespace

TEST_CASE("layers are nested around their ops, and end with the run") {
  Planted session;
  for (int run = 0; run < 2; ++run) {
    session.op({.kind = "conv", .layer = "a.b", .step = 0}, 2 * kUs);
    session.pass(kUs);
    session.op({.kind = "add", .layer = "a", .step = 1}, 3 * kUs);
  }
  session.op({.kind = "relu", .layer = "ab"}, kUs);
  CHECK(tracks_of(session).begin()->second == Lines{"a 0+6", "a.b 0+2", "a.b/conv 0+2", "a/add 3+3",
                                                    "a 6+6", "a.b 6+2", "a.b/conv 6+2", "a/add 9+3",
                                                    "ab 12+1", "ab/relu 12+1"});
}

TEST_CASE("a layer never crosses the edge of a scope") {
  Planted session;
  {
    const Scope scope("first");
    session.pass(kUs);
    session.op({.kind = "x", .layer = "a"}, kUs);
  }
  session.op({.kind = "y", .layer = "a"}, kUs);
  CHECK(tracks_of(session).begin()->second ==
        Lines{"first 0+2", "a 1+1", "a/x 1+1", "a 2+1", "a/y 2+1"});
}

TEST_CASE("GPU streams and overlapping scopes get tracks of their own") {
  Planted session;
  const int64_t start_ns = session.now_ns;
  start_scope("a");
  session.pass(kUs);
  start_scope("b");
  session.pass(kUs);
  stop_scope("a");
  session.pass(kUs);
  stop_scope("b");
  record_op(session.recorder(), detail::intern_op({"gemm"}), {start_ns, start_ns + 2 * kUs, 3});
  const auto tracks = tracks_of(session);
  REQUIRE(tracks.size() == 3);
  CHECK(tracks.at("GPU stream 3") == Lines{"gemm 0+2"});
  CHECK(tracks.rbegin()->first.ends_with(", overlap 1"));
  CHECK(tracks.rbegin()->second == Lines{"b 1+2"});
}

TEST_CASE("a slice has its op's shapes, FLOPs and nanoseconds, whatever its name") {
  Planted session;
  const std::vector<int64_t> shape = {2, 3};
  const std::vector<std::span<const int64_t>> inputs = {shape, shape};
  session.pass(1'000'000'007);
  session.op({"\"\\\n\xff", "", "k", {}, inputs, shape, 12, 18, 72}, 40);
  const Json slice = events_of(session.profiler.report(), "X").at(0);
  CHECK(slice["name"] == "\"\\\n\uFFFD");
  CHECK(slice["ts"] == 1'000'000.007);
  CHECK(slice["dur"] == 0.04);
  CHECK(slice["args"]["inputs"] == "2x3, 2x3");
  CHECK(slice["args"]["flops"] == 12);
  CHECK(slice["args"]["executed_flops"] == 18);
  CHECK(slice["args"]["bytes"] == 72);
}

TEST_CASE("memory, CPU use and finite readings are counters") {
  Planted session;
  session.profiler.sample();
  session.alive({address(1), 4096});
  record_event("queue", 3);
  record_event("queue", NAN);
  record_event("ready");
  session.pass(kMs);
  session.profiler.sample();
  const Report report = session.profiler.report();
  std::map<std::string, Json> last;
  for (const Json& event : events_of(report, "C")) last[event["name"]] = event["args"];
  CHECK(last["host live"]["bytes"] == 4096);
  CHECK(last["queue"]["value"] == 3);
  CHECK(last["CPU"]["percent"].is_number());
  CHECK(events_of(report, "i").at(0)["name"] == "ready");
}

TEST_CASE("a trace says what it lacks") {
  Planted session({.max_events = 2});
  for (int i = 0; i < 5; ++i) session.op({"relu"}, kUs);
  const Report report = session.profiler.report();
  CHECK(contains(to_trace(report), "3 later events dropped"));
  CHECK(contains(message_of<InvalidInput>([&] { to_trace(report_from_json(to_json(report))); }),
                 "holds no events"));
  CHECK(events_of({}, "X").empty());
}

}  // namespace tenscope::testing
