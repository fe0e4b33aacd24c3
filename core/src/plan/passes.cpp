#include <algorithm>
#include <utility>

#include "tenscope/detail/builtin_ops.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/graph.hpp"

namespace tenscope::detail {
namespace {

// Merges ops into the product that feeds them. The merged op takes the consumer's place in the
// graph, where all that either of them needs has been computed.
class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph), uses_(count_uses(graph)) {}

  /// The product that gives `value`, if nothing else uses it and it has no activation yet.
  Call* open_product(const Tensor& value) const {
    const int id = symbol_id(value);
    if (id < 0 || uses_[id] != 1) return nullptr;
    Call& node = graph_.nodes[id];
    const auto* op = dynamic_cast<const ProductOp*>(node.op.get());
    return op != nullptr && op->activation == Activation::none ? &node : nullptr;
  }

  static void merge(Call& product, Call& consumer) {
    product.absorbed.push_back(std::move(consumer.origin));
    consumer = std::exchange(product, {});
  }

 private:
  Graph& graph_;
  std::vector<int> uses_;
};

int channel_axis(const Call& product) {
  const int axis = static_cast<const ProductOp&>(*product.op).channel_axis();
  return axis < 0 ? axis + product.output.shape.rank() : axis;
}

// Whether `addend` broadcasts to the product's result as one value per channel.
bool is_bias(const Tensor& addend, const Call& product) {
  const Shape& shape = product.output.shape;
  const int from_end = channel_axis(product) - shape.rank();
  return addend.rank() >= -from_end && addend.shape()[from_end] == shape[from_end] &&
         addend.elements() == shape[from_end];
}

bool fuse_addend(Call* product, const Tensor& addend, Call& sum) {
  if (product == nullptr || product->output.shape != sum.output.shape) return false;
  Tensor& bias = product->inputs[ProductOp::kBias];
  Tensor& residual = product->inputs[ProductOp::kResidual];
  if (!bias.defined() && is_constant(addend) && is_bias(addend, *product)) {
    bias = addend.flatten();
  } else if (!residual.defined() && addend.shape() == sum.output.shape) {
    residual = addend;
  } else {
    return false;
  }
  Fuser::merge(*product, sum);
  return true;
}

void fuse_addition(const Fuser& fuser, Call& sum) {
  Tensor later = sum.inputs[0];
  Tensor earlier = sum.inputs[1];
  // Given two products, the later one takes the sum, so that neither moves past the other.
  if (symbol_id(earlier) > symbol_id(later)) std::swap(earlier, later);
  if (!fuse_addend(fuser.open_product(later), earlier, sum)) {
    fuse_addend(fuser.open_product(earlier), later, sum);
  }
}

void fuse_activation(const Fuser& fuser, Call& node, Activation activation) {
  Call* product = fuser.open_product(node.inputs[0]);
  if (product == nullptr) return;
  auto fused = static_cast<const ProductOp&>(*product->op).clone();
  fused->activation = activation;
  product->op = std::move(fused);
  Fuser::merge(*product, node);
}

// Batch norm is linear per channel, so normalising the weight without the shift, and the bias with
// it, gives the same function. Both are ops on constants, and run once at load.
void fold_batch_norm(Call& product, Call& norm) {
  Tensor& weight = product.inputs[ProductOp::kWeight];
  Tensor& bias = product.inputs[ProductOp::kBias];
  const int64_t channels = weight.shape()[0];
  const Tensor zeros = filled_constant({channels}, 0.0F);

  std::vector<Tensor> operands = norm.inputs;
  operands[BatchNormOp::kX] = (bias.defined() ? bias : zeros).reshape({1, channels});
  bias = apply(norm.op, operands, norm.origin.where).flatten();

  operands[BatchNormOp::kX] = weight.reshape({1, channels, -1});
  operands[BatchNormOp::kBias] = operands[BatchNormOp::kMean] = zeros;
  weight = apply(norm.op, operands, norm.origin.where).reshape(weight.shape());
  Fuser::merge(product, norm);
}

bool parameters_are_constant(const Call& node) {
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                     [](const Tensor& input) { return !input.defined() || is_constant(input); });
}

}  // namespace

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.nodes.size());
  const auto count = [&](const Tensor& value) {
    if (const int id = symbol_id(value); id >= 0) ++uses[id];
  };
  for (const Call& node : graph.nodes) std::ranges::for_each(node.inputs, count);
  for (const Graph::Output& output : graph.outputs) count(output.value);
  return uses;
}

void drop_dead_ops(Graph& graph) {
  std::vector<int> uses = count_uses(graph);
  for (size_t id = graph.nodes.size(); id-- > graph.inputs.size();) {
    if (uses[id] > 0) continue;
    for (const Tensor& input : graph.nodes[id].inputs) {
      if (symbol_id(input) >= 0) --uses[symbol_id(input)];
    }
    graph.nodes[id] = {};
  }
}

void fold_batch_norms(Graph& graph) {
  const Fuser fuser(graph);
  for (Call& node : graph.nodes) {
    if (dynamic_cast<const BatchNormOp*>(node.op.get()) == nullptr) continue;
    Call* product = fuser.open_product(node.inputs[BatchNormOp::kX]);
    if (product != nullptr && channel_axis(*product) == 1 && node.output.shape[1] > 0 &&
        !product->inputs[ProductOp::kResidual].defined() && parameters_are_constant(*product) &&
        parameters_are_constant(node)) {
      fold_batch_norm(*product, node);
    }
  }
}

void fuse_epilogues(Graph& graph) {
  const Fuser fuser(graph);
  for (Call& node : graph.nodes) {
    const auto* arithmetic = dynamic_cast<const ArithmeticOp*>(node.op.get());
    if (arithmetic != nullptr && arithmetic->arithmetic == Arithmetic::add) {
      fuse_addition(fuser, node);
    } else if (const auto* op = dynamic_cast<const ActivationOp*>(node.op.get())) {
      fuse_activation(fuser, node, op->activation);
    }
  }
}

void optimize(Graph& graph) {
  drop_dead_ops(graph);
  fold_batch_norms(graph);
  fuse_epilogues(graph);
}

}  // namespace tenscope::detail
