#include "cpu/team.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <pthread.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <optional>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "cpu/cpu_queue.hpp"
#include "cpu/own_threads.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail::cpu {
namespace {

using Clock = std::chrono::steady_clock;

/// How long a helper waits for another job.
constexpr std::chrono::microseconds kPatience{300};
/// After this a helper goes back to oneTBB, which may give its thread to another caller or the
/// host.
constexpr std::chrono::milliseconds kLongestStay{20};
constexpr std::chrono::milliseconds kReminderInterval{1};

// Spins at first. Then it yields, in case the thread that it waits for needs this core.
class Backoff {
 public:
  void wait() {
    if (++rounds_ > kSpins) return std::this_thread::yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

 private:
  static constexpr int64_t kSpins = 256;
  int64_t rounds_ = 0;
};

// oneTBB counts on workers that are not there in the child of a fork, and after the system has
// refused it one. Each such event starts a new generation. Teams of an older one are abandoned, and
// from generation 1 on a team has threads of its own.
std::atomic<int> team_generation = 0;

int current_team_generation() {
  [[maybe_unused]] static const int watching =
      ::pthread_atfork(nullptr, nullptr, [] { ++team_generation; });
  return team_generation;
}

// A team's share in the demand for oneTBB's workers. Where there are several, workers start each
// other, and one that is refused a thread ends the process. So the system is asked first.
class WorkerDemand {
 public:
  explicit WorkerDemand(int workers) : workers_(workers) {
    const int wanted = std::min(total + workers, pool_thread_limit() - 1);
    if (const int known = granted; wanted > std::max(known, 1)) {
      try_threads(wanted - known,
                  tbb::global_control::active_value(tbb::global_control::thread_stack_size));
    }
    granted = std::max(wanted, granted.load());
    total += workers;
  }
  WorkerDemand(const WorkerDemand&) = delete;
  WorkerDemand& operator=(const WorkerDemand&) = delete;
  ~WorkerDemand() { total -= workers_; }

 private:
  static inline std::atomic<int> total = 0;
  static inline std::atomic<int> granted = 0;
  int workers_;
};

[[noreturn]] void refuse_helper(const std::exception& cause) {
  throw Unavailable(std::string("cannot start a thread to share a run with: ") + cause.what());
}

}  // namespace

class Team::State {
 public:
  explicit State(int size) : present_(size), arena_(size) {
    if (generation_ > 0) own_threads_.emplace(size, [this](int member) { help(member); });
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    dismissed_ = true;
    own_threads_.reset();
    if (arena_.is_active()) arena_.execute([&] { helpers_.wait(); });
    // A helper's last write is to one of these. Reading them shows ThreadSanitizer the join.
    for (const std::atomic<bool>& flag : present_) flag.load();
    inside_.load();
  }

  int size() const { return static_cast<int>(present_.size()); }
  /// Its helpers may never answer, so it can be neither used nor destroyed.
  bool is_lost() const { return generation_ != team_generation; }

