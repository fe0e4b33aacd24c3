#include "plan/schedule.hpp"

#include <map>
#include <set>

#include "constant_storage.hpp"
#include "dispatch.hpp"
#include "graph/capture.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

// Works as eager dispatch does, on buffers that have no address yet. Its symbols have real strides,
// so views and the copies that kernels ask for behave just as they do eagerly.
class Scheduler final : public Tracer, public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(const Backend& backend) : backend_(backend) {}

  Tensor add_input(const TensorType& type) {
    const auto index = std::ssize(schedule.inputs);
    schedule.inputs.push_back(type);
    return tensor_in(add_buffer({Buffer::Place::input, index, type.bytes()}), type,
                     row_major(type.shape.rank()));
  }

  std::vector<Tensor> add_node(GraphNode node) override {
    LoweredNode lowered = lower(node, backend_);
    Step step;
    const auto number = static_cast<int32_t>(schedule.steps.size());
    step.site = site_of(node, lowered, number);
    if (lowered.kernel.fallback) {
      LoweredNode fallback = lowered;
      fallback.describe_fallback();
      step.fallback_site = site_of(node, fallback, number);
    }
    step.node = node.origin.node;
    for (const Tensor& input : lowered.inputs) step.inputs.push_back(reference_to(input));
    std::vector<Tensor> results;
    for (const TensorType& type : lowered.results) {
      step.outputs.push_back({add_buffer({.bytes = type.bytes()})});
      results.push_back(tensor_in(step.outputs.back().buffer, type, lowered.order_of(type)));
    }
    if (lowered.kernel.scratch_bytes > 0) {
      step.scratch.buffer =
          add_buffer({.bytes = lowered.kernel.scratch_bytes, .use = MemoryUse::scratch});
    }
    if (const auto index = lowered.kernel.may_overwrite) {
      if (!laid_out_alike(lowered.inputs[*index], results[0], lowered.kernel.order)) {
        lowered.kernel.may_overwrite.reset();
      }
    }
    schedule.uses_host = schedule.uses_host || lowered.kernel.on_host;
    step.kernel = std::move(lowered.kernel);
    schedule.most_inputs = std::max(schedule.most_inputs, step.inputs.size());
    schedule.most_outputs = std::max(schedule.most_outputs, step.outputs.size());
    schedule.steps.push_back(std::move(step));
    return results;
  }

  Tensor add_view(const Tensor& /*source*/, Tensor view, const ViewOp& /*op*/,
                  Where /*where*/) override {
    return view;
  }

  /// The step that makes an output writes straight into the caller's tensor where it can.
  void add_output(Tensor value, const TensorType& type) {
    if (!fills_arena_buffer(value) || !value.is_contiguous() || value.dtype() != type.dtype) {
      const auto copy = std::make_shared<CopyOp>(row_major(type.shape.rank()), type.dtype);
      value = add_node({copy, {value}, type, {"copy", {}, Where()}}).front();
    }
    Buffer& buffer = schedule.buffers[symbol_id(value)];
    buffer.place = Buffer::Place::output;
    buffer.position = std::ssize(schedule.outputs);
    schedule.outputs.push_back(type);
  }

  Schedule schedule;

 private:
  int add_buffer(const Buffer& buffer) {
    schedule.buffers.push_back(buffer);
    return static_cast<int>(schedule.buffers.size() - 1);
  }

  Tensor tensor_in(int buffer, const TensorType& type, const Order& order) {
    return TensorAccess::dense(
        std::make_shared<Symbol>(weak_from_this(), buffer, 0, backend_.device()), type, order);
  }

  bool fills_arena_buffer(const Tensor& tensor) const {
    const int id = symbol_id(tensor);
    return id >= 0 && schedule.buffers[id].place == Buffer::Place::arena &&
           schedule.buffers[id].bytes == tensor.bytes();
  }

  bool laid_out_alike(const Tensor& input, const Tensor& result, const Order& order) const {
    return fills_arena_buffer(input) && input.shape() == result.shape() &&
           input.dtype() == result.dtype() && is_dense(input, order);
  }

  BufferRef reference_to(const Tensor& tensor) {
    if (!is_constant(tensor)) return {symbol_id(tensor), TensorAccess::offset_bytes(tensor)};
    const ConstantFacts facts = describe_constant(tensor);
    const auto [entry, added] = constant_buffers_.try_emplace(facts.id);
    if (added) {
      entry->second = add_buffer({Buffer::Place::constant, std::ssize(schedule.constants),
                                  facts.bytes, MemoryUse::weights});
      schedule.constants.push_back(tensor);
      schedule.weight_bytes += facts.bytes;
    }
    return {entry->second, TensorAccess::offset_bytes(tensor)};
  }

  const Backend& backend_;
  std::map<const void*, int> constant_buffers_;
};

// A step's weights are its largest constant, unless that is as small as a bias.
void link_weights(Schedule& schedule) {
  constexpr int64_t kLeastWeightBytes = 16384;
  BufferRef next;
  for (auto step = schedule.steps.rbegin(); step != schedule.steps.rend(); ++step) {
    step->next_weights = next;
    int64_t largest = kLeastWeightBytes;
    for (const BufferRef& input : step->inputs) {
      if (input.buffer < 0) continue;
      const Buffer& buffer = schedule.buffers[input.buffer];
      if (buffer.place != Buffer::Place::constant || buffer.bytes < largest) continue;
      largest = buffer.bytes;
      next = input;
    }
  }
}

// Until the buffers are placed, each has one writer.
void link_producers(Schedule& schedule) {
  std::vector<int> writers(schedule.buffers.size(), -1);
  for (int index = 0; index < std::ssize(schedule.steps); ++index) {
    Step& step = schedule.steps[index];
    std::set<int> producers;
    for (const BufferRef& input : step.inputs) {
      if (input.buffer >= 0 && writers[input.buffer] >= 0) producers.insert(writers[input.buffer]);
    }
    step.producers.assign(producers.begin(), producers.end());
    for (const BufferRef& output : step.outputs) writers[output.buffer] = index;
  }
}

}  // namespace

Schedule schedule_steps(const Graph& graph, const Backend& backend) {
  const auto scheduler = std::make_shared<Scheduler>(backend);
  std::vector<Tensor> inputs;
  inputs.reserve(graph.inputs.size());
  for (const TensorType& type : graph.inputs) inputs.push_back(scheduler->add_input(type));
  Values values(graph, inputs);
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    if (!graph.nodes[id].op) continue;
    GraphNode node = graph.nodes[id];
    node.inputs = values.all(node.inputs);
    if (const auto* view = dynamic_cast<const ViewOp*>(node.op.get())) {
      const OriginScope origin(node.origin);
      values.set(id, {view->of(node.inputs[0])});
    } else {
      values.set(id, scheduler->add_node(std::move(node)));
    }
  }
  for (const Tensor& output : graph.outputs) scheduler->add_output(values[output], type_of(output));
  link_weights(scheduler->schedule);
  link_producers(scheduler->schedule);
  return std::move(scheduler->schedule);
}

}  // namespace tenscope::detail
