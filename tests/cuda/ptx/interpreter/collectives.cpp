// Instructions in which the lanes of a warp exchange values. The scheduler has made the members
// wait for each other.
#include "warp.hpp"

namespace tenscope::testing::ptx {
namespace {

constexpr int kShuffleUp = 0;

// The lane to read from, if it is in range. `control` has the last lane of a segment in its low
// byte, and in the next one the bits of a lane's number that name its segment.
std::optional<int> source_lane(int mode, int lane, uint64_t argument, uint64_t control) {
  const auto b = static_cast<int>(argument & 31);
  const auto segment = static_cast<int>(control >> 8 & 31);
  const int bound = (lane & segment) | (static_cast<int>(control & 31) & ~segment);
  const int source =
      std::array{lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)}[mode];
  if (mode == kShuffleUp ? source >= bound : source <= bound) return source;
  return {};
}

// shfl.mode d|p, a, b, control, members
Action decode_shuffle(Statement& s) {
  const int mode = s.take_one_of({"up", "down", "bfly", "idx"});
  if (mode < 0) return {};
  s.take_type();
  const std::array sources = {s.operand(1), s.operand(2), s.operand(3), s.operand(4)};
  return [=, results = s.arguments[0].operands](Warp& warp) {
    Lanes values = {};
    Lanes in_range = {};
    warp.for_each_active([&](int lane) {
      const std::optional<int> found =
          source_lane(mode, lane, warp.read(sources[1])[lane], warp.read(sources[2])[lane]);
      const int source = found.value_or(lane);
      const bool takes_part = ((warp.active & warp.read(sources[3])[lane]) >> source & 1) != 0;
      values[lane] = takes_part ? warp.read(sources[0])[source] : kPoison;
      in_range[lane] = found ? 1 : 0;
    });
    warp.write(results[0], values);
    if (results.size() > 1) warp.write(results[1], in_range);
  };
}

// vote.mode d, predicate, members
Action decode_vote(Statement& s) {
  const int mode = s.take_one_of({"all", "any", "uni", "ballot"});
  if (mode < 0) return {};
  s.take_type();
  return [=, result = s.operand(0), predicate = s.operand(1), members = s.operand(2)](Warp& warp) {
    const LaneMask ayes = warp.lanes_where(predicate);
    Lanes outcomes = warp.read(members);
    for (uint64_t& outcome : outcomes) {
      const uint64_t voters = outcome & warp.active;
      const uint64_t ballot = voters & ayes;
      const bool all = ballot == voters;
      outcome = std::array<uint64_t, 4>{all, ballot != 0, all || ballot == 0, ballot}[mode];
    }
    warp.write(result, outcomes);
  };
}

}  // namespace

Action decode_collective(Statement& statement) {
  if (statement.name == "shfl") return decode_shuffle(statement);
  if (statement.name == "vote") return decode_vote(statement);
  if (statement.name == "bar" && statement.take("warp")) {
    return [](Warp& warp) { warp.memory.races.pass_warp_barrier(warp.index); };
  }
  if (statement.name == "trap") return [](Warp&) { throw Fault("the kernel trapped"); };
  return {};
}

}  // namespace tenscope::testing::ptx
