// Exporters put reshapes and transposes around a product, between it and its scale, bias or
// residual. Moving them out of the way lets those fuse, and saves the copies.
#include <cmath>
#include <unordered_map>

#include "onnx/arrangement.hpp"
#include "onnx/patterns.hpp"

namespace tenscope::detail::onnx {
namespace {

// A value that has the elements of `base`.
struct Form {
  explicit Form(Tensor value) : base(std::move(value)), arrangement(base.shape()) {}

  Tensor base;
  Arrangement arrangement;
  /// What gives `base`, in new values, if that is a product with constant weights.
  std::optional<Call> product;
  int folds = 0;

  Tensor value() const { return arrangement.apply(base); }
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

// Weights times infinity would sum to NaN.
bool is_finite(const Tensor& constant) {
  return is_known(constant) && std::ranges::all_of(constant.to_vector(), [](float value) {
           return std::isfinite(value);
         });
}

bool fold_constant(Form& form, Call& product, Arithmetic arithmetic, const Tensor& constant) {
  // Each makes the recipe of the weight longer.
  constexpr int kMostFolds = 4;
  const Tensor values = per_channel(form.arrangement.undo(constant), product);
  if (!values.defined() || form.folds == kMostFolds) return false;
  if (arithmetic == Arithmetic::multiply && !is_finite(values)) return false;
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
      return form->arrangement.apply(activated(activation.op->activation, form->base));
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
    return forms_.emplace(id, std::move(form)).first->second.value();
  }

  Tensor merge_view(const Rewriting& graph, const Rewriting::Made<ViewOp>& view, int id) {
    Form form = take(graph, view.inputs[0]).value_or(Form(graph.now(view.inputs[0])));
    if (form.arrangement.follow(view.op->replay)) return keep(id, std::move(form));
    // A later view may undo the last reshape, so the next chain starts before it.
    const Arrangement rest = form.arrangement.split_last_reshape();
    Form next(form.value());
    next.arrangement = rest;
    return next.arrangement.follow(view.op->replay) ? keep(id, std::move(next)) : Tensor();
  }

  Tensor start_product(const Rewriting& graph, Call product, int id) {
    const auto varies = [](const Tensor& input) { return symbol_id(input) >= 0; };
    if (std::any_of(product.inputs.begin() + 1, product.inputs.end(), varies)) return {};
    Tensor& x = product.inputs[ProductOp::kX];
    // A linear layer takes its rows in any order. PyTorch's attention module puts the tokens before
    // the batch on the way in, and back on the way out.
    std::optional<Arrangement::Rows> sorted;
    if (const std::optional<Form> source = take(graph, x);
        source && Rewriting::as<LinearOp>(product)) {
      sorted = source->arrangement.rows_in_source_order(source->base, product.output.shape[-1]);
    }
    x = sorted ? sorted->rows : graph.now(x);
    Form form(apply(product.op, product.inputs, {}));
    if (sorted) form.arrangement = sorted->back;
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
    if (!is(made, Arithmetic::add) || other.shape() != form->arrangement.shape()) return {};
    return form->arrangement.apply(form->base + form->arrangement.undo(other));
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
