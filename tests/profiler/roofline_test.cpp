#include "profiler/planted.hpp"
#include "tenscope/analysis.hpp"
#include "tenscope/detail/operand_log.hpp"

namespace tenscope::testing {
using namespace detail;
namespace {

constexpr int64_t kMb = 1'000'000;

/// 200 GFLOP/s. Main memory reads 10 GB/s, a 1 MB L2 100, and a 48 MB L3 25.
const Ceilings kServer{200, 16e9, {{2, kMb, 100e9, 100e9}, {3, 48 * kMb, 50e9, 25e9}}, {}, 10e9};

Result judged(Result result) {
  Report report{.results = {std::move(result)}};
  analyze(report);
  return report.results[0];
}

Result one_step(int64_t flops, int64_t bytes, int64_t ns, std::optional<int64_t> reuse_bytes = {}) {
  Result result = traced_result(
      {{{.kind = "step", .flops = flops, .executed_flops = flops, .bytes = bytes}, ns}});
  result.ceilings = kServer;
  if (reuse_bytes) result.ops[0].operands = {{"read", bytes, *reuse_bytes}};
  return result;
}

/// Steps of `inputs` and then one output, each a start and a size in bytes.
std::vector<OpStats> with_operands(
    const std::vector<std::vector<std::pair<uintptr_t, int64_t>>>& steps, ByteRange scratch = {}) {
  Planted session;
  OperandLog log;
  for (const auto& operands : steps) {
    std::vector<void*> addresses;
    std::vector<int64_t> bytes;
    for (const auto& [start, size] : operands) {
      addresses.push_back(reinterpret_cast<void*>(start));
      bytes.push_back(size);
    }
    const OpSite& site = intern_op(
        {.kind = "step", .step = static_cast<int32_t>(log.steps()), .operand_bytes = bytes});
    session.op(site, kMs);
    const std::vector<const void*> inputs(addresses.begin(), addresses.end() - 1);
    log.add_step(site, inputs, std::span(addresses).last(1), scratch);
  }
  Snapshot recorded = snapshot(session.profiler);
  log.describe_operands(recorded);
  return recorded.ops;
}

}  // namespace

TEST_CASE("an operand's reuse distance counts each byte that was touched since its last use once") {
  // Three layers with 1,000 bytes of weights each, between two buffers of 10.
  const auto ops = with_operands({{{100, 10}, {1000, 1000}, {200, 10}},
                                  {{200, 10}, {2000, 1000}, {100, 10}},
                                  {{100, 10}, {3000, 1000}, {200, 10}}});
  for (const OpStats& op : ops) {
    REQUIRE(op.operands.size() == 3);
    CHECK(op.operands[0].reuse_bytes == 1020);
    CHECK(op.operands[1].reuse_bytes == 3020);
    CHECK(op.operands[2].use == "write");
  }
  // Layers that share their weights find them again.
  CHECK(with_operands(
            {{{1000, 1000}, {200, 10}}, {{1000, 1000}, {100, 10}}, {{5000, 9000}, {100, 10}}})[1]
            .operands[0]
            .reuse_bytes == 1010);
}

TEST_CASE("an arena's overlapping tensors, scratch memory and steps in place count as they lie") {
  const auto ops =
      with_operands({{{9000, 500}, {100, 100}}, {{100, 100}, {100, 100}}, {{120, 30}, {190, 40}}},
                    {reinterpret_cast<void*>(5000), 7});
  REQUIRE(ops[1].operands.size() == 1);
  CHECK(ops[1].operands[0].reuse_bytes == 500 + 100 + 7);
  CHECK(ops[2].operands[0].reuse_bytes == 100 + 7);
  CHECK(ops[2].operands[1].reuse_bytes == 500 + 130 + 7);
}

TEST_CASE("weights that would fit in cache come from memory if the other layers push them out") {
  // 4 MB take 0.4 ms from memory and 0.16 from L3. The arithmetic takes 0.18 ms.
  const Result streamed = judged(one_step(36 * kMb, 4 * kMb, 500 * kUs, 256 * kMb));
  CHECK(streamed.ops[0].bound == "memory");
  CHECK(streamed.ops[0].operands[0].level == "memory");
  CHECK(*streamed.ops[0].roof_percent == exactly(80));
  const Result cached = judged(one_step(36 * kMb, 4 * kMb, 200 * kUs, 8 * kMb));
  CHECK(cached.ops[0].bound == "compute");
  CHECK(cached.ops[0].operands[0].level == "L3");
  CHECK(*cached.ops[0].roof_percent == exactly(90));
}

TEST_CASE("no bound is given that depends on what is not known") {
  for (const auto reuse_bytes : {std::optional<int64_t>(), std::optional(40 * kMb)}) {
    const Result unsure = judged(one_step(36 * kMb, 4 * kMb, 500 * kUs, reuse_bytes));
    CHECK_FALSE(unsure.ops[0].bound);
    CHECK_FALSE(unsure.ops[0].roof_percent);
    CHECK(judged(one_step(400 * kMb, 4 * kMb, 4 * kMs, reuse_bytes)).ops[0].bound == "compute");
  }
}

TEST_CASE("reading and writing have rates of their own") {
  Result result = one_step(0, 4 * kMb, kMs, 256 * kMb);
  CHECK(*judged(result).ops[0].roof_percent == exactly(40));
  result.ops[0].operands[0].use = "write";
  CHECK(*judged(result).ops[0].roof_percent == exactly(50));
}

TEST_CASE(
    "a cache's probe that read low is not dropped, and a busy moment's ceilings are not used") {
  Result result = one_step(100 * kMb, 4 * kMb, 600 * kUs, 8 * kMb);
  result.ceilings->caches[1] = {3, 48 * kMb, 1e9, 1e9};
  CHECK(judged(result).ops[0].bound == "compute");
  result.ceilings->contention_percent = 40;
  CHECK_FALSE(judged(result).ops[0].bound);
  CHECK(judged(result).bottlenecks.at(0).kind == "none");
  CHECK(warns(judged(result), "busy while the ceilings were measured"));
}

TEST_CASE("a step far below every roof is bound by neither, and one above them by nothing") {
  const Result slow = judged(one_step(2 * kMb, kMb, 10 * kMs, 256 * kMb));
  CHECK(slow.ops[0].bound == "neither");
  CHECK(slow.bottlenecks.at(0).kind == "below_roofs");
  CHECK(contains(to_text({.results = {slow}}), "neither compute nor memory, 100% of the time"));

  const Result impossible = judged(one_step(0, 100 * kMb, 100 * kUs, 256 * kMb));
  CHECK_FALSE(impossible.ops[0].bound);
  CHECK_FALSE(impossible.ops[0].roof_percent);
  CHECK(warns(impossible, "faster than the ceilings allow"));
  CHECK(judged(one_step(0, 4 * kMb, 380 * kUs, 256 * kMb)).ops[0].roof_percent == 100);
}

TEST_CASE("a bottleneck names the steps with the most to gain, not the slowest") {
  const auto step = [](std::string_view name, int64_t mflop, int64_t ms) {
    return PlantedOp{{.kind = name, .flops = mflop * kMb, .executed_flops = mflop * kMb}, ms * kMs};
  };
  const Bottleneck found = judged(traced_result({step("a", 950, 10), step("b", 200, 5),
                                                 step("c", 200, 4), step("d", 300, 4)}))
                               .bottlenecks.at(0);
  REQUIRE(found.gains.size() == 3);
  CHECK(found.gains[0].gain_ms == exactly(3));
  CHECK(contains(found.evidence, "Most to gain: 3.00 ms in b, 2.00 ms in c, 1.00 ms in d."));
}

TEST_CASE("a step is held against the ceiling of the type that it computes in") {
  Result result = one_step(80 * kMb, 1000, kMs);
  result.device = "cuda:0";
  result.precision = "fp16";
  result.ceilings = Ceilings{800, 1e12, {}, {{"fp32", 100}}};
  const auto as = [&](std::optional<std::string> precision) {
    result.ops[0].precision = std::move(precision);
    return judged(result).ops[0];
  };
  CHECK(as("fp32").bound == "compute");
  CHECK(*as("fp32").roof_percent == exactly(80));
  CHECK(as("fp16").bound == "neither");
  CHECK_FALSE(as("int64").bound);
  CHECK_FALSE(as({}).bound);
  result.ops[0].bytes = 900 * kMb;
  CHECK(as("int64").bound == "memory");
}

}  // namespace tenscope::testing
