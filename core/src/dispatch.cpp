#include "dispatch.hpp"

#include <fmt/format.h>

#include <array>
#include <memory_resource>
#include <numeric>
#include <utility>

#include "constant_storage.hpp"
#include "step_sites.hpp"
#include "tenscope/detail/float_mode.hpp"
#include "tenscope/detail/operand_log.hpp"
#include "tenscope/detail/ops/movement.hpp"
#include "tenscope/detail/shared_sites.hpp"
#include "tenscope/detail/stream.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

// The device of the operands that hold memory. Constants follow them there.
Device common_device(const Op& op, Inputs inputs) {
  std::optional<Device> device;
  for (const Tensor& input : inputs) {
    if (storage_as<Memory>(input) == nullptr) continue;
    if (device && *device != input.device()) {
      throw InvalidInput(fmt::format("{}: one operand is on {} and another on {}", op.kind(),
                                     to_string(*device), to_string(input.device())));
    }
    device = input.device();
  }
  return device.value_or(Device{});
}

// A plan takes the host tensors that a model's code holds to its GPU, so an eager run does too.
void follow_model_to_gpu(std::vector<Tensor>& inputs) {
  const auto on_gpu = std::ranges::find_if_not(inputs, &Device::is_cpu, &Tensor::device);
  if (on_gpu == inputs.end()) return;
  const Device device = on_gpu->device();
  if (!Runtime::is_running_eagerly(device)) return;
  for (Tensor& input : inputs) {
    if (storage_as<Memory>(input) != nullptr && input.device().is_cpu()) input = input.to(device);
  }
}

}  // namespace

int64_t Op::bytes_read(Inputs inputs, const Shape& /*output*/) const {
  int64_t bytes = 0;
  for (const Tensor& input : inputs) bytes += input.defined() ? distinct_bytes(input) : 0;
  return bytes;
}

std::vector<Tensor> apply_all(OpPtr op, std::vector<Tensor> inputs, Where where) {
  ResultTypes results = op->infer(inputs);
  // A product keeps its kind, since it is the work that the node stands for.
  const std::string_view spelled = open_origin().kind;
  const bool renamed = !spelled.empty() && op->cost(inputs, results.front().shape).macs == 0;
  Origin origin = current_origin(renamed ? spelled : op->kind(), where);
  GraphNode node{std::move(op), std::move(inputs), std::move(results), std::move(origin)};
  const auto constant = [](const Tensor& input) { return !input.defined() || is_constant(input); };
  if (std::ranges::all_of(node.inputs, constant)) return derive_constants(node);
  for (const Tensor& input : node.inputs) {
    if (const auto* symbol = storage_as<Symbol>(input)) {
      return symbol->tracer()->add_node(std::move(node));
    }
  }
  follow_model_to_gpu(node.inputs);
  return run_now(node, Runtime::current(common_device(*node.op, node.inputs)));
}

Tensor apply(OpPtr op, std::vector<Tensor> inputs, Where where) {
  return std::move(apply_all(std::move(op), std::move(inputs), where).front());
}

void Operands::require(size_t index, const Order& order, DType dtype) {
  if (inputs[index].defined()) inputs[index] = with_layout(inputs[index], order, dtype, where);
}

void Operands::require_row_major(size_t index, DType dtype) {
  require(index, row_major(inputs[index].rank()), dtype);
}

void Operands::transform(size_t index, OpPtr op) {
  inputs[index] = apply(std::move(op), {inputs[index]}, where);
}

Order LoweredNode::order_of(const TensorType& result) const {
  const int rank = result.shape.rank();
  return kernel.order.rank() == rank ? kernel.order : row_major(rank);
}

void LoweredNode::describe_fallback() {
  kernel.name = kernel.fallback->name;
  kernel.executed_flops.reset();
}

LoweredNode lower(const GraphNode& node, const Backend& backend) {
  if (std::ranges::all_of(node.results, [](const TensorType& it) { return it.bytes() == 0; })) {
    return {{.run = [](const Launch&) {}, .name = "none"}, {}, node.results};
  }
  const OriginScope origin(node.origin);
  const StandardFloatMode mode;
  Operands operands{node.inputs, node.results, node.origin.where};
  try {
    Kernel kernel = backend.make_kernel(*node.op, operands);
    return {std::move(kernel), std::move(operands.inputs), std::move(operands.results)};
  } catch (const Error&) {
    rethrow_at(node.origin.node.get());
  }
}

