// What the ops of the tuned set's own fusions share.
#pragma once

#include "tenscope/detail/op.hpp"

namespace tenscope::detail::cpu {

/// The rule that makes it takes its results and its cost from the ops that it joins.
struct FusedOp : Op {
  ResultTypes results;
  Cost total;

  void add_cost(const Cost& stage) {
    total.macs += stage.macs;
    total.elementwise_flops += stage.elementwise_flops;
  }

  ResultTypes infer(Inputs /*inputs*/) const final { return results; }
  Cost cost(Inputs /*inputs*/, const Shape& /*output*/) const final { return total; }
};

}  // namespace tenscope::detail::cpu
