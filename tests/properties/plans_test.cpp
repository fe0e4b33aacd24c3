#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>
#include <set>

#include "plan/schedule.hpp"
#include "properties/random_graph.hpp"
#include "support/steps.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/executor.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

/// The largest difference, as a share of the largest value or of 1. Infinite beside a NaN.
double distance(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return INFINITY;
  const std::vector<float> a = actual.to_vector();
  const std::vector<float> b = expected.to_vector();
  float difference = 0;
  float scale = 1;
  for (size_t i = 0; i < a.size(); ++i) {
    if (!std::isfinite(a[i]) || !std::isfinite(b[i])) return INFINITY;
    difference = std::max(difference, std::abs(a[i] - b[i]));
    scale = std::max(scale, std::abs(b[i]));
  }
  return difference / scale;
}

void check_planned_equals_eager(uint64_t seed, const ContextOptions& options) {
  CAPTURE(seed);
  CAPTURE(options.kernels);
  const Context context(options);
  const RandomGraph graph(seed);
  const std::vector<Tensor> expected = graph.forward(graph.inputs());
  const Forward forward = [&](Inputs inputs) { return graph.forward(inputs); };
  for (const bool eager : {false, true}) {
    CAPTURE(eager);
    Executor executor(forward, make_backend(options), eager);
    // The second run finds the first one's values in the arena.
    for (int run = 0; run < (eager ? 1 : 2); ++run) {
      std::vector<Tensor> outputs(expected.size());
      executor.run(graph.inputs(), outputs);
      for (size_t i = 0; i < outputs.size(); ++i) CHECK(distance(outputs[i], expected[i]) < 2e-4);
    }
  }
  const RandomGraph untouched(seed);
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    CHECK(distance(graph.inputs()[i], untouched.inputs()[i]) == 0);
  }
}

Graph optimized(const RandomGraph& model) {
  std::vector<TensorType> types;
  for (const Tensor& input : model.inputs()) types.push_back(type_of(input));
  return optimized_graph(types, [&](Inputs inputs) { return model.forward(inputs); });
}

/// Plays a plan through, noting whose value each byte of the arena holds. It knows nothing of
/// lifetimes: `flow`, from before placement, says what each step must read, and `placed` where.
class ShadowArena {
 public:
  ShadowArena(const Schedule& flow, const Schedule& placed)
      : flow_(flow), placed_(placed), holders_(placed.arena_bytes, kNobody) {}

  /// Empty if every step finds its inputs intact.
  std::string first_fault() {
    for (size_t index = 0; index < flow_.steps.size(); ++index) {
      const std::string fault = play(flow_.steps[index], placed_.steps[index]);
      if (!fault.empty()) return fmt::format("step {}: {}", index, fault);
    }
    return {};
  }

  int in_place_steps = 0;

 private:
  static constexpr int kNobody = -1;

  std::string play(const Step& step, const Step& at) {
    std::vector<BufferRef> all_written = at.outputs;
    all_written.push_back(at.scratch);
    for (const BufferRef& written : all_written) {
      if (!in_arena(written)) continue;
      const Buffer& buffer = placed_.buffers[written.buffer];
      if (buffer.position % kAlignmentBytes != 0) return "a buffer is not aligned";
      if (buffer.position < 0 || buffer.position + buffer.bytes > placed_.arena_bytes) {
        return "a buffer is outside the arena";
      }
    }
    const auto intact = [&](size_t i) { return holds(at.inputs[i], step.inputs[i]); };
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!intact(i)) return "an input was overwritten earlier";
    }
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      std::ranges::fill(bytes_of(at.outputs[i], step.outputs[i]), step.outputs[i].buffer);
    }
    std::ranges::fill(bytes_of(at.scratch, step.scratch), step.scratch.buffer);
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      if (!holds(at.outputs[i], step.outputs[i])) return "a result is overlapped";
    }
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (intact(i)) continue;
      const std::span input = bytes_of(at.inputs[i], step.inputs[i]);
      const std::span output = bytes_of(at.outputs[0], step.outputs[0]);
      if (step.kernel.may_overwrite != i || input.data() != output.data() ||
          input.size() != output.size()) {
        return "it writes over an input";
      }
      ++in_place_steps;
    }
    return {};
  }

  bool in_arena(BufferRef at) const {
    return at.buffer >= 0 && placed_.buffers[at.buffer].place == Buffer::Place::arena;
  }

  std::span<int> bytes_of(BufferRef at, BufferRef value) {
    if (!in_arena(at)) return {};
    return std::span(holders_).subspan(placed_.buffers[at.buffer].position,
                                       flow_.buffers[value.buffer].bytes);
  }

  bool holds(BufferRef at, BufferRef value) {
    if (value.buffer >= 0 && flow_.buffers[value.buffer].place == Buffer::Place::arena &&
        !in_arena(at)) {
      return false;
    }
    return std::ranges::all_of(bytes_of(at, value), [&](int id) { return id == value.buffer; });
  }

  const Schedule& flow_;
  const Schedule& placed_;
  std::vector<int> holders_;
};

}  // namespace

TEST_CASE("planned equals eager on random graphs") {
  for (uint64_t seed = 0; seed < graphs_to_try(); ++seed) {
    check_planned_equals_eager(seed, {.kernels = seed % 3 == 0 ? "blas" : "tuned", .threads = 1});
  }
}

TEST_CASE("planned equals eager on random graphs, with threads") {
  for (uint64_t seed = 0; seed < graphs_to_try() / 10; ++seed) {
    check_planned_equals_eager(~seed, {.kernels = seed % 3 == 0 ? "blas" : "tuned", .threads = 3});
  }
}

TEST_CASE("no two live tensors overlap in the plan of a random graph") {
  int in_place_steps = 0;
  int planted_faults_found = 0;
  std::set<std::string> kinds;
  std::set<std::string> fused_kinds;
  for (uint64_t seed = 0; seed < graphs_to_try(); ++seed) {
    CAPTURE(seed);
    const Graph graph = optimized(RandomGraph(seed));
    for (const GraphNode& node : graph.nodes) {
      kinds.insert(node.origin.kind);
      for (const Origin& origin : node.absorbed) fused_kinds.insert(origin.kind);
    }
    const auto backend = make_backend({.kernels = seed % 2 == 0 ? "blas" : "tuned", .threads = 2});
    const Schedule flow = schedule_steps(graph, *backend);
    Schedule placed = flow;
    place_buffers(placed);
    ShadowArena arena(flow, placed);
    CHECK(arena.first_fault() == "");
    in_place_steps += arena.in_place_steps;

    for (Buffer& buffer : placed.buffers) buffer.position = 0;
    planted_faults_found += ShadowArena(flow, placed).first_fault().empty() ? 0 : 1;
  }
  // The graphs and the check must be able to show a fault.
  CHECK(in_place_steps > 30);
  CHECK(planted_faults_found > 100);
  for (const char* kind :
       {"view", "conv2d", "linear", "matmul", "attention", "concat", "pad", "gather", "cumsum",
        "where", "layer_norm", "softmax", "reverse", "topk"}) {
    CHECK_MESSAGE(kinds.contains(kind), std::string(kind));
  }
  for (const char* kind : {"batch_norm", "add", "multiply", "relu", "gelu"}) {
    CHECK_MESSAGE(fused_kinds.contains(kind), std::string(kind));
  }
}

}  // namespace tenscope::testing
