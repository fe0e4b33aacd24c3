// An ONNX model: imported, captured, and if it is small, planned and run.
#include <algorithm>

#include "target.hpp"
#include "tenscope/detail/graph.hpp"
#include "tenscope/detail/onnx.hpp"
#include "tenscope/model.hpp"

namespace tenscope::testing {
namespace {

using namespace detail;

constexpr int64_t kMostElements = 10'000;
constexpr int64_t kMostOperations = 200'000;

std::vector<TensorType> inputs_of(const Network& imported) {
  std::vector<TensorType> inputs;
  for (const DeclaredInput& input : imported.inputs) {
    Shape shape;
    for (const auto& dimension :
         input.dimensions.value_or(std::vector<DeclaredInput::Dimension>(1))) {
      shape.push_back(dimension.size < 0 ? 2 : dimension.size);
    }
    inputs.push_back({input.dtype, shape});
  }
  return inputs;
}

bool is_small(const Tensor& tensor) {
  return !tensor.defined() || tensor.elements() <= kMostElements;
}

bool is_small_step(const GraphNode& node) {
  const Cost cost = node.op ? node.cost() : Cost{};
  return node.output().shape.elements() <= kMostElements &&
         std::ranges::all_of(node.inputs, is_small) &&
         std::max(cost.macs, cost.elementwise_flops) <= kMostOperations;
}

void run(const Network& network, const std::vector<TensorType>& inputs,
         const ModelOptions& options) {
  NamedTensors tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    tensors[network.inputs[i].name] = (Tensor::random(inputs[i].shape) * 2.0F).to(inputs[i].dtype);
  }
  for (const auto& output : Model(network, options).run_named(tensors)) output.second.to_vector();
}

}  // namespace

void fuzz(std::string_view input) {
  const auto path = scratch().write("model.onnx", input);
  accepts([&] {
    const Network network = import_onnx(path);
    const std::vector<TensorType> inputs = inputs_of(network);
    const Graph graph = capture(inputs, network.forward);
    if (!std::ranges::all_of(graph.outputs, is_small) ||
        !std::ranges::all_of(graph.nodes, is_small_step)) {
      return;
    }
    run(network, inputs,
        {.kernels = input.size() % 3 == 0 ? "blas" : "tuned",
         .threads = 1,
         .eager = input.size() % 2 == 0});
  });
}

}  // namespace tenscope::testing
