// From a file to a network: what the model declares, and the function that runs it.
#include <deque>
#include <mutex>
#include <unordered_set>

#include "file_kind.hpp"
#include "onnx/errors.hpp"
#include "onnx/lowering.hpp"
#include "tenscope/detail/onnx.hpp"

namespace tenscope::detail {
namespace onnx {
namespace {

// Keeps the graphs of recent input shapes, so that an eager run replays only the ops that remain
// after folding, on the same constants each time.
class Runner {
 public:
  explicit Runner(ModelFile model) : model_(std::move(model)) {}

  std::vector<Tensor> run(Inputs inputs) {
    std::vector<TensorType> types;
    for (const Tensor& input : inputs) types.push_back(type_of(input));
    return replay(*graph_for(types), inputs);
  }

 private:
  std::shared_ptr<const Graph> graph_for(const std::vector<TensorType>& types) {
    constexpr size_t kMostGraphs = 32;
    const std::lock_guard lock(mutex_);
    for (const auto& graph : graphs_) {
      if (graph->inputs == types) return graph;
    }
    graphs_.push_front(std::make_shared<Graph>(lower_model(model_, types)));
    if (graphs_.size() > kMostGraphs) graphs_.pop_back();
    return graphs_.front();
  }

  const ModelFile model_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const Graph>> graphs_;
};

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

// Whether it makes 8-bit activations, or multiplies them.
bool is_quantized_op(std::string_view op) {
  return std::ranges::any_of(
      std::array{"Quantize", "QLinear", "Integer", "QGemm"},
      [&](std::string_view mark) { return op.find(mark) != std::string_view::npos; });
}

// The stored tensor that each value is, if any.
std::vector<const Tensor*> stored_values(const ModelFile& model) {
  std::vector<const Tensor*> stored(model.values);
  size_t value = model.inputs.size();
  for (const StoredTensor& tensor : model.initializers) stored[value++] = &tensor.value;
  for (const Node& node : model.nodes) {
    const int first = node.inputs.empty() ? -1 : node.inputs[0].value;
    if (is_among(node.op, {"Identity", "DequantizeLinear"}) && first >= 0) {
      stored[node.outputs[0].value] = stored[first];
    }
    if (const Attribute* it = node.attribute("value"); node.op == "Constant" && it && it->tensor) {
      stored[node.outputs[0].value] = &it->tensor->value;
    }
  }
  return stored;
}

// For each value, the rows of the smallest stored table that its elements index, or 0.
std::vector<int64_t> index_limits(const ModelFile& model) {
  const std::vector<const Tensor*> stored = stored_values(model);
  std::vector<int64_t> limits(model.values);
  const auto limit = [&](const Link& link, int64_t rows) {
    if (link.value < 0 || rows == 0) return;
    limits[link.value] = limits[link.value] == 0 ? rows : std::min(limits[link.value], rows);
  };
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (node->inputs.empty() || node->inputs[0].value < 0) continue;
    if (is_among(node->op, {"Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze",
                            "Tile", "Transpose", "Unsqueeze"})) {
      limit(node->inputs[0], limits[node->outputs[0].value]);
    }
    if (node->op == "com.microsoft.EmbedLayerNormalization" && node->inputs.size() > 2) {
      const Tensor* words = node->inputs[2].value < 0 ? nullptr : stored[node->inputs[2].value];
      if (words != nullptr && words->rank() > 0) limit(node->inputs[0], words->size(0));
    }
    const Tensor* table = stored[node->inputs[0].value];
    if (node->op != "Gather" || node->inputs.size() != 2 || table == nullptr) continue;
    const Attribute* given = node->attribute("axis");
    const int64_t axis = given != nullptr && !given->integers.empty() ? given->integers[0] : 0;
    if (axis >= -table->rank() && axis < table->rank()) {
      limit(node->inputs[1], table->size(static_cast<int>(axis)));
    }
  }
  return limits;
}

// A file does not say which values were learned. Running statistics, an op's settings and single
// numbers outside a layer are not.
bool is_learned(const Tensor& tensor, const Node& node, size_t index) {
  if (is_quantized_op(node.op) || node.op.ends_with("DequantizeLinear")) {
    // Of a stored operand, a scale and a zero point, the first.
    if (node.op.ends_with("Linear")) return index == 0;
    if (node.op.ends_with("Integer")) return index < 2;
    if (node.op.ends_with("ToFloat")) return index < 2 || index == 6;
    if (node.op.ends_with("QuantizeMatMul")) return index == 1 || index == 4;
    return tensor.dtype() == DType::i32 || index == 3;
  }
  if (node.op == "Gather" && index == 0 && size_in_bytes(tensor.dtype()) == 1)
    return is_integer(tensor.dtype());
  if (tensor.dtype() != DType::f32) return false;
  if (node.op == "BatchNormalization") return index < 3;
  if (is_among(node.op, {"Conv", "Gemm", "LayerNormalization", "MatMul"})) return true;
  return tensor.elements() > 1 && node.op != "Identity" && (node.op != "Resize" || index == 0);
}

int64_t count_parameters(const ModelFile& model) {
  const std::vector<const Tensor*> stored = stored_values(model);
  std::unordered_set<const Tensor*> learned;
  for (const Node& node : model.nodes) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Tensor* tensor = node.inputs[i].value < 0 ? nullptr : stored[node.inputs[i].value];
      if (tensor != nullptr && is_learned(*tensor, node, i)) learned.insert(tensor);
    }
  }
  int64_t count = 0;
  for (const StoredTensor& tensor : model.initializers) {
    if (learned.contains(&tensor.value)) count += tensor.value.elements();
  }
  return count;
}

