// What a file says of its inputs, outputs and weights, directly or by how it uses them.
#include <functional>
#include <numeric>
#include <unordered_set>

#include "onnx/errors.hpp"
#include "onnx/model_file.hpp"
#include "tenscope/detail/constant.hpp"

namespace tenscope::detail::onnx {
namespace {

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
// `captured` are those of a subgraph's captures.
std::vector<const Tensor*> stored_values(const Body& model,
                                         std::span<const Tensor* const> captured = {}) {
  std::vector<const Tensor*> stored(model.values);
  for (size_t i = 0; i < captured.size(); ++i) stored[model.captures[i].value] = captured[i];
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
    // Of a table whose size is not known yet, only the first row is sure to exist.
    if ((node->op.starts_with("Gather") || node->op.starts_with("Scatter")) &&
        node->inputs.size() > 1 && (table == nullptr || node->op != "Gather")) {
      limit(node->inputs[1], 1);
    }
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
  if (is_among(node.op, {"Conv", "ConvTranspose", "Gemm", "LayerNormalization", "MatMul", "PRelu"}))
    return true;
  // The ones and zeros with which PyTorch writes a group norm.
  if (node.op == "InstanceNormalization" && is_known(tensor)) {
    return !std::ranges::all_of(tensor.to_vector(),
                                [](float value) { return value == 0 || value == 1; });
  }
  const bool has_settings = is_among(node.op, {"OneHot", "Resize", "Upsample"});
  return tensor.elements() > 1 && node.op != "Identity" && (!has_settings || index == 0);
}

void find_learned(const Body& graph, std::span<const Tensor* const> captured,
                  std::unordered_set<const Tensor*>& learned) {
  const std::vector<const Tensor*> stored = stored_values(graph, captured);
  for (const Node& node : graph.nodes) {
    std::vector<const Tensor*> read;
    read.reserve(node.reads.size());
    for (const int value : node.reads) read.push_back(value < 0 ? nullptr : stored[value]);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (read[i] != nullptr && is_learned(*read[i], node, i)) learned.insert(read[i]);
    }
    std::span<const Tensor* const> rest = std::span(read).subspan(node.inputs.size());
    for (const Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      find_learned(*attribute.graph, rest.first(attribute.graph->captures.size()), learned);
      rest = rest.subspan(attribute.graph->captures.size());
    }
  }
}

int64_t count_parameters(const ModelFile& model) {
  std::unordered_set<const Tensor*> learned;
  find_learned(model, {}, learned);
  return std::transform_reduce(learned.begin(), learned.end(), int64_t{0}, std::plus(),
                               std::mem_fn(&Tensor::elements));
}

// Converters write a free size as 0, or give all free sizes one name, which then says nothing.
std::vector<DeclaredInput::Dimension> as_meant(std::vector<DeclaredInput::Dimension> dimensions) {
  const std::string first = dimensions.empty() ? "" : dimensions[0].name;
  const bool names_all = dimensions.size() > 2 &&
                         std::ranges::count(dimensions, first, &DeclaredInput::Dimension::name) > 1;
  for (auto& [size, name] : dimensions) {
    if (size == 0) size = -1;
    if ((names_all && name == first) ||
        is_among(name, {"?", "*", "-1", "None", "none", "null", "unk", "unknown", "dynamic"})) {
      name.clear();
    }
  }
  return dimensions;
}

// Recurrent layers take the steps first, and detectors may take one photo with no batch.
std::optional<int> batch_axis_of(const ModelFile& model, const Port& port,
                                 const DeclaredInput& input) {
  if (!input.dimensions || input.dimensions->size() != 3) return std::nullopt;
  const auto takes_steps_first = [&](const Node& node) {
    const Attribute* layout = node.attribute("layout");
    return is_among(node.op, {"GRU", "LSTM", "RNN"}) && !node.inputs.empty() &&
           node.inputs[0].value == port.value &&
           (layout == nullptr || layout->integers != std::vector<int64_t>{1});
  };
  if (std::ranges::any_of(model.nodes, takes_steps_first)) return 1;
  constexpr int64_t kLeastSide = 16;
  const std::span sizes(*input.dimensions);
  const bool channels_last = input.dtype == DType::u8 && sizes[2].size == 3;
  const bool is_photo =
      model.inputs.size() == 1 && (channels_last || sizes[0].size == 3) &&
      (input.dtype == DType::f32 || input.dtype == DType::u8) &&
      std::ranges::all_of(sizes.subspan(channels_last ? 0 : 1, 2), [](const auto& side) {
        return side.size < 0 || side.size >= kLeastSide;
      });
  const auto is_convolution = [](const Node& node) {
    const Attribute* window = node.attribute("kernel_shape");
    return node.op == "Conv" && (window == nullptr || window->integers.size() == 2);
  };
  return is_photo && std::ranges::any_of(model.nodes, is_convolution) ? std::optional(-1)
                                                                      : std::nullopt;
}

bool casts_to_double(const Node& node) {
  const Attribute* type = node.attribute("to");
  return type != nullptr && type->integers == std::vector{kDouble};
}

}  // namespace

Network declarations_of(const ModelFile& model) {
  Network network{
      .parameters = count_parameters(model), .files = model.files, .may_end_in_softmax = true};
  const std::vector<int64_t> limits = index_limits(model);
  for (const Port& input : model.inputs) {
    if (input.dimensions && std::ssize(*input.dimensions) > Shape::kMaxRank) {
      refuse("the input {} has more than {} axes", in_quotes(input.name), Shape::kMaxRank);
    }
    const DType dtype = supported_type(input.element_type.value_or(0)).value_or(DType::f32);
    network.inputs.push_back(
        {input.name, dtype,
         input.dimensions ? std::optional(as_meant(*input.dimensions)) : std::nullopt,
         is_integer(dtype) ? limits[input.value] : 0});
    network.inputs.back().batch_axis = batch_axis_of(model, input, network.inputs.back());
  }
  for (const Port& output : model.outputs) network.outputs.push_back(output.name);
  for_each_body(model, [&](const Body& graph) {
    network.quantized |= std::ranges::any_of(graph.nodes, is_quantized_op, &Node::op);
    network.stored_in_fp16 |=
        std::ranges::count(graph.initializers, kFloat16, &StoredTensor::element_type) > 0;
    network.casts_to_double |= std::ranges::any_of(graph.nodes, casts_to_double);
  });
  return network;
}

}  // namespace tenscope::detail::onnx
