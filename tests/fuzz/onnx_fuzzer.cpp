// An ONNX model: imported, and stage by stage captured, and if it is small, planned and run.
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
constexpr int64_t kMostNodes = 2'000;
constexpr int kMostStages = 12;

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

// The same stage, which ends the run if it is large, and so do those that follow it.
Stage limited(Stage stage, int number) {
  if (number > kMostStages || stage.weight > kMostNodes) throw InvalidInput("too long to fuzz");
  stage.forward = [forward = stage.forward](Inputs inputs) {
    std::vector<TensorType> types;
    std::ranges::transform(inputs, std::back_inserter(types), type_of);
    const Graph graph = capture(types, forward);
    if (!std::ranges::all_of(graph.outputs, is_small) ||
        !std::ranges::all_of(graph.nodes, is_small_step)) {
      throw InvalidInput("too large to fuzz");
    }
    return forward(inputs);
  };
  if (stage.next) {
    stage.next = [number, next = stage.next](Inputs deciding) {
      return limited(next(deciding), number + 1);
    };
  }
  return stage;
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
    Network network = import_onnx(path);
    const std::vector<TensorType> inputs = inputs_of(network);
    network.set_stages([staging = network.staging()](const std::vector<TensorType>& types) {
      return limited(staging(types), 1);
    });
    // The capture checks the inputs' sizes, before any is made.
    capture(inputs, network.stages(inputs).forward);
    if (std::ranges::any_of(inputs,
                            [](const auto& it) { return it.shape.elements() > kMostElements; }))
      return;
    run(network, inputs,
        {.kernels = input.size() % 3 == 0 ? "blas" : "tuned",
         .threads = 1,
         .eager = input.size() % 2 == 0});
  });
}

}  // namespace tenscope::testing
