// Models put reshapes and transposes between a product and its scale, bias or residual. Moving them
// out of the way lets those fuse, and saves the copies.
#include <cmath>
#include <unordered_map>

#include "optimize/arrangement.hpp"
#include "optimize/dequantized.hpp"
#include "optimize/patterns.hpp"
#include "tenscope/detail/ops/matrix.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

// A value of the new graph that has the elements of `base`.
struct Form {
  explicit Form(Tensor value) : base(std::move(value)), arrangement(base.shape()) {}

  Tensor base;
  Arrangement arrangement;
  /// Of the last reshape, which is charged with any copy that the arrangement needs.
  std::optional<Origin> reshape;
  /// What gives `base`, if that is a product with constant weights.
  std::optional<GraphNode> product;
  int folds = 0;

  Tensor arranged(const Tensor& like_base) const {
    std::optional<OriginScope> origin;
    if (reshape) origin.emplace(*reshape);
    return arrangement.apply(like_base);
  }
};

// The constant as one value for each channel of the product, or nothing if it varies otherwise.
Tensor per_channel(Tensor constant, const GraphNode& product) {
  const int rank = constant.rank();
  const int channel = (static_cast<const ProductOp&>(*product.op).channel_axis() + rank) % rank;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis == channel) continue;
    if (constant.size(axis) > 1 && constant.strides()[axis] != 0) return {};
    constant = constant.slice(axis, 0, 1);
  }
  return constant.flatten();
}

// Weights that overflowed would sum to NaN.
bool is_safe_factor(const Tensor& constant) {
  const auto is_safe = [](float value) { return std::abs(value) <= 0x1p64F; };
  if (const std::optional<float> number = scalar_of(constant)) return is_safe(*number);
  return is_known(constant) && std::ranges::all_of(constant.to_vector(), is_safe);
}

// A caller's tensor that the product reads in place would stop following its changes.
bool can_fold(const GraphNode& product, Arithmetic arithmetic, const Tensor& constant) {
  const Tensor& bias = product.inputs[ProductOp::kBias];
  if (bias.defined() && !is_immutable(bias)) return false;
  const Tensor& weight = product.inputs[ProductOp::kWeight];
  return arithmetic == Arithmetic::add ||
         (is_immutable(weight) && !is_dequantized_weight(weight) && is_safe_factor(constant));
}

// Changes the product's weight and bias so that it gives `arithmetic` of its result and `values`.
void fold_into_weights(GraphNode& product, Arithmetic arithmetic, const Tensor& values) {
  Tensor& weight = product.inputs[ProductOp::kWeight];
  Tensor& bias = product.inputs[ProductOp::kBias];
  const OriginScope origin(product.origin);
  if (arithmetic == Arithmetic::add) {
    bias = bias.defined() ? bias + values : values;
    return;
  }
  Shape column{values.elements()};
  while (column.rank() < weight.rank()) column.push_back(1);
  weight = weight * values.reshape(column);
  if (bias.defined()) bias = bias * values;
}

// A product with a constant matrix is a linear layer, which can take an epilogue.
std::optional<GraphNode> as_linear_layer(GraphNode node) {
  if (!is_constant(node.inputs[1]) || node.inputs[1].rank() != 2 ||
      node.inputs[1].dtype() != node.inputs[0].dtype())
    return std::nullopt;
  node.op = std::make_shared<LinearOp>();
  node.inputs = {node.inputs[0], node.inputs[1].transpose(0, 1), {}, {}};
  return node;
}

class Folder {
 public:
  Tensor operator()(Rewriter& graph, const GraphNode& node) {
    if (node.output().shape.elements() == 0) return {};
    const int id = graph.id_of(node);
    if (const auto view = match<ViewOp>(node)) return merge_view(graph, node, *view.op);
    if (match<Conv2dOp>(node) || match<LinearOp>(node)) return start_product(graph, node, id);
    if (match<MatmulOp>(node)) {
      const std::optional<GraphNode> layer = as_linear_layer(node);
      return layer ? start_product(graph, *layer, id) : Tensor();
    }
    if (const auto activation = match<ActivationOp>(node)) {
      const std::optional<Form> form = take(graph, node.inputs[0]);
      if (!form || !form->product) return {};
      return form->arranged(activate(activation.op->activation, form->base));
    }
    const ArithmeticMatch found = match<ArithmeticOp>(node);
    if (!is(found, Arithmetic::add) && !is(found, Arithmetic::multiply)) return {};
    // Of two products, the later one takes the sum, as it does in `fuse_epilogue`.
    const size_t later = symbol_id(node.inputs[1]) > symbol_id(node.inputs[0]) ? 1 : 0;
    for (const size_t i : {later, 1 - later}) {
      if (type_of(node.inputs[i]) != node.output()) continue;
      if (Tensor result = absorb(graph, node, i); result.defined()) return result;
    }
    return {};
  }

