// Places tensors in one arena by their lifetimes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tenscope::detail {

/// A block that must keep its contents from one step to another, both included.
struct Lifetime {
  int64_t bytes;
  int first_step;
  int last_step;
};

struct ArenaLayout {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

/// Aligned offsets at which two blocks share bytes only if no step needs both.
ArenaLayout plan_arena(std::span<const Lifetime> blocks);

}  // namespace tenscope::detail
