#include "onnx/operators.hpp"

namespace tenscope::detail::onnx {

SpelledOut::SpelledOut(const NodeCall& call)
    : scope_([op = std::string_view(call.node().op)] {
        OriginState state = open_origin();
        state.kind = op.substr(op.rfind('.') + 1);
        return state;
      }()) {}

bool Operator::understands(std::string_view attribute) const {
  for (size_t begin = 0; begin < attributes.size();) {
    const size_t end = std::min(attributes.find(' ', begin), attributes.size());
    if (attributes.substr(begin, end - begin) == attribute) return true;
    begin = end + 1;
  }
  return false;
}

bool Operator::accepts(DType dtype) const {
  switch (takes) {
    case Takes::floats:
      return dtype == DType::f32;
    case Takes::numbers:
      return dtype != DType::boolean;
    case Takes::integers:
      return is_integer(dtype);
    case Takes::booleans:
      return dtype == DType::boolean;
    case Takes::anything:
      break;
  }
  return true;
}

const std::vector<Operator>& all_operators() {
  // Never destroyed, so that a model may run while the process exits.
  static const auto* const operators = [] {
    auto* all = new std::vector<Operator>;
    for (const auto group :
         {elementwise_operators, source_operators,      shape_operators,       indexing_operators,
          padding_operators,     einsum_operators,      resize_operators,      selecting_operators,
          reducing_operators,    normalizing_operators, convolution_operators, pooling_operators,
          matrix_operators,      attention_operators,   recurrent_operators,   sampling_operators,
          signal_operators,      control_operators,     quantized_operators,   fused_operators}) {
      std::ranges::copy(group(), std::back_inserter(*all));
    }
    std::ranges::sort(*all, {}, &Operator::name);
    return all;
  }();
  return *operators;
}

const Operator* find_operator(std::string_view name) {
  const std::vector<Operator>& all = all_operators();
  const auto found = std::ranges::lower_bound(all, name, {}, &Operator::name);
  return found != all.end() && found->name == name ? &*found : nullptr;
}

Tensor lower_as(std::string_view op, const NodeCall& call, const std::vector<Tensor>& inputs,
                int64_t opset) {
  return find_operator(op)->lower({call.node(), opset, inputs}).values.front().tensor;
}

}  // namespace tenscope::detail::onnx
