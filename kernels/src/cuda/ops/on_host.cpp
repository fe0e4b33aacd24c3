// Ops whose work depends on data: their operands go to the host, and their results come back.
#include "cuda/ops/algorithms.hpp"
#include "host/host_ops.hpp"

namespace tenscope::detail::cuda {
namespace {

template <class Kind>
Kernel build_on_host(const Kind& op, Operands& operands, const Target& /*target*/) {
  const HostFunction function = prepare_for_host(op, operands);
  std::vector<int64_t> input_bytes;
  input_bytes.reserve(operands.inputs.size());
  for (const Tensor& input : operands.inputs) {
    input_bytes.push_back(input.defined() ? input.bytes() : 0);
  }
  const auto run = [function, input_bytes, results = operands.results](const Launch& launch) {
    std::vector<std::vector<std::byte>> buffers;
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    for (size_t i = 0; i < input_bytes.size(); ++i) {
      void* host = input_bytes[i] > 0 ? buffers.emplace_back(input_bytes[i]).data() : nullptr;
      if (host != nullptr) launch.queue.download(host, launch.inputs[i], input_bytes[i]);
      inputs.push_back(host);
    }
    for (const TensorType& result : results) {
      outputs.push_back(buffers.emplace_back(result.bytes()).data());
    }
    function({launch.queue, inputs, outputs, nullptr});
    for (size_t i = 0; i < results.size(); ++i) {
      if (const int64_t bytes = results[i].bytes(); bytes > 0) {
        launch.queue.upload(launch.outputs[i], outputs[i], bytes);
      }
    }
  };
  return {.run = run, .on_host = true};
}

}  // namespace

void add_host_ops(Algorithms& table) {
  for_each_host_op([&]<class Kind>(std::type_identity<Kind>) {
    table.add<Kind>({"on_host", build_on_host<Kind>, Accepts::anything});
  });
}

}  // namespace tenscope::detail::cuda
