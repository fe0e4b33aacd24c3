// The rule that finds the stages of a `SeparableOp`. It joins the stage before at the depthwise
// convolution, and joins them all anew at the stage after.
#include "cpu/simd/separable.hpp"
#include "cpu/simd/stem.hpp"
#include "tenscope/detail/rewriter.hpp"

namespace tenscope::detail::cpu {
namespace {

// "features.2.conv" for "features.2.conv.0" and "features.2.conv.3".
std::string common_parent(std::string a, std::string b) {
  a += '.';
  b += '.';
  a.erase(std::ranges::mismatch(a, b).in1, a.end());
  const size_t dot = a.rfind('.');
  return a.substr(0, dot == std::string::npos ? 0 : dot);
}

// The convolution that feeds this one and nothing else, if it has no residual.
const GraphNode* stage_before(const Rewriter& graph, const GraphNode& convolution) {
  const Tensor& x = convolution.inputs[ProductOp::kX];
  const auto before = graph.producer<Conv2dOp>(x);
  const bool joins = before && graph.uses(x) == 1 && !before.inputs[ProductOp::kResidual].defined();
  return joins ? graph.node_of(x) : nullptr;
}

ConvShapes shapes_of(const GraphNode& convolution) {
  return {convolution.inputs[ProductOp::kX].shape(), convolution.inputs[ProductOp::kWeight].shape(),
          convolution.output().shape};
}

// Any stage but the middle one may be null.
Tensor join_stages(Rewriter& graph, const GraphNode* before, const GraphNode& middle,
                   const GraphNode* after) {
  const auto op = std::make_shared<SeparableOp>(*match<Conv2dOp>(middle).op, shapes_of(middle));
  op->results = (after != nullptr ? *after : middle).output();
  GraphNode fused{op, middle.inputs, op->results, middle.origin};
  fused.origin.kind = op->kind();
  fused.inputs.resize(SeparableOp::kInputs);
  if (before != nullptr) {
    const Conv2dOp& first = *match<Conv2dOp>(*before).op;
    if (!first.is_pointwise(before->inputs[ProductOp::kWeight].shape())) op->stem = first.options;
    op->after_expanding = first.activation;
    fused.inputs[ProductOp::kX] = before->inputs[ProductOp::kX];
    fused.inputs[SeparableOp::kExpandWeight] = before->inputs[ProductOp::kWeight];
    fused.inputs[SeparableOp::kExpandBias] = before->inputs[ProductOp::kBias];
  }
  if (after != nullptr) {
    op->after_projecting = match<Conv2dOp>(*after).op->activation;
    fused.inputs[ProductOp::kResidual] = after->inputs[ProductOp::kResidual];
    fused.inputs[SeparableOp::kProjectWeight] = after->inputs[ProductOp::kWeight];
    fused.inputs[SeparableOp::kProjectBias] = after->inputs[ProductOp::kBias];
  }
  for (const GraphNode* stage : {before, &middle, after}) {
    if (stage == nullptr) continue;
    op->add_cost(stage->cost());
    fused.origin.layer = common_parent(fused.origin.layer, stage->origin.layer);
    fused.absorbed.push_back(stage->origin);
    fused.absorbed.insert(fused.absorbed.end(), stage->absorbed.begin(), stage->absorbed.end());
  }
  if (fused.origin.layer.empty()) fused.origin.layer = fused.absorbed.front().layer;
  return graph.emit(graph.mapped(fused));
}

class SeparableRule {
 public:
  explicit SeparableRule(const Target& target) : target_(target) {}

  Tensor operator()(Rewriter& graph, const GraphNode& node) const {
    if (is_worth_fusing(node)) {
      const GraphNode* before = expansion_of(graph, node);
      return before != nullptr ? join_stages(graph, before, node, nullptr) : Tensor();
    }
    const GraphNode* middle = is_small_pointwise(node) ? stage_before(graph, node) : nullptr;
    if (middle == nullptr || !is_worth_fusing(*middle)) return {};
    const GraphNode* before = expansion_of(graph, *middle);
    return join_stages(graph, before != nullptr ? before : stem_before(graph, *middle), *middle,
                       &node);
  }

 private:
  // Its weights must stay in cache, since each line passes over all of them.
  bool is_small_pointwise(const GraphNode& node) const {
    const auto conv = match<Conv2dOp>(node);
    if (!conv) return false;
    const Shape& weight = conv.inputs[ProductOp::kWeight].shape();
    return conv.op->is_pointwise(weight) && conv.op->options.groups == 1 && weight[0] > 0 &&
           weight.elements() * int64_t{sizeof(float)} <= target_.simd.tuning.l2_bytes / 2;
  }

  bool is_worth_fusing(const GraphNode& node) const {
    const auto conv = match<Conv2dOp>(node);
    if (!conv) return false;
    const Tuning& tuning = target_.simd.tuning;
    const Shape& out = node.output().shape;
    // Fused, the terms are summed in another order.
    const int64_t thread_lines = target_.reproducible ? out[2] : out[0] * out[2] / target_.threads;
    return find_depthwise(target_.simd, *conv.op, conv.inputs[ProductOp::kWeight].shape()) !=
               nullptr &&
           conv.op->options.dilation.height == 1 &&
           conv.inputs[ProductOp::kX].size(3) >= tuning.least_fused_width &&
           thread_lines >= tuning.least_fused_lines;
  }

  // Not one that has already become the last stage of another.
  const GraphNode* expansion_of(const Rewriter& graph, const GraphNode& middle) const {
    const GraphNode* before = stage_before(graph, middle);
    const bool is_free = before != nullptr && is_small_pointwise(*before) &&
                         match<Conv2dOp>(graph.mapped_producer(middle.inputs[ProductOp::kX]));
    return is_free ? before : nullptr;
  }

  const GraphNode* stem_before(const Rewriter& graph, const GraphNode& middle) const {
    const GraphNode* before = stage_before(graph, middle);
    if (before == nullptr || target_.reproducible) return nullptr;
    const ConvShapes shapes = shapes_of(middle);
    const bool joins = is_stem(*match<Conv2dOp>(*before).op, before->inputs,
                               shapes.in[0] * shapes.in[2], target_) &&
                       suits_bands(*match<Conv2dOp>(middle).op, shapes, target_);
    return joins ? before : nullptr;
  }

  Target target_;
};

}  // namespace

RewriteRule make_separable_rule(const Target& target) { return SeparableRule(target); }

}  // namespace tenscope::detail::cpu
