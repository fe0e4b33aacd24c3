#include <set>

#include "profiler/planted.hpp"
#include "tenscope/error.hpp"

namespace tenscope::testing {
using namespace detail;

TEST_CASE("ops are tabled in step order, with exact statistics per call") {
  Planted session;
  const std::vector<int64_t> shape = {1, 8, 4, 4};
  const std::vector<std::span<const int64_t>> inputs = {shape};
  const std::vector<AbsorbedOp> absorbed = {{"relu", "stem.act"}};
  const OpDescription conv{"conv2d", "stem.conv", "direct", absorbed, inputs, shape, 1000, 400, 64};
  for (const int64_t conv_ms : {2, 4, 9}) {
    const Profiler::Run run(session.profiler);
    session.op(conv, conv_ms * kMs);
    session.op({.kind = "add", .executed_flops = 7, .step = 1}, 1 * kMs);
    session.op({.kind = "add", .executed_flops = 7, .step = 2}, 3 * kMs);
    session.pass(1 * kMs);
  }
  Result result = timed_result({8});
  fill_profile(result, snapshot(session.profiler));

  REQUIRE(result.ops.size() == 3);
  const OpStats& op = result.ops[0];
  CHECK(op.name == "stem.conv/conv2d");
  CHECK(op.absorbed == std::vector<std::string>{"relu"});
  CHECK(op.absorbed_layers == std::vector<std::string>{"stem.act"});
  CHECK(op.input_shapes.at(0) == shape);
  CHECK(op.calls == 3);
  CHECK(op.flops == 1000);
  CHECK(op.time_ms.mean == exactly(5));
  CHECK(op.time_ms.std == exactly(std::sqrt(26.0 / 3)));
  CHECK(op.time_ms.min == 2);
  CHECK(op.time_ms.max == 9);
  CHECK(op.percent == 50);  // medians of 4, 1 and 3 ms
  CHECK(result.ops[2].time_ms.mean == 3);
  CHECK(result.executed_flops == 414);
  CHECK(result.traced->runs == 3);
  CHECK(result.traced->wall_ms == exactly(10));
  CHECK(result.traced->ops_ms == exactly(9));
  CHECK(result.traced->unattributed_ms == exactly(1));
  CHECK(*result.traced->overhead_percent == exactly(12.5));  // medians of 9 and 8 ms

  const GroupStats& adds = *std::ranges::find(result.kinds, "add", &GroupStats::name);
  CHECK(adds.calls == 6);
  CHECK(adds.total_ms == exactly(4));
  CHECK(adds.time_ms.std == exactly(1));
  CHECK(session.profiler.timing("add").mean_ms == exactly(2));
  CHECK(session.profiler.timing("stem").total_ms == exactly(15));
  CHECK(session.profiler.timing("ste").calls == 0);
}

TEST_CASE("descriptions that differ in anything are different sites") {
  const std::vector<int64_t> shape = {2, 3};
  const std::vector<std::span<const int64_t>> inputs = {shape};
  const std::vector<AbsorbedOp> absorbed = {{"relu", ""}};
  std::vector<OpDescription> ops = {{},
                                    {.kind = "k"},
                                    {.layer = "k"},
                                    {.kernel = "k"},
                                    {.absorbed = absorbed},
                                    {.input_shapes = inputs},
                                    {.output_shape = shape},
                                    {.flops = 1},
                                    {.executed_flops = 1},
                                    {.bytes = 1},
                                    {.where = std::source_location::current()}};
  for (int32_t step = 0; step < 3000; ++step) ops.push_back({.step = step});
  std::set<const OpSite*> sites;
  for (int pass = 0; pass < 2; ++pass) {
    for (const OpDescription& op : ops) sites.insert(&intern_op(op));
    CHECK(sites.size() == ops.size());
  }
}

TEST_CASE("the layer tree has self and total time") {
  Planted session;
  session.op({.kind = "linear", .layer = "blocks.0.attn.qkv"}, 3 * kMs);
  session.op({.kind = "attention", .layer = "blocks.0.attn"}, 2 * kMs);
  session.op({.kind = "linear", .layer = "blocks.0.mlp"}, 4 * kMs);
  session.op({.kind = "add"}, 1 * kMs);
  std::vector<std::tuple<std::string, int, double, double>> rows;
  for (const GroupStats& layer : session.result().layers) {
    rows.emplace_back(layer.name, layer.depth, layer.total_ms, layer.self_ms);
  }
  CHECK(rows == decltype(rows){{"blocks", 0, 9, 0},
                               {"blocks.0", 1, 9, 0},
                               {"blocks.0.attn", 2, 5, 2},
                               {"blocks.0.attn.qkv", 3, 3, 3},
                               {"blocks.0.mlp", 2, 4, 4},
                               {"(no layer)", 0, 1, 1}});
}

TEST_CASE("bindings nest, and a disabled or muted session is not active") {
  CHECK(active_recorder() == nullptr);
  Planted outer;
  {
    Planted inner({.name = "inner"});
    CHECK(active_recorder() == &inner.recorder());
    CHECK(Profiler::current().config().name == "inner");
    inner.profiler.disable();
    CHECK(active_recorder() == nullptr);
  }
  {
    const RecorderBinding muted(nullptr);
    { const RecorderBinding task(&outer.recorder()); }
    CHECK(active_recorder() == nullptr);
  }
  CHECK(active_recorder() == &outer.recorder());
}

TEST_CASE("the global session records unbound threads once it is enabled") {
  { TENSCOPE_SCOPE("before"); }
  Profiler::global().enable();
  { TENSCOPE_SCOPE("during"); }
  {
    const Planted other;
    TENSCOPE_SCOPE("during");
  }
  Profiler::global().disable();
  CHECK(Profiler::global().timing("before").calls == 0);
  CHECK(Profiler::global().timing("during").calls == 1);
  Profiler::global().reset();
}

TEST_CASE("without runs, the wall time is the time spent enabled since the reset") {
  Planted session;
  session.op({.kind = "old"}, 50 * kMs);
  session.profiler.reset();
  CHECK(session.result().ops.empty());
  session.pass(3 * kMs);
  session.profiler.disable();
  { const Profiler::Run unrecorded(session.profiler); }
  session.pass(100 * kMs);
  session.profiler.enable();
  session.op({.kind = "old"}, 4 * kMs);
  const Result result = session.result();
  CHECK(result.traced->runs == 0);
  CHECK(result.traced->wall_ms == 7);
  CHECK(result.ops.at(0).time_ms.max == 4);
  CHECK(result.trace->events.size() == 1);
  CHECK_FALSE(result.latency_ms);
}

TEST_CASE("the trace keeps events by track, outer ones first, and counts those it drops") {
  Planted session({.max_events = 5});
  {
    const Profiler::Run run(session.profiler);
    TENSCOPE_SCOPE("outer");
    session.op({.kind = "relu", .executed_flops = 5}, 2 * kMs);
  }
  record_op(recorder_of(session.profiler), intern_op({.kind = "gemm"}),
            {session.now_ns, session.now_ns + kMs, 3});
  session.pass(kMs);
  for (int i = 0; i < 10; ++i) record_event("queue", 2.5);
  const Result result = session.result();
  const Trace& trace = *result.trace;
  std::vector<std::string> names;
  names.reserve(trace.events.size());
  for (const TraceEvent& event : trace.events) names.push_back(trace.sites.at(event.site).name);
  REQUIRE(names == std::vector<std::string>{"run", "outer", "relu", "gemm", "queue"});
  CHECK(trace.events[2].start_ns == 0);
  CHECK(trace.events[2].end_ns == 2 * kMs);
  CHECK(trace.events[2].executed_flops == 5);
  CHECK_FALSE(trace.tracks.at(trace.events[2].track).gpu);
  CHECK(trace.tracks.at(trace.events[3].track).gpu);
  CHECK(trace.tracks.at(trace.events[3].track).number == 3);
  CHECK(trace.events[4].value == 2.5);
  CHECK(result.traced->dropped_events == 9);
  CHECK(result.events.at(0).count == 10);
  CHECK(warns(result, "9 events are missing"));
}

TEST_CASE("timelines of rates find the peak") {
  Planted session;
  session.op({.kind = "slow", .executed_flops = 30'000'000, .bytes = 6'000'000}, 3 * kMs);
  session.op({.kind = "fast", .executed_flops = 80'000'000, .bytes = 1'000'000}, 1 * kMs);
  const Timelines timelines = session.result().timelines;
  CHECK(timelines.gflops->values.front() == exactly(10));
  CHECK(timelines.gflops->peak == exactly(80));
  CHECK(timelines.bytes_per_second->peak == exactly(2e9));
  CHECK(timelines.bytes_per_second->values.back() == exactly(1e9));
}

TEST_CASE("run times past the limit are drawn from the whole session") {
  Planted session({.max_samples = 400});
  for (int run = 1; run <= 10'000; ++run) {
    const Profiler::Run mark(session.profiler);
    session.pass(run * kUs);
  }
  const Result result = session.result();
  CHECK(result.traced->wall_ms == exactly(5.0005));
  CHECK(result.samples_ms.size() == 400);
  CHECK(std::abs(result.latency_ms->p50 - 5) < 0.75);  // three standard errors
  CHECK(warns(result, "a random 400 of the 10,000 runs"));
}

TEST_CASE("what is not tracked is absent") {
  Planted session({.track_layers = false, .track_memory = false, .track_compute = false});
  start_scope("a");
  session.op({.kind = "relu"}, kMs);
  session.alive({address(1), 64});
  record_alloc(address(2), 64);
  record_free(address(2));
  stop_scope("a");
  for (int i = 0; i < 2; ++i, session.pass(kMs)) session.profiler.sample();
  const Result result = session.result();
  CHECK(result.ops.empty());
  CHECK(result.scopes.empty());
  CHECK_FALSE(result.memory_bytes);
  CHECK_FALSE(result.utilization.cpu_percent);
  CHECK_FALSE(warns(result, "stop_scope"));
  CHECK_FALSE(warns(result, "record_free"));
}

TEST_CASE("a limit that makes no sense is refused") {
  CHECK(contains(message_of<InvalidInput>([] { Profiler({.max_events = -1}); }), "max_events"));
  CHECK(contains(message_of<InvalidInput>([] { Profiler({.max_samples = 0}); }), "max_samples"));
  CHECK(
      contains(message_of<InvalidInput>([] { Profiler({.sampling_interval = {}}); }), "interval"));
}

}  // namespace tenscope::testing
