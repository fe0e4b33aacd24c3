// How a kernel's items or rows are dealt out to the threads of a launch.
#pragma once

#include <algorithm>

#include "cuda/elements/all.hpp"

namespace tenscope::detail::cuda {

inline constexpr int kItemBlockThreads = 256;

/// One-dimensional. If there is more work than threads, each takes several turns.
struct Grid {
  int64_t blocks;
  int threads_per_block;
};

template <class Kernel>
Grid grid_for(const Kernel& kernel, int64_t most_blocks = (int64_t{1} << 31) - 1) {
  const auto blocks = [&](int64_t work, int64_t per_block) {
    return std::clamp<int64_t>((work + per_block - 1) / per_block, 1, most_blocks);
  };
  if constexpr (RunsInTeams<Kernel>) {
    return {blocks(kernel.teams.rows, kTeamBlockThreads / kernel.teams.size), kTeamBlockThreads};
  } else {
    return {blocks(kernel.items(), kItemBlockThreads), kItemBlockThreads};
  }
}

template <class Kernel>
TENSCOPE_ANYWHERE void run_thread(const Kernel& kernel, int64_t blocks, int64_t block, int thread) {
  const int64_t items = kernel.items();
  for (int64_t item = block * kItemBlockThreads + thread; item < items;
       item += blocks * kItemBlockThreads) {
    kernel(item);
  }
}

/// `thread` is any member of the team. All of its members make the same turns.
template <class Kernel, class Team>
TENSCOPE_ANYWHERE void run_team(const Kernel& kernel, const Team& team, int64_t blocks,
                                int64_t block, int thread) {
  const int teams = kTeamBlockThreads / team.size();
  for (int64_t row = block * teams + thread / team.size(); row < kernel.teams.rows;
       row += blocks * teams) {
    kernel(row, team);
  }
}

}  // namespace tenscope::detail::cuda
