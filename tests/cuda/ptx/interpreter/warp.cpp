#include "warp.hpp"

namespace tenscope::testing::ptx {

void Warp::reset() {
  is_touched_.assign(registers_.size(), 0);
  copies.clear();
  committed_groups = {};
}

void Warp::write(const Operand& operand, const Lanes& values) {
  const uint64_t width = low_bits(operand.bits);
  if (active == kAllLanes) {
    is_touched_[operand.index] = 1;
    Lanes& lanes = registers_[operand.index] = values;
    for (uint64_t& value : lanes) value &= width;
    return;
  }
  Lanes& lanes = touch(operand);
  for (LaneMask rest = active; rest != 0; rest &= rest - 1) {
    const int lane = std::countr_zero(rest);
    lanes[lane] = values[lane] & width;
  }
}

LaneMask Warp::lanes_where(const Operand& predicate) {
  const Lanes& values = read(predicate);
  LaneMask lanes = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) lanes |= (values[lane] & 1) << lane;
  return lanes;
}

Lanes Address::in(Warp& warp) const {
  const uint64_t width = low_bits(base_.bits);
  Lanes addresses = warp.read(base_);
  for (uint64_t& address : addresses) address = (address + offset_) & width;
  return addresses;
}

}  // namespace tenscope::testing::ptx
