// Control flow. Blocks run one after another, and in a block each warp runs to the next barrier.
// Where the lanes of a warp part, those at the earliest instruction go first, so they meet again.
#include <algorithm>
#include <cfenv>
#include <numeric>

#include "warp.hpp"

namespace tenscope::testing::ptx {
namespace {

// Far more than a test has time for.
constexpr int64_t kMostSteps = int64_t{1} << 28;

std::string place_of(const Instruction& instruction) {
  return instruction.opcode + " in line " + std::to_string(instruction.line);
}

class WarpScheduler {
 public:
  WarpScheduler(const Program& program, Warp warp) : code_(program.code), warp_(std::move(warp)) {}

  void start(const Launch& launch, int64_t block) {
    warp_.reset();
    warp_.active = kAllLanes;
    const auto set = [&](SpecialRegister index, int64_t first, int step) {
      Lanes values;
      for (int lane = 0; lane < kWarpSize; ++lane) values[lane] = first + int64_t{lane} * step;
      warp_.write({nullptr, index}, values);
    };
    set(kTid, warp_.thread(0), 1);
    set(kLaneid, 0, 1);
    set(kNtid, launch.threads_per_block, 0);
    set(kCtaid, block, 0);
    set(kNctaid, launch.blocks, 0);
    alive_ = static_cast<LaneMask>(low_bits(launch.threads_per_block - warp_.thread(0)));
    paths_ = {{0, alive_}};
    steps_ = {};
  }

  /// Gives the barrier that the warp has reached, or null once all of its threads have exited.
  const Instruction* run_to_barrier() {
    try {
      while (!paths_.empty()) {
        if (run_next_path()) return &code_[pc_];
      }
      return nullptr;
    } catch (const Fault& fault) {
      throw Fault("thread " + std::to_string(warp_.thread(warp_.current_lane)) + ", " +
                  place_of(code_[pc_]) + ": " + fault.what());
    }
  }

  void add_steps_to(Counts& counts) const {
    counts.total += std::reduce(steps_.begin(), steps_.end());
    counts.most_in_a_thread = std::max(counts.most_in_a_thread, std::ranges::max(steps_));
  }

 private:
  // Lanes that are at one instruction.
  struct Path {
    int pc;
    LaneMask lanes;
  };

  void add_path(int pc, LaneMask lanes) {
    if (lanes == 0) return;
    const auto at = std::ranges::lower_bound(paths_, pc, {}, &Path::pc);
    if (at != paths_.end() && at->pc == pc) {
      at->lanes |= lanes;
    } else {
      paths_.insert(at, {pc, lanes});
    }
  }

  LaneMask enabled(const Instruction& instruction, LaneMask lanes) {
    if (!instruction.guard) return lanes;
    const LaneMask holds = warp_.lanes_where(*instruction.guard);
    return lanes & (instruction.guard_negated ? ~holds : holds);
  }

  // Whether the instruction has members that are elsewhere, and have not exited.
  bool must_wait(Path path) {
    const Instruction& instruction = code_[path.pc];
    if (!instruction.members) return false;
    const Lanes& members = warp_.read(*instruction.members);
    uint64_t awaited = 0;
    pc_ = path.pc;
    warp_.active = enabled(instruction, path.lanes);
    warp_.for_each_active([&](int lane) {
      if ((members[lane] >> lane & 1) == 0) throw Fault("the thread is not in its own mask");
      awaited |= members[lane];
    });
    return (awaited & alive_ & ~warp_.active) != 0;
  }

  // Runs the earliest path that need not wait, until its flow changes or it meets the next one.
  // Gives whether it has reached a barrier.
  bool run_next_path() {
    auto chosen = std::ranges::find_if(paths_, [&](Path path) { return !must_wait(path); });
    if (chosen == paths_.end()) throw Fault("a deadlock: other threads of the warp never come");
    const auto [first, lanes] = *chosen;
    chosen = paths_.erase(chosen);
    const int meeting = chosen == paths_.end() ? -1 : chosen->pc;
    for (pc_ = first; pc_ != meeting && (pc_ == first || !must_wait({pc_, lanes})); ++pc_) {
      const Instruction& instruction = code_[pc_];
      warp_.active = enabled(instruction, lanes);
      if (warp_.active == 0) continue;
      warp_.current_lane = std::countr_zero(warp_.active);
      if (instruction.flow != Instruction::next) {
        count_steps(lanes, pc_ + 1 - first);
        change_flow(instruction, lanes);
        return instruction.flow == Instruction::barrier;
      }
      instruction.action(warp_);
    }
    count_steps(lanes, pc_ - first);
    add_path(pc_, lanes);
    return false;
  }