Network declarations_of(const ModelFile& model) {
  Network network{.files = model.files, .may_end_in_softmax = true};
  const std::vector<int64_t> limits = index_limits(model);
  for (const Port& input : model.inputs) {
    if (input.dimensions && std::ssize(*input.dimensions) > Shape::kMaxRank) {
      refuse("the input {} has more than {} axes", in_quotes(input.name), Shape::kMaxRank);
    }
    const DType dtype = supported_type(input.element_type.value_or(0)).value_or(DType::f32);
    network.inputs.push_back(
        {input.name, dtype, input.dimensions, is_integer(dtype) ? limits[input.value] : 0});
  }
  for (const Port& output : model.outputs) network.outputs.push_back(output.name);
  network.quantized = std::ranges::any_of(model.nodes, is_quantized_op, &Node::op);
  network.stored_in_fp16 =
      std::ranges::count(model.initializers, kFloat16, &StoredTensor::element_type) > 0;
  return network;
}

ModelFile read_or_explain(const std::shared_ptr<const InputFile>& file) {
  try {
    return read_model_file(file);
  } catch (const Refusal&) {
    if (const auto kind = recognise_file(file->head(kFileHeadBytes))) {
      refuse("is {}, not an ONNX model", *kind);
    }
    throw;
  }
}

}  // namespace
}  // namespace onnx

bool is_onnx_path(std::string_view name) {
  constexpr std::string_view kSuffix = ".onnx";
  const auto same = [](char given, char lower) { return (given | ' ') == lower; };
  return name.size() >= kSuffix.size() &&
         std::ranges::equal(name.substr(name.size() - kSuffix.size()), kSuffix, same);
}

Network import_onnx(const std::filesystem::path& path) {
  using namespace onnx;
  const auto file = std::make_shared<const InputFile>(path);
  try {
    ModelFile model = read_or_explain(file);
    link_nodes(model);
    require_support(model);
    Network network = declarations_of(model);
    network.name = path.stem().string();
    network.parameters = count_parameters(model);
    network.weights_source = path.string();
    network.forward = [runner = std::make_shared<Runner>(std::move(model))](Inputs inputs) {
      return runner->run(inputs);
    };
    return network;
  } catch (const Refusal& refusal) {
    file->reject(refusal.what());
  }
}

}  // namespace tenscope::detail
