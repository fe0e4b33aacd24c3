// `--tune`: chooses kernels by timing them in the whole model, where each finds the caches as its
// neighbours leave them.
#pragma once

#include "cpu/algorithms.hpp"
#include "tenscope/detail/devices.hpp"

namespace tenscope::detail::cpu {

/// `by_rule` with the choices of `store`, to which its `tune` adds. `target` is `by_rule`'s.
std::shared_ptr<const Backend> with_tuner(std::shared_ptr<const Backend> by_rule,
                                          const Target& target, ChoiceStore store);

}  // namespace tenscope::detail::cpu
