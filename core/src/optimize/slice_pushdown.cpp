// Moves slices back through the ops that work row by row, so that they compute only the rows that
// are kept. A backward walk finds the part of each value that its users need, and a rule then
// computes those parts.
#include "optimize/rules.hpp"
#include "tenscope/detail/ops/matrix.hpp"
#include "tenscope/detail/ops/normalization.hpp"
#include "tenscope/detail/ops/view.hpp"

namespace tenscope::detail {
namespace {

// A reshape may merge the sliced axis with others. So `axis` is taken as [before, length, after],
// and the part is [begin, begin + size) of the middle.
struct Part {
  int axis;
  int64_t before;
  int64_t length;
  int64_t begin;
  int64_t size;
  friend bool operator==(const Part&, const Part&) = default;

  Part along(int64_t other) const { return {static_cast<int>(other), before, length, begin, size}; }
  int64_t outer(const Shape& shape) const { return sub_shape(shape, 0, axis).elements() * before; }

  Shape shape_in(Shape whole) const {
    whole[axis] = whole[axis] / length * size;
    return whole;
  }

  Tensor of(const Tensor& whole) const {
    const Shape& shape = whole.shape();
    if (before == 1) {
      const int64_t after = shape[axis] / length;
      return whole.slice(axis, begin * after, (begin + size) * after);
    }
    return whole.reshape({outer(shape), length, -1})
        .slice(1, begin, begin + size)
        .reshape(shape_in(shape));
  }
};

/// Unset for the whole value.
using Need = std::optional<Part>;

Need before_reshape(const Part& part, const Shape& result, const Shape& source) {
  const int64_t outer = part.outer(result);
  int64_t leading = 1;
  for (int axis = 0; axis < source.rank() && outer % leading == 0; leading *= source[axis++]) {
    if (source[axis] % (outer / leading * part.length) != 0) continue;
    return Part{axis, outer / leading, part.length, part.begin, part.size};
  }
  return std::nullopt;
}

Need before_broadcast(const Part& part, const Shape& result, const Tensor& operand) {
  const int axis = part.axis - (result.rank() - operand.rank());
  return axis >= 0 && operand.size(axis) > 1 ? Need(part.along(axis)) : std::nullopt;
}

// What each operand must supply for a part of the result. Empty if the op cannot compute a part.
std::vector<Need> operand_needs(const GraphNode& node, const Part& part) {
  const Shape& shape = node.output().shape;
  if (const auto view = match<ViewOp>(node)) {
    if (const auto* permute = std::get_if<ViewOp::Permute>(&view.op->how)) {
      return {part.along(permute->axes[part.axis])};
    }
    if (!std::holds_alternative<ViewOp::Reshape>(view.op->how)) return {};
    const Need need = before_reshape(part, shape, node.inputs[0].shape());
    return need ? std::vector{need} : std::vector<Need>{};
  }
  std::vector<Need> needs(node.inputs.size());
  const auto broadcasts = [&](size_t i) {
    if (i < needs.size() && node.inputs[i].defined())
      needs[i] = before_broadcast(part, shape, node.inputs[i]);
  };
  const bool keeps_rows = part.axis < shape.rank() - 1;
  if (match<ActivationOp>(node) || match<FunctionOp>(node) || match<ArithmeticOp>(node)) {
    broadcasts(0);
    broadcasts(1);
  } else if (keeps_rows &&
             (match<LinearOp>(node) || match<LayerNormOp>(node) || match<RmsNormOp>(node))) {
    needs[ProductOp::kX] = part;
    broadcasts(ProductOp::kResidual);
  } else if (part.axis == 2 && match<AttentionOp>(node)) {
    needs[AttentionOp::kQ] = part;
    broadcasts(AttentionOp::kMask);
  } else {
    return {};
  }
  return needs;
}

Need need_of_slice(const GraphNode& node) {
  const auto view = match<ViewOp>(node);
  const auto* slice = view ? std::get_if<ViewOp::Slice>(&view.op->how) : nullptr;
  if (slice == nullptr || view.op->shape.elements() == 0) return std::nullopt;
  return Part{slice->axis, 1, node.inputs[0].size(slice->axis), slice->begin,
              view.op->shape[slice->axis]};
}

class SlicePushdown {
 public:
  explicit SlicePushdown(const Graph& graph) : values_(graph.nodes.size()) {
    for (const Tensor& output : graph.outputs) add_need(output, std::nullopt);
    for (size_t id = graph.nodes.size(); id-- > graph.inputs.size();) {
      const GraphNode& node = graph.nodes[id];
      Value& value = values_[id];
      if (value.need) value.operands = operand_needs(node, *value.need);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        add_need(node.inputs[i], value.operands.empty() ? need_of_slice(node) : value.operands[i]);
      }
      is_useful_ |= !value.operands.empty() && !match<ViewOp>(node);
    }
  }

  bool is_useful() const { return is_useful_; }

  // A node whose part is computed stays whole as well, until it is found to have no use.
  Tensor operator()(Rewriter& graph, const GraphNode& node) {
    if (need_of_slice(node)) return computed_part(node.inputs[0]);
    Value& value = values_[graph.id_of(node)];
    if (value.operands.empty()) return {};
    const Shape shape = value.need->shape_in(node.output().shape);
    if (const auto view = match<ViewOp>(node)) {
      if (const Tensor source = computed_part(node.inputs[0]); source.defined()) {
        value.part = ViewOp(view.op->how, shape).of(source);
      }
      return {};
    }
    GraphNode narrow = graph.mapped(node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!value.operands[i]) continue;
      const Tensor known = computed_part(node.inputs[i]);
      narrow.inputs[i] = known.defined() ? known : value.operands[i]->of(narrow.inputs[i]);
    }
    narrow.results = {node.output().dtype, shape};
    narrow.skipped_macs += node.cost().macs - narrow.cost().macs;
    value.part = graph.emit(std::move(narrow));
    return {};
  }

 private:
  struct Value {
    bool is_used = false;
    /// What all its users need.
    Need need;
    std::vector<Need> operands;
    Tensor part;
  };

  void add_need(const Tensor& operand, const Need& need) {
    if (symbol_id(operand) < 0) return;
    Value& value = values_[symbol_id(operand)];
    value.need = !value.is_used || value.need == need ? need : std::nullopt;
    value.is_used = true;
  }

  Tensor computed_part(const Tensor& old) const {
    return symbol_id(old) >= 0 ? values_[symbol_id(old)].part : Tensor();
  }

  std::vector<Value> values_;
  bool is_useful_ = false;
};

}  // namespace

Graph push_slices_down(Graph graph) {
  SlicePushdown rule(graph);
  return rule.is_useful() ? rewrite(graph, std::ref(rule)) : std::move(graph);
}

}  // namespace tenscope::detail
