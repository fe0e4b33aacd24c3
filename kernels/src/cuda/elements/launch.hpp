// From a kernel's arguments to the code that runs them, and the grid that it runs on.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "cuda/elements/all.hpp"

namespace tenscope::detail::cuda {

/// The one parameter of a `__global__` function. Each of these types has a function of its own.
template <class Arguments, class Form>
struct Compiled {
  Arguments arguments;
};

template <class Kernel>
concept RunsInTeams = requires(const Kernel& kernel) { kernel.teams; };
template <class Kernel>
concept RunsInBlocks = requires(const Kernel& kernel) { kernel.blocks(); };

template <class Kernel>
constexpr int threads_per_block() {
  if constexpr (RunsInBlocks<Kernel>) return Kernel::kThreads;
  return RunsInTeams<Kernel> ? kTeamBlockThreads : 256;
}

/// Only the general form can have more work than a grid holds. Its threads then take turns.
template <class Kernel>
int64_t count_blocks(const Kernel& kernel) {
  const auto blocks = [](int64_t work, int64_t per_block) {
    return std::clamp<int64_t>((work + per_block - 1) / per_block, 1, INT32_MAX);
  };
  if constexpr (RunsInBlocks<Kernel>) {
    return kernel.blocks();
  } else if constexpr (RunsInTeams<Kernel>) {
    return blocks(kernel.teams.rows, kTeamBlockThreads / kernel.teams.size);
  } else {
    return blocks(kernel.items(), threads_per_block<Kernel>());
  }
}

/// Calls `use` with the kernel as the `Compiled` that suits it.
template <class Kernel, class Use>
void with_form(const Kernel& kernel, Use use) {
  if constexpr (requires { kernel.packed_as(); }) {
    if (const std::optional<DType> dtype = kernel.packed_as()) {
      return visit_dtype(*dtype, [&]<class T>(ElementType<T>) {
        if constexpr (std::is_integral_v<T>) {
          throw std::logic_error("only floats are packed");
        } else {
          use(Compiled<Kernel, Packed<T>>{kernel});
        }
      });
    }
  }
  use(Compiled<Kernel, General>{kernel});
}

template <class Use>
void with_form(const FusedAttention& kernel, Use use) {
  const int depth = std::max(kernel.q.depth, kernel.v.depth);
  visit_dtype(kernel.out.dtype, [&]<class T>(ElementType<T>) {
    if constexpr (sizeof(T) != 2) {
      throw std::logic_error("fused attention needs 16 bits");
    } else if (depth <= 32) {
      use(Compiled<FusedAttention, HeadsOf<T, 32>>{kernel});
    } else if (depth <= 64) {
      use(Compiled<FusedAttention, HeadsOf<T, 64>>{kernel});
    } else {
      use(Compiled<FusedAttention, HeadsOf<T, FusedAttention::kMostDepth>>{kernel});
    }
  });
}

/// Calls `launch(compiled, blocks, threads_per_block)`.
template <class Launch>
void launch_compiled(const ElementKernel& kernel, Launch launch) {
  std::visit(
      [&]<class Kernel>(const Kernel& chosen) {
        with_form(chosen, [&](auto compiled) {
          launch(compiled, count_blocks(chosen), threads_per_block<Kernel>());
        });
      },
      kernel);
}

}  // namespace tenscope::detail::cuda
