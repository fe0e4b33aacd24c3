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

std::vector<Graph::Input> inputs_of(const ImportedGraph& imported) {
  std::vector<Graph::Input> inputs;
  for (const DeclaredInput& input : imported.inputs) {
    Shape shape;
    for (const auto& dimension :
         input.dimensions.value_or(std::vector<DeclaredInput::Dimension>(1))) {
      shape.push_back(dimension.size < 0 ? 2 : dimension.size);
    }
    inputs.push_back({input.name, {input.dtype, shape}});
  }
  return inputs;
}

bool is_small(const Tensor& tensor) {
  return !tensor.defined() || tensor.elements() <= kMostElements;
}

bool is_small_step(const Call& call) {
  const Cost cost = call.op ? call.op->cost(call.inputs, call.output.shape) : Cost{};
  return call.output.shape.elements() <= kMostElements &&
         std::ranges::all_of(call.inputs, is_small) &&
         std::max(cost.macs, cost.elementwise_flops) <= kMostOperations;
}

void run(const Network& network, const std::vector<Graph::Input>& inputs,
         const ModelOptions& options) {
  NamedTensors tensors;
  for (const Graph::Input& input : inputs) {
    tensors[input.name] = (Tensor::random(input.type.shape) * 2.0F).to(input.type.dtype);
  }
  for (const auto& output : Model(network, options).run_named(tensors)) output.second.to_vector();
}

}  // namespace

void fuzz(std::string_view input) {
  const auto path = scratch().write("model.onnx", input);
  accepts([&] {
    const Network network = import_onnx(path);
    const std::vector<Graph::Input> inputs = inputs_of(network.imported.value());
    bool small = true;
    const Graph graph = capture(inputs, [&](Inputs symbols) {
      std::vector<Graph::Output> outputs;
      for (const Tensor& y : network.imported.value().forward(symbols)) {
        small = small && is_small(y);
        outputs.push_back({"", y});
      }
      return outputs;
    });
    if (!small || !std::ranges::all_of(graph.nodes, is_small_step)) return;
    run(network, inputs,
        {.kernels = input.size() % 3 == 0 ? "blas" : "tuned",
         .threads = 1,
         .eager = input.size() % 2 == 0});
  });
}

}  // namespace tenscope::testing