  void run(int members, FunctionRef<void(int)> work) {
    call_helpers(members);
    members_ = members;
    work_ = &work;
    open_job_ = ++jobs_;
    do_share(0);
    open_job_ = 0;
    for (Backoff backoff; inside_ > 0;) backoff.wait();
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  /// It lies in oneTBB's memory, whose handover ThreadSanitizer cannot see.
  struct WakeRequest {
    State* state;
    const std::atomic<bool>* present;
    int member;
    __attribute__((no_sanitize("thread"))) void operator()() const {
      // Reading it orders this call after the caller's.
      if (present->load()) state->help(member);
    }
  };

  void call_helpers(int members) {
    const std::span flags = std::span(present_).first(std::min<size_t>(members, present_.size()));
    const auto is_here = [](const std::atomic<bool>& flag) { return flag.load(); };
    if (std::ranges::all_of(flags.subspan(1), is_here)) return remind();
    called_at_ = Clock::now();
    try {
      if (own_threads_) return wake_own_threads(flags);
      if (!demand_) demand_.emplace(size() - 1);
    } catch (const std::system_error& error) {
      refuse_helper(error);
    }
    in_arena([&] {
      for (int member = 1; member < std::ssize(flags); ++member) {
        if (flags[member].exchange(true)) continue;
        ++unanswered_;
        helpers_.run(WakeRequest{this, &flags[member], member});
      }
    });
  }

  void wake_own_threads(std::span<std::atomic<bool>> flags) {
    for (int member = 1; member < std::ssize(flags); ++member) {
      if (flags[member].exchange(true)) continue;
      try {
        own_threads_->wake(member);
        ++unanswered_;
      } catch (...) {
        flags[member] = false;
        throw;
      }
    }
  }

  template <class Work>
  void in_arena(const Work& work) {
    try {
      arena_.execute(work);
    } catch (const std::runtime_error& error) {
      ++team_generation;
      refuse_helper(error);
    }
  }

  // oneTBB may miss a task that comes just as its worker goes to sleep, and counts on the next task
  // to wake it. Here there would be no next one.
  void remind() {
    if (own_threads_ || unanswered_ == 0 || Clock::now() - called_at_ < kReminderInterval) return;
    called_at_ = Clock::now();
    in_arena([this] {
      tbb::this_task_arena::isolate([this] {
        tbb::task_group nothing;
        // Member 0 is the caller, whose flag is never set. So the request does nothing but read it.
        present_[0] = false;
        nothing.run(WakeRequest{this, present_.data(), 0});
        nothing.wait();
      });
    });
  }

  void help(int member) {
    const Clock::time_point arrival = Clock::now();
    --unanswered_;
    bool stays = true;
    for (uint64_t job = 0; stays && (job = next_job(job)) != 0;) {
      // The caller closes a job and then waits for those inside, so one of the two sees the other.
      ++inside_;
      if (open_job_ == job && member < members_) do_share(member);
      stays = Clock::now() - arrival < kLongestStay;
      if (!stays) present_[member] = false;
      --inside_;
    }
    if (stays) present_[member] = false;
  }

  /// 0 if none comes.
  uint64_t next_job(uint64_t last) const {
    Clock::time_point idle_since = Clock::now();
    const Clock::time_point latest = idle_since + kLongestStay;
    for (Backoff backoff; !dismissed_; backoff.wait()) {
      const uint64_t job = open_job_;
      if (job != 0 && job != last) return job;
      const Clock::time_point now = Clock::now();
      if (job != 0) idle_since = now;
      if (now > idle_since + kPatience || now > latest) break;
    }
    return 0;
  }

  void do_share(int member) noexcept {
    try {
      (*work_)(member);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  alignas(64) std::atomic<uint64_t> open_job_ = 0;
  int members_ = 0;
  const FunctionRef<void(int)>* work_ = nullptr;
  std::atomic<bool> dismissed_ = false;
  alignas(64) std::atomic<int> inside_ = 0;
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
  uint64_t jobs_ = 0;
  /// Helpers that have been called and have not come.
  std::atomic<int> unanswered_ = 0;
  Clock::time_point called_at_;
  /// Whether a member's helper has been called and has not left.
  std::vector<std::atomic<bool>> present_;
  int generation_ = current_team_generation();
  std::optional<OwnThreads> own_threads_;
  std::optional<WorkerDemand> demand_;
  tbb::task_arena arena_;
  tbb::task_group_context context_{tbb::task_group_context::isolated};
  tbb::task_group helpers_{context_};
};

// Asking oneTBB for more than its limit would make it print a warning.
Team::Team(int members)
    : state_(members > 1 ? std::make_unique<State>(std::min(members, pool_thread_limit()))
                         : nullptr) {}

Team::~Team() {
  if (state_ && state_->is_lost()) std::ignore = state_.release();
}

void Team::run(int members, FunctionRef<void(int)> work) {
  if (members <= 1) return work(0);
  if (state_->is_lost()) {
    std::ignore = std::exchange(state_, std::make_unique<State>(state_->size())).release();
  }
  state_->run(members, work);
}

}  // namespace tenscope::detail::cpu
