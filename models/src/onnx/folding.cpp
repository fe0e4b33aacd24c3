// Exporters put reshapes and transposes between a product and its scale, bias or residual. A chain
// of such views is followed on a probe: a row-major tensor whose strides show where each element
// has gone.
#include <unordered_map>

#include "onnx/patterns.hpp"

namespace tenscope::detail::onnx {
namespace {

// A value that has the elements of `base`, arranged as in `probe`.
struct Form {
  explicit Form(Tensor value)
      : base(std::move(value)), probe(make_typed_constant(type_of(base), [](auto) {})) {}

  Tensor base;
  Tensor probe;
  /// What gives `base`, in new values, if that is a product with constant weights.
  std::optional<Call> product;
  int folds = 0;

  /// Takes in one more view, if that only rearranges the elements.
  bool follow(const ViewOp& view) {
    const Tensor next = view.replay(probe);
    const bool rearranges = next.shares_storage_with(probe) && next.elements() > 0 &&
                            next.elements() == probe.elements() && is_dense(next, order_of(next));
    if (rearranges) probe = next;
    return rearranges;
  }

  /// From the shape of `base` to that of the value: at most one reshape and one permutation.
  Tensor arranged(const Tensor& like_base) const {
    const Order order = order_of(probe);
    Order inverse = order;
    for (int i = 0; i < order.rank(); ++i) inverse[static_cast<int>(order[i])] = i;
    return permuted(reshaped(like_base, probe.permute(order).shape()), inverse);
  }

  /// The other way, for an operand that broadcasts to the value.
  Tensor restored(const Tensor& operand) const {
    return reshaped(permuted(expanded(operand, probe.shape()), order_of(probe)), base.shape());
  }
};

// The constant as one value for each channel of the product, or nothing if it varies otherwise.
Tensor per_channel(Tensor constant, const Call& product) {
  const int rank = constant.rank();
  const int channel = (static_cast<const ProductOp&>(*product.op).channel_axis() + rank) % rank;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis == channel) continue;
    if (constant.size(axis) > 1 && constant.strides()[axis] != 0) return {};
    constant = constant.slice(axis, 0, 1);
  }
  return constant.flatten(0, {});
}

bool fold_constant(Form& form, Call& product, Arithmetic arithmetic, const Tensor& constant) {
  // Each makes the recipe of the weight longer.
  constexpr int kMostFolds = 4;
  const Tensor values = per_channel(form.restored(constant), product);
  if (!values.defined() || form.folds == kMostFolds) return false;
  ++form.folds;
  Tensor& weight = product.inputs[ProductOp::kWeight];
  Tensor& bias = product.inputs[ProductOp::kBias];
  const LayerScope layer(product.origin.layer);
  if (arithmetic == Arithmetic::add) {
    bias = bias.defined() ? bias + values : values;
  } else {
    weight = weight * along_axis(values, 0, weight.rank());
    if (bias.defined()) bias = bias * values;
  }
  form.base = apply(product.op, product.inputs, {});
  return true;
}

class Folder {
 public:
  Tensor rewrite(const Rewriting& graph, const Call& node, int id) {
    if (node.output.shape.elements() == 0) return {};
    if (const auto view = Rewriting::as<ViewOp>(node)) return merge_view(graph, view, id);
    if (Rewriting::as<ProductOp>(node)) return start_product(graph, node, id);
    if (const auto activation = Rewriting::as<ActivationOp>(node)) {
      const std::optional<Form> form = take(graph, node.inputs[0]);
      if (!form || !form->product) return {};
      return form->arranged(activated(activation.op->activation, form->base));
    }
    const Arithmetical made = Rewriting::as<ArithmeticOp>(node);
    if (!is(made, Arithmetic::add) && !is(made, Arithmetic::multiply)) return {};
    // Of two products, a plan fuses the sum into the later one.
    const size_t later = symbol_id(node.inputs[1]) > symbol_id(node.inputs[0]) ? 1 : 0;
    for (const size_t i : {later, 1 - later}) {
      if (node.inputs[i].shape() != node.output.shape) continue;
      if (Tensor result = absorb(graph, made, i, id); result.defined()) return result;
    }
    return {};
  }

 private:
  // The form of a value that has no other use.
  std::optional<Form> take(const Rewriting& graph, const Tensor& old) {
    if (graph.uses(old) != 1) return std::nullopt;
    auto entry = forms_.extract(symbol_id(old));
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

  Tensor keep(int id, Form form) {
    const Form& kept = forms_.emplace(id, std::move(form)).first->second;
    return kept.arranged(kept.base);
  }

  Tensor merge_view(const Rewriting& graph, const Rewriting::Made<ViewOp>& view, int id) {
    std::optional<Form> form = take(graph, view.inputs[0]);
    if (form && form->follow(*view.op)) return keep(id, std::move(*form));
    Form fresh(graph.now(view.inputs[0]));
    return fresh.follow(*view.op) ? keep(id, std::move(fresh)) : Tensor();
  }

  Tensor start_product(const Rewriting& graph, Call product, int id) {
    const auto varies = [](const Tensor& input) { return symbol_id(input) >= 0; };
    if (std::any_of(product.inputs.begin() + 1, product.inputs.end(), varies)) return {};
    product.inputs[ProductOp::kX] = graph.now(product.inputs[ProductOp::kX]);
    Form form(apply(product.op, product.inputs, {}));
    form.product = std::move(product);
    return keep(id, std::move(form));
  }

  Tensor absorb(const Rewriting& graph, const Arithmetical& made, size_t index, int id) {
    std::optional<Form> form = take(graph, made.inputs[index]);
    if (!form || !form->product) return {};
    const Tensor& other = graph.now(made.inputs[1 - index]);
    if (is_constant(other)) {
      const bool folded = fold_constant(*form, *form->product, made.op->arithmetic, other);
      return folded ? keep(id, std::move(*form)) : Tensor();
    }
    if (!is(made, Arithmetic::add) || other.shape() != form->probe.shape()) return {};
    return form->arranged(form->base + form->restored(other));
  }

  std::unordered_map<int, Form> forms_;
};

}  // namespace

Graph fold_into_products(const Graph& graph) {
  Folder folder;
  return rewritten(graph, [&](const Rewriting& rewriting, const Call& node, int id) {
    return folder.rewrite(rewriting, node, id);
  });
}

}  // namespace tenscope::detail::onnx
