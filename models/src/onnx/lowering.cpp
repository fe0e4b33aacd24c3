#include "onnx/lowering.hpp"

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"
#include "tenscope/detail/optimize.hpp"

namespace tenscope::detail::onnx {
namespace {

// The model's values while its nodes are lowered. Each is let go after its last use, since a
// constant may hold memory.
class NodeValues {
 public:
  NodeValues(const ModelFile& model, Inputs inputs)
      : tensors_(inputs.begin(), inputs.end()), uses_(model.values) {
    for (const StoredTensor& initializer : model.initializers)
      tensors_.push_back(initializer.value);
    tensors_.resize(model.values);
    for (const Node& node : model.nodes) {
      for (const Link& input : node.inputs) {
        if (input.value >= 0) ++uses_[input.value];
      }
    }
    for (const Port& output : model.outputs) ++uses_[output.value];
  }

  Tensor use(const Link& link) {
    if (link.value < 0) return {};
    Tensor& tensor = tensors_[link.value];
    return --uses_[link.value] == 0 ? std::move(tensor) : tensor;
  }

  void set(const Link& link, const Tensor& tensor) {
    if (link.value >= 0 && uses_[link.value] > 0)
      tensors_[link.value] = with_short_expression(tensor);
  }

 private:
  std::vector<Tensor> tensors_;
  std::vector<int> uses_;
};

void lower_node(const Node& node, int64_t opset, NodeValues& values) {
  std::vector<Tensor> inputs;
  inputs.reserve(node.inputs.size());
  for (const Link& input : node.inputs) inputs.push_back(values.use(input));
  const NodeCall call(node, opset, std::move(inputs));
  const Operator& op = *find_operator(node.op);
  if (call.has(0) && !op.accepts(call[0].dtype())) {
    refuse("the type {} is not supported for this op", to_string(call[0].dtype()));
  }
  const std::string layer = layer_path(node);
  const LayerScope scope(layer);
  const std::vector<Tensor> results = op.lower(call).tensors;
  for (size_t i = 0; i < node.outputs.size(); ++i) values.set(node.outputs[i], results[i]);
}

std::vector<Tensor> lower_nodes(const ModelFile& model, Inputs inputs) {
  NodeValues values(model, inputs);
  for (const Node& node : model.nodes) {
    const auto located = [&](const Error& error) {
      return fmt::format("{}: node {} ({}): {}", model.files[0].string(), node.label(), node.op,
                         error.what());
    };
    try {
      lower_node(node, model.opset, values);
    } catch (const InvalidInput& error) {
      throw InvalidInput(located(error));
    } catch (const OutOfMemory& error) {
      throw OutOfMemory(located(error));
    }
  }
  std::vector<Tensor> outputs;
  outputs.reserve(model.outputs.size());
  for (const Port& output : model.outputs) outputs.push_back(values.use(output));
  return outputs;
}

}  // namespace

Graph lower_model(const ModelFile& model, const std::vector<TensorType>& inputs) {
  // A line of the importer would mean nothing to the model's author.
  const OriginScope no_line(OriginState{.where = Where{}});
  return simplify(capture(inputs, [&](Inputs symbols) { return lower_nodes(model, symbols); }));
}

}  // namespace tenscope::detail::onnx
