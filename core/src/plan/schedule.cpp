#include "plan/schedule.hpp"

#include <map>

#include "constant_storage.hpp"
#include "dispatch.hpp"
#include "tenscope/detail/builtin_ops.hpp"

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

  Tensor add_call(Call call) override {
    LoweredCall lowered = lower(call, backend_);
    Step step;
    step.site = site_of(call, lowered, static_cast<int32_t>(schedule.steps.size()));
    for (const Tensor& input : lowered.inputs) step.inputs.push_back(reference_to(input));
    step.output.buffer = add_buffer({.bytes = lowered.output.bytes()});
    if (lowered.kernel.scratch_bytes > 0) {
      step.scratch.buffer =
          add_buffer({.bytes = lowered.kernel.scratch_bytes, .use = MemoryUse::scratch});
    }
    Tensor result = tensor_in(step.output.buffer, lowered.output, lowered.kernel.order);
    if (const auto index = lowered.kernel.may_overwrite) {
      if (!laid_out_alike(lowered.inputs[*index], result, lowered.kernel.order)) {
        lowered.kernel.may_overwrite.reset();
      }
    }
    step.kernel = std::move(lowered.kernel);
    schedule.most_operands = std::max(schedule.most_operands, step.inputs.size());
    schedule.steps.push_back(std::move(step));
    return result;
  }

  Tensor add_view(const Tensor& /*source*/, Tensor view, ViewFunction /*replay*/) override {
    return view;
  }

  /// The step that makes an output writes straight into the caller's tensor where it can.
  void add_output(Tensor value, const TensorType& type) {
    if (!fills_arena_buffer(value) || !value.is_contiguous() || value.dtype() != type.dtype) {
      const auto copy = std::make_shared<CopyOp>(row_major(type.shape.rank()), type.dtype);
      value = add_call({copy, {value}, type, {"copy", {}, Where::current()}});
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
        std::make_shared<Symbol>(weak_from_this(), buffer, backend_.device()), type, order);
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
    const auto [entry, added] = constant_buffers_.try_emplace(std::string(facts.key));
    if (added) {
      entry->second = add_buffer({Buffer::Place::constant, std::ssize(schedule.constants),
                                  facts.bytes, MemoryUse::weights});
      schedule.constants.push_back(tensor);
    }
    return {entry->second, TensorAccess::offset_bytes(tensor)};
  }

  const Backend& backend_;
  std::map<std::string, int> constant_buffers_;
};

}  // namespace

Schedule schedule_steps(const Graph& graph, const Backend& backend) {
  const auto scheduler = std::make_shared<Scheduler>(backend);
  std::vector<Tensor> values(graph.nodes.size());
  const auto scheduled = [&](const Tensor& value) {
    return symbol_id(value) < 0 ? value : values[symbol_id(value)];
  };
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    Call call = graph.nodes[id];
    if (id < graph.inputs.size()) values[id] = scheduler->add_input(call.output);
    if (!call.op) continue;
    for (Tensor& input : call.inputs) input = scheduled(input);
    if (const auto* view = dynamic_cast<const ViewOp*>(call.op.get())) {
      const LayerScope layer(call.origin.layer);
      values[id] = view->replay(call.inputs[0]);
    } else {
      values[id] = scheduler->add_call(std::move(call));
    }
  }
  for (const Graph::Output& output : graph.outputs) {
    scheduler->add_output(scheduled(output.value), {output.value.dtype(), output.value.shape()});
  }
  return std::move(scheduler->schedule);
}

}  // namespace tenscope::detail
