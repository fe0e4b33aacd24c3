// Processes that have lost oneTBB's workers, or cannot get any.
#include <doctest/doctest.h>
#include <oneapi/tbb/global_control.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host_app/fresh_process.hpp"
#include "host_app/service.hpp"
#include "support/checks.hpp"

namespace tenscope::testing {
namespace {

/// The child's wait status. The alarm only ends one that hangs.
int status_of_child(const std::function<bool()>& work) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(120);
    std::exit(work() ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

/// Lets the process map no more than a few megabytes, which is less than a worker's stack.
class NoRoomForAThread {
 public:
  NoRoomForAThread() {
    ::getrlimit(RLIMIT_AS, &usual_);
    const int64_t mapped = std::stoll(read_bytes("/proc/self/statm")) * ::sysconf(_SC_PAGESIZE);
    const rlimit tight{static_cast<rlim_t>(mapped + (3 << 20)), usual_.rlim_max};
    ::setrlimit(RLIMIT_AS, &tight);
  }
  NoRoomForAThread(const NoRoomForAThread&) = delete;
  NoRoomForAThread& operator=(const NoRoomForAThread&) = delete;
  ~NoRoomForAThread() { ::setrlimit(RLIMIT_AS, &usual_); }

 private:
  rlimit usual_{};
};

int64_t task_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

void check_refused_helper(int threads) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  const Tensor x = Tensor::random({4096, 16});
  const auto forward = [](const Tensor& input) { return relu(input); };
  const std::vector<float> expected = Model("one", forward, {.threads = 1}).run(x).to_vector();
  const Model model("several", forward, {.threads = threads});
  const Tensor output = Tensor::empty(x.shape());
  model.prepare(x.shape());
  for (int attempt = 0; attempt < 2; ++attempt) {
    const NoRoomForAThread tight;
    const std::string error = message_of<Unavailable>([&] { model.run(x, output); });
    CHECK_MESSAGE(contains(error, "cannot start a thread"), error);
  }
  CHECK(model.run(x).to_vector() == expected);
  CHECK(task_count() > 1);
}

}  // namespace

// The sanitizers cannot follow a threaded process through a fork, nor run in little address space.
TEST_SUITE("slow") {
  TEST_CASE("a forked child runs and destroys its parent's model, and one of its own") {
    if (!in_fresh_process()) return;
    const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, 2);
    const Tensor x = Tensor::random({20'000, 16});
    for (const char* kernels : {"tuned", "blas"}) {
      const ModelOptions options{.kernels = kernels, .threads = 2};
      std::optional<Model> model = small_mlp(options);
      for (int trial = 0; trial < 10; ++trial) {
        const std::vector<float> expected = model->run(x).to_vector();
        CHECK(status_of_child([&] {
                const bool same = trial % 2 == 0 || model->run(x).to_vector() == expected;
                model.reset();
                const Model own = small_mlp(options);
                return same && own.run(x).to_vector() == expected && task_count() > 1;
              }) == 0);
      }
    }
  }

  TEST_CASE("a helper that the system refuses is Unavailable each time, until there is room") {
    if (in_fresh_process()) check_refused_helper(2);
  }

  TEST_CASE("so is one of many helpers, which oneTBB's workers would start") {
    if (in_fresh_process()) check_refused_helper(8);
  }
}

}  // namespace tenscope::testing