 private:
  // The form of a value that has no other use.
  std::optional<Form> take(const Rewriter& graph, const Tensor& old) {
    if (graph.uses(old) != 1) return std::nullopt;
    auto entry = forms_.extract(symbol_id(old));
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

  Tensor keep(int id, Form form) {
    const Form& kept = forms_.emplace(id, std::move(form)).first->second;
    return kept.arranged(kept.base);
  }

  Tensor merge_view(const Rewriter& graph, const GraphNode& node, const ViewOp& view) {
    Form form = take(graph, node.inputs[0]).value_or(Form(graph.mapped(node.inputs[0])));
    if (!form.arrangement.follow(view)) {
      // A later view may undo the last reshape, so the next chain starts before it.
      const Arrangement rest = form.arrangement.split_last_reshape();
      Form next(form.arranged(form.base));
      next.arrangement = rest;
      next.reshape = form.reshape;
      if (!next.arrangement.follow(view)) return {};
      form = std::move(next);
    }
    if (std::holds_alternative<ViewOp::Reshape>(view.how)) form.reshape = node.origin;
    return keep(graph.id_of(node), std::move(form));
  }

  Tensor start_product(Rewriter& graph, const GraphNode& old, int id) {
    const auto varies = [](const Tensor& input) { return symbol_id(input) >= 0; };
    if (std::any_of(old.inputs.begin() + 1, old.inputs.end(), varies)) return {};
    // A linear layer takes its rows in any order. PyTorch's attention module puts the tokens before
    // the batch on the way in, and back on the way out.
    std::optional<Arrangement::Rows> sorted;
    if (const std::optional<Form> source = take(graph, old.inputs[ProductOp::kX]);
        source && match<LinearOp>(old)) {
      sorted = source->arrangement.rows_in_source_order(source->base, old.output().shape[-1]);
    }
    GraphNode product = graph.mapped(old);
    if (sorted) {
      product.inputs[ProductOp::kX] = sorted->rows;
      product.results = product.op->infer(product.inputs);
    }
    Form form(graph.emit(product));
    if (sorted) form.arrangement = sorted->back;
    form.product = std::move(product);
    return keep(id, std::move(form));
  }

  // `node` adds or multiplies, and its input `index` may come from a product.
  Tensor absorb(Rewriter& graph, const GraphNode& node, size_t index) {
    // Each makes the weight's expression longer.
    constexpr int kMostFolds = 4;
    std::optional<Form> form = take(graph, node.inputs[index]);
    const Tensor other = graph.mapped(node.inputs[1 - index]);
    if (!form || !form->product || other.dtype() != node.output().dtype) return {};
    const Arithmetic arithmetic = match<ArithmeticOp>(node).op->arithmetic;
    if (!is_constant(other)) {
      if (arithmetic != Arithmetic::add || other.shape() != form->arrangement.shape()) return {};
      return form->arranged(form->base + form->arrangement.undo(other));
    }
    if (!is_immutable(other) || form->folds == kMostFolds) return {};
    GraphNode& product = *form->product;
    const Tensor values = per_channel(form->arrangement.undo(other), product);
    if (!values.defined() || !can_fold(product, arithmetic, other)) return {};
    fold_into_weights(product, arithmetic, values);
    product.absorbed.push_back(node.origin);
    ++form->folds;
    form->base = graph.emit(product);
    return keep(graph.id_of(node), std::move(*form));
  }

  std::unordered_map<int, Form> forms_;
};

}  // namespace

RewriteRule make_folding_rule() { return Folder(); }

}  // namespace tenscope::detail
