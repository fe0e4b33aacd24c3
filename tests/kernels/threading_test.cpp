#include <doctest/doctest.h>

#include <atomic>
#include <thread>

#include "cpu/cpu_queue.hpp"
#include "cpu/team.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/runtime.hpp"
#include "tenscope/error.hpp"
#include "tenscope/ops.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

// Of the second run, since the first also packs the weights.
int64_t tasks_on_64_cores(const std::function<void()>& op) {
  const auto backend = make_backend({.threads = 64});
  Runtime packing(backend);
  Runtime running(backend);
  for (Runtime* runtime : {&packing, &running}) {
    const Runtime::Task task(*runtime, {.next_step = 0});
    op();
  }
  return cpu::most_tasks(running.queue());
}

Tensor zero_weight(const Shape& shape) {
  return make_constant(shape, [](std::span<float> values) { std::ranges::fill(values, 0); });
}

TEST_CASE("at batch 1, the heavy steps of the models have a task for each of 64 cores") {
  struct Conv {
    int64_t size, in, out, window, stride;
  };
  for (const Conv& it :
       {Conv{224, 3, 64, 7, 2}, Conv{56, 64, 64, 3, 1}, Conv{28, 128, 128, 3, 1},
        Conv{14, 256, 256, 3, 1}, Conv{7, 512, 512, 3, 1}, Conv{14, 256, 512, 3, 2},
        Conv{56, 256, 64, 1, 1}, Conv{14, 1024, 256, 1, 1}, Conv{7, 2048, 512, 1, 1}}) {
    CAPTURE(it.size);
    CAPTURE(it.in);
    const Tensor x = Tensor::zeros({1, it.size, it.size, it.in}).permute({0, 3, 1, 2});
    const Tensor weight = zero_weight({it.out, it.in, it.window, it.window});
    CHECK(tasks_on_64_cores([&] {
            conv2d(x, weight, {}, {.stride = it.stride, .padding = it.window / 2});
          }) >= 64);
  }
  const Tensor tokens = Tensor::zeros({197, 768});
  const Tensor weight = zero_weight({768, 768});
  CHECK(tasks_on_64_cores([&] { linear(tokens, weight); }) >= 128);
  const Tensor heads = Tensor::zeros({1, 12, 197, 64});
  CHECK(tasks_on_64_cores([&] { attention(heads, heads, heads); }) >= 128);
}

TEST_CASE("a team's threads each work once on a job, and none after it has returned") {
  cpu::Team team(4);
  for (int job = 0; job < 20000; ++job) {
    std::array<int, 4> calls{};
    const int members = 1 + job % 4;
    team.run(members, [&](int member) { ++calls.at(member); });
    for (int member = 0; member < 4; ++member) {
      if (calls[member] > int{member < members} || calls[0] != 1) FAIL("job ", job, " of ", member);
    }
  }
}

TEST_CASE("an exception on any of a team's threads reaches the caller, and the team goes on") {
  if (cpu::pool_thread_limit() < 2) return;
  cpu::Team team(2);
  for (const int thrower : {1, 0, 1}) {
    std::atomic<bool> helped = false;
    const auto work = [&](int member) {
      if (member == 1) helped = true;
      if (member == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      if (member == thrower && helped) throw InvalidInput("thrown");
    };
    // A helper may miss any one job.
    const auto until_helped = [&] {
      for (int job = 0; job < 20000; ++job) team.run(2, work);
    };
    CHECK_THROWS_WITH(until_helped(), "thrown");
    CHECK_NOTHROW(team.run(2, [](int) {}));
  }
}

}  // namespace
}  // namespace tenscope::testing