  void change_flow(const Instruction& instruction, LaneMask lanes) {
    add_path(pc_ + 1, instruction.flow == Instruction::barrier ? lanes : lanes & ~warp_.active);
    if (instruction.flow == Instruction::exit) alive_ &= ~warp_.active;
    if (instruction.flow != Instruction::branch) return;
    if (!instruction.selector) return add_path(instruction.targets[0], warp_.active);
    warp_.for_each_active([&](int lane) {
      const uint64_t choice = warp_.read(*instruction.selector)[lane];
      if (choice >= instruction.targets.size()) throw Fault("the index is past the jump table");
      add_path(instruction.targets[choice], LaneMask{1} << lane);
    });
  }

  void count_steps(LaneMask lanes, int64_t steps) {
    for (int lane = 0; lane < kWarpSize; ++lane) steps_[lane] += (lanes >> lane & 1) * steps;
    if (steps_[std::countr_zero(lanes)] > kMostSteps) throw Fault("a loop does not end");
  }

  std::span<const Instruction> code_;
  Warp warp_;
  /// In the order of the code.
  std::vector<Path> paths_;
  LaneMask alive_ = 0;
  int pc_ = 0;
  std::array<int64_t, kWarpSize> steps_ = {};
};

void run_block(std::span<WarpScheduler> warps, Memory& memory, bool backwards) {
  for (bool finished = false; !finished; memory.races.pass_block_barrier()) {
    const Instruction* barrier = nullptr;
    for (size_t i = 0; i < warps.size(); ++i) {
      const Instruction* reached = warps[backwards ? warps.size() - 1 - i : i].run_to_barrier();
      if (reached == nullptr) continue;
      if (barrier != nullptr && barrier != reached) {
        throw Fault("a deadlock: warps wait at both " + place_of(*barrier) + " and " +
                    place_of(*reached));
      }
      barrier = reached;
    }
    finished = barrier == nullptr;
  }
}

// The caller may have the CPU flush subnormal numbers.
class DefaultFloatMode {
 public:
  DefaultFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

Counts run_grid(const Program& program, const Launch& launch) {
  if (!program.unknown.empty()) throw Fault("it has unknown instructions:" + program.unknown);
  if (launch.blocks < 1 || launch.blocks > INT32_MAX || launch.threads_per_block < 1 ||
      launch.threads_per_block > program.most_threads) {
    throw Fault("it cannot be launched as " + std::to_string(launch.blocks) + " blocks of " +
                std::to_string(launch.threads_per_block) + " threads");
  }
  const DefaultFloatMode mode;
  Memory memory(program, launch);
  const size_t warp_count = (launch.threads_per_block + kWarpSize - 1) / kWarpSize;
  const size_t registers = program.registers;
  thread_local std::vector<Lanes> storage;
  storage.resize(std::max(storage.size(), warp_count * registers));
  std::vector<WarpScheduler> warps;
  warps.reserve(warp_count);
  for (size_t i = 0; i < warp_count; ++i) {
    warps.emplace_back(program, Warp(static_cast<int>(i), memory,
                                     std::span(storage).subspan(i * registers, registers)));
  }
  // Races in global memory are not looked for, but an unnatural order shows many of them.
  Counts counts;
  for (int64_t block = launch.blocks - 1; block >= 0; --block) {
    memory.start_block();
    for (WarpScheduler& warp : warps) warp.start(launch, block);
    try {
      run_block(warps, memory, block % 2 == 0);
    } catch (const Fault& fault) {
      throw Fault("block " + std::to_string(block) + ", " + fault.what());
    }
    for (const WarpScheduler& warp : warps) warp.add_steps_to(counts);
  }
  return counts;
}

}  // namespace

Counts Kernel::run(const Launch& launch) const {
  try {
    return run_grid(*program, launch);
  } catch (const Fault& fault) {
    throw Fault(name + ": " + fault.what());
  }
}

}  // namespace tenscope::testing::ptx
