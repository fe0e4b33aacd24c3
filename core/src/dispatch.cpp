#include "dispatch.hpp"

#include <fmt/format.h>

#include <array>
#include <memory_resource>
#include <utility>

#include "constant_storage.hpp"
#include "tenscope/detail/builtin_ops.hpp"
#include "tenscope/detail/float_mode.hpp"
#include "tenscope/detail/indexing_ops.hpp"
#include "tenscope/detail/shared_sites.hpp"
#include "tenscope/detail/stream.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace detail {
namespace {

thread_local std::string_view layer_path;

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
  if (Runtime::current(device).purpose().next_step < 0) return;
  for (Tensor& input : inputs) {
    if (storage_as<Memory>(input) != nullptr && input.device().is_cpu()) input = input.to(device);
  }
}

// What the kernel reads and writes.
int64_t bytes_moved(const Op& op, const LoweredCall& lowered) {
  int64_t bytes = lowered.output.bytes();
  for (const Tensor& input : lowered.inputs) {
    if (!input.defined()) continue;
    int64_t read = distinct_bytes(input);
    if (&input == lowered.inputs.data() && dynamic_cast<const GatherOp*>(&op) != nullptr) {
      // One row of the table for each index.
      read = std::min(read, TensorType{input.dtype(), lowered.output.shape}.bytes());
    }
    bytes += read;
  }
  return bytes;
}

}  // namespace

std::string_view current_layer() { return layer_path; }

Tensor apply(OpPtr op, std::vector<Tensor> inputs, Where where) {
  const TensorType type = op->infer(inputs);
  const auto constant = [](const Tensor& input) { return !input.defined() || is_constant(input); };
  if (std::ranges::all_of(inputs, constant)) {
    return derive_constant(std::move(op), std::move(inputs), type, where);
  }
  Origin origin{std::string(op->kind()), std::string(layer_path), where};
  Call call{std::move(op), std::move(inputs), type, std::move(origin)};
  for (const Tensor& input : call.inputs) {
    if (const auto* symbol = storage_as<Symbol>(input)) {
      return symbol->tracer()->add_call(std::move(call));
    }
  }
  follow_model_to_gpu(call.inputs);
  return run_now(call, Runtime::current(common_device(*call.op, call.inputs)));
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

LoweredCall lower(const Call& call, const Backend& backend) {
  if (call.output.shape.elements() == 0) {
    return {
        {.name = "none", .run = [](const Launch&) {}, .order = row_major(call.output.shape.rank())},
        {},
        call.output};
  }
  const LayerScope layer(call.origin.layer);
  const StandardFloatMode mode;
  Operands operands{call.inputs, call.output, call.origin.where};
  Kernel kernel = backend.make_kernel(*call.op, operands);
  const TensorType output{kernel.dtype.value_or(call.output.dtype), call.output.shape};
  return {std::move(kernel), std::move(operands.inputs), output};
}

std::shared_ptr<const OpSite> site_of(const Call& call, const LoweredCall& lowered, int32_t step) {
  // On the stack, so that recording an eager op allocates nothing.
  std::array<std::byte, 512> room;
  std::pmr::monotonic_buffer_resource stack(room.data(), room.size());
  std::pmr::vector<AbsorbedOp> absorbed(&stack);
  std::pmr::vector<std::span<const int64_t>> shapes(&stack);
  shapes.reserve(call.inputs.size());
  for (const Origin& origin : call.absorbed) absorbed.push_back({origin.kind, origin.layer});
  for (const Tensor& input : call.inputs) {
    if (input.defined()) shapes.emplace_back(input.shape().begin(), input.shape().end());
  }
  const Cost cost = call.op->cost(call.inputs, call.output.shape);
  const int64_t flops = 2 * cost.macs;
  return share_op({
      .kind = call.origin.kind,
      .layer = call.origin.layer,
      .kernel = lowered.kernel.name,
      .absorbed = absorbed,
      .input_shapes = shapes,
      .output_shape = {call.output.shape.begin(), call.output.shape.end()},
      .flops = flops,
      .executed_flops = lowered.kernel.executed_flops.value_or(flops + cost.elementwise_flops),
      .bytes = bytes_moved(*call.op, lowered),
      .where = call.origin.where,
      .step = step,
  });
}

void dispatch(const Kernel& kernel, const Launch& launch, Recorder* recorder, const OpSite* site) {
  if (recorder == nullptr) {
    kernel.run(launch);
    return;
  }
  if (Stream* stream = launch.queue.stream()) {
    hold_site(*recorder, *site);
    stream->run_timed(kernel, launch, *recorder, *site);
    return;
  }
  const int64_t start_ns = now_ns(*recorder);
  kernel.run(launch);
  record_op(*recorder, *site, {start_ns, now_ns(*recorder)});
}

Tensor run_now(const Call& call, Runtime& runtime) {
  LoweredCall lowered = lower(call, runtime.backend());
  std::vector<const void*> addresses;
  addresses.reserve(lowered.inputs.size());
  for (Tensor& input : lowered.inputs) {
    input = materialize(input, runtime, Keeper::weight);
    addresses.push_back(address_of(input));
  }

  int32_t& next_step = runtime.purpose().next_step;
  const int32_t step = next_step < 0 ? -1 : next_step++;
  Recorder* recorder = active_recorder();
  const auto shared_site = recorder != nullptr ? site_of(call, lowered, step) : nullptr;
  const OpSite* site = shared_site.get();
  const Kernel& kernel = lowered.kernel;
  Tensor result = runtime.allocate(lowered.output, kernel.order, site);
  {
    std::shared_ptr<Memory> scratch;
    if (kernel.scratch_bytes > 0) {
      scratch = runtime.allocator().allocate(kernel.scratch_bytes, MemoryUse::scratch, site);
    }
    dispatch(kernel,
             {runtime.queue(), addresses, address_of(result), scratch ? scratch->data() : nullptr},
             recorder, site);
    if (step < 0) runtime.wait();
  }
  if (step >= 0 || call.op->fixed_order()) return result;
  const LayerScope layer(call.origin.layer);
  return result.contiguous(call.origin.where);
}

Tensor dense_copy(const Tensor& tensor, Where where) {
  return apply(std::make_shared<CopyOp>(row_major(tensor.rank()), tensor.dtype()), {tensor}, where);
}

}  // namespace detail

LayerScope::LayerScope(std::string_view path) : outer_(std::exchange(detail::layer_path, path)) {}

LayerScope::~LayerScope() { detail::layer_path = outer_; }

}  // namespace tenscope