std::shared_ptr<const OpSite> site_of(const GraphNode& node, const LoweredNode& lowered,
                                      int32_t step) {
  // On the stack, so that recording an eager op allocates nothing.
  std::array<std::byte, 768> buffer;
  std::pmr::monotonic_buffer_resource stack(buffer.data(), buffer.size());
  std::pmr::vector<AbsorbedOp> absorbed(&stack);
  std::pmr::vector<std::span<const int64_t>> shapes(&stack);
  shapes.reserve(node.inputs.size());
  for (const Origin& origin : node.absorbed) absorbed.push_back({origin.kind, origin.layer});
  for (const Tensor& input : node.inputs) {
    if (input.defined()) shapes.emplace_back(input.shape().begin(), input.shape().end());
  }
  const Cost cost = node.cost();
  const Shape& shape = node.output().shape;
  int64_t bytes = lowered.inputs.empty() ? 0 : node.op->bytes_read(lowered.inputs, shape);
  std::pmr::vector<int64_t> operand_bytes(&stack);
  operand_bytes.reserve(lowered.inputs.size() + lowered.results.size());
  for (const Tensor& input : lowered.inputs) {
    operand_bytes.push_back(input.defined() ? distinct_bytes(input) : 0);
  }
  // An op that reads less than all, as a gather does, leaves out some of its first input.
  if (!operand_bytes.empty()) {
    operand_bytes[0] = bytes - std::reduce(operand_bytes.begin() + 1, operand_bytes.end());
  }
  for (const TensorType& result : lowered.results)
    bytes += operand_bytes.emplace_back(result.bytes());
  const ImportedNode* imported = node.origin.node.get();
  const int64_t flops = 2 * cost.macs;
  return share_op({
      .kind = node.origin.kind,
      .layer = node.origin.layer,
      .kernel = lowered.kernel.name,
      .absorbed = absorbed,
      .input_shapes = shapes,
      .output_shape = {shape.begin(), shape.end()},
      .flops = flops + 2 * node.skipped_macs,
      .executed_flops = lowered.kernel.executed_flops.value_or(flops + cost.elementwise_flops),
      .bytes = bytes,
      .where = node.origin.where,
      .step = step,
      .precision =
          name_of(lowered.kernel.precision.value_or(precision_of(lowered.results[0].dtype))),
      .fusable = node.op->fusable(),
      .tuned_flops = lowered.kernel.tuned_flops,
      .operand_bytes = operand_bytes,
      .node = imported != nullptr ? imported->name : std::string_view(),
      .node_op = imported != nullptr ? imported->op : std::string_view(),
  });
}

int64_t dispatch(const Kernel& kernel, const Launch& launch, Recorder* recorder,
                 const OpSite* site) {
  if (recorder == nullptr) {
    kernel.run(launch);
    return 0;
  }
  if (OperandLog* log = OperandLog::current()) {
    log->add_step(*site, launch.inputs, launch.outputs, {launch.scratch, kernel.scratch_bytes});
  }
  if (Stream* stream = launch.queue.stream()) {
    hold_site(*recorder, *site);
    stream->run_timed(kernel, launch, *recorder, *site);
    return now_ns(*recorder);
  }
  const int64_t start_ns = now_ns(*recorder);
  kernel.run(launch);
  const int64_t end_ns = now_ns(*recorder);
  record_op(*recorder, *site, {start_ns, end_ns});
  return end_ns;
}

void run_host_step(FunctionRef<void()> work,
                   FunctionRef<std::shared_ptr<const OpSite>()> describe) {
  Recorder* recorder = active_recorder();
  if (recorder == nullptr) return work();
  const int64_t start_ns = now_ns(*recorder);
  work();
  const int64_t end_ns = now_ns(*recorder);
  record_op(*recorder, *describe(), {start_ns, end_ns});
}

std::vector<Tensor> run_now(const GraphNode& node, Runtime& runtime) {
  LoweredNode lowered = lower(node, runtime.backend());
  std::vector<const void*> addresses;
  addresses.reserve(lowered.inputs.size());
  for (Tensor& input : lowered.inputs) {
    input = materialize(input, runtime, Keeper::weight);
    addresses.push_back(address_of(input));
  }
  if (const auto& fallback = lowered.kernel.fallback;
      fallback && fallback->is_taken(addresses[fallback->weight_input])) {
    lowered.describe_fallback();
  }

  int32_t& next_step = runtime.purpose().next_step;
  const int32_t step = next_step < 0 ? -1 : next_step++;
  Recorder* recorder = active_recorder();
  const OpSite* site = recorder != nullptr ? &runtime.sites().find(node, lowered, step) : nullptr;
  const Kernel& kernel = lowered.kernel;
  std::vector<Tensor> results;
  std::vector<void*> outputs;
  for (const TensorType& type : lowered.results) {
    results.push_back(runtime.allocate(type, lowered.order_of(type), site));
    outputs.push_back(address_of(results.back()));
  }
  try {
    std::shared_ptr<Memory> scratch;
    if (kernel.scratch_bytes > 0) {
      scratch = runtime.allocator().allocate(kernel.scratch_bytes, MemoryUse::scratch, site);
    }
    const int64_t end_ns =
        dispatch(kernel, {runtime.queue(), addresses, outputs, scratch ? scratch->data() : nullptr},
                 recorder, site);
    if (step < 0) runtime.wait();
    set_step_end({step < 0 ? nullptr : recorder, end_ns, &runtime.spare_hold()});
  } catch (const Error&) {
    rethrow_at(node.origin.node.get());
  }
  if (step >= 0 || node.op->fixed_order()) return results;
  const OriginScope origin(node.origin);
  for (Tensor& result : results) result = result.contiguous();
  return results;
}

Tensor dense_copy(const Tensor& tensor, Where where) {
  return apply(std::make_shared<CopyOp>(row_major(tensor.rank()), tensor.dtype()), {tensor}, where);
}

}  // namespace tenscope::detail
