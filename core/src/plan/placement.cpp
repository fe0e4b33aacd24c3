#include <algorithm>
#include <numeric>
#include <utility>

#include "plan/schedule.hpp"
#include "tenscope/detail/memory_plan.hpp"

namespace tenscope::detail {
namespace {

template <class Visit>
void for_each_reference(Step& step, Visit visit) {
  const auto if_set = [&](BufferRef& reference) {
    if (reference.buffer >= 0) visit(reference.buffer);
  };
  std::ranges::for_each(step.inputs, if_set);
  std::ranges::for_each(step.outputs, if_set);
  if_set(step.scratch);
}

std::vector<Lifetime> find_lifetimes(Schedule& schedule) {
  std::vector<Lifetime> lifetimes;
  lifetimes.reserve(schedule.buffers.size());
  for (const Buffer& buffer : schedule.buffers) lifetimes.push_back({buffer.bytes, -1, -1});
  for (int index = 0; index < std::ssize(schedule.steps); ++index) {
    for_each_reference(schedule.steps[index], [&](int buffer) {
      if (lifetimes[buffer].first_step < 0) lifetimes[buffer].first_step = index;
      lifetimes[buffer].last_step = index;
    });
  }
  return lifetimes;
}

// Writing over an input that is still in cache saves both memory and traffic.
void overwrite_dying_inputs(Schedule& schedule) {
  const std::vector<Lifetime> lifetimes = find_lifetimes(schedule);
  std::vector<int> home(schedule.buffers.size());
  std::iota(home.begin(), home.end(), 0);
  const auto in_arena = [&](int id) { return schedule.buffers[id].place == Buffer::Place::arena; };

  for (int index = 0; index < std::ssize(schedule.steps); ++index) {
    Step& step = schedule.steps[index];
    if (const auto operand = step.kernel.may_overwrite) {
      const int input = step.inputs[*operand].buffer;
      const int output = step.outputs[0].buffer;
      if (in_arena(input) && in_arena(output) && lifetimes[input].last_step == index &&
          std::ranges::count(step.inputs, input, &BufferRef::buffer) == 1) {
        home[output] = home[input];
      }
    }
  }
  for (size_t id = 0; id < home.size(); ++id) {
    if (std::cmp_not_equal(home[id], id)) schedule.buffers[id].place = Buffer::Place::unused;
  }
  for (Step& step : schedule.steps) {
    for_each_reference(step, [&](int& buffer) { buffer = home[buffer]; });
  }
}

}  // namespace

void place_buffers(Schedule& schedule) {
  overwrite_dying_inputs(schedule);
  const std::vector<Lifetime> lifetimes = find_lifetimes(schedule);
  std::vector<int> ids;
  std::vector<Lifetime> blocks;
  for (int id = 0; id < std::ssize(schedule.buffers); ++id) {
    if (schedule.buffers[id].place != Buffer::Place::arena) continue;
    ids.push_back(id);
    blocks.push_back(lifetimes[id]);
    schedule.steps[lifetimes[id].first_step].born.push_back(id);
    schedule.steps[lifetimes[id].last_step].dying.push_back(id);
  }
  const ArenaLayout layout = plan_arena(blocks);
  for (size_t i = 0; i < ids.size(); ++i) schedule.buffers[ids[i]].position = layout.offsets[i];
  schedule.arena_bytes = layout.bytes;
}

}  // namespace tenscope::detail
