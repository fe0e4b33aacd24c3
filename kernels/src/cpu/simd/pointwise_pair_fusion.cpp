// The rule that makes a `PointwisePairOp`. It looks ahead from the first convolution, so that the
// other users of that one's result get the fused op's.
#include <unordered_map>

#include "cpu/simd/pointwise_pair.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/rewriter.hpp"

namespace tenscope::detail::cpu {
namespace {

class PointwisePairRule {
 public:
  explicit PointwisePairRule(const Target& target) : target_(target) {}

  Tensor operator()(Rewriter& graph, const GraphNode& node) {
    if (auto entry = second_results_.extract(graph.id_of(node))) return entry.mapped();
    if (target_.reproducible || !is_pointwise(node) ||
        node.output().bytes() < target_.simd.tuning.least_paired_bytes) {
      return {};
    }
    const GraphNode* second = partner_of(graph, node);
    if (second == nullptr) return {};
    const auto op = std::make_shared<PointwisePairOp>();
    op->activations = {match<Conv2dOp>(node).op->activation,
                       match<Conv2dOp>(*second).op->activation};
    op->results = {node.output(), second->output()};
    op->add_cost(node.cost());
    op->add_cost(second->cost());
    GraphNode fused = graph.mapped(node);
    fused.op = op;
    fused.results = op->results;
    fused.inputs.push_back(second->inputs[ProductOp::kWeight]);
    fused.inputs.push_back(second->inputs[ProductOp::kBias]);
    fused.absorbed.push_back(second->origin);
    fused.absorbed.insert(fused.absorbed.end(), second->absorbed.begin(), second->absorbed.end());
    const std::vector<Tensor> results = graph.emit_all(std::move(fused));
    second_results_[graph.id_of(*second)] = results[1];
    return results[0];
  }

 private:
  static bool is_pointwise(const GraphNode& node) {
    const auto conv = match<Conv2dOp>(node);
    if (!conv) return false;
    const Tensor& weight = conv.inputs[ProductOp::kWeight];
    return conv.op->is_pointwise(weight.shape()) && conv.op->options.groups == 1 &&
           weight.elements() > 0;
  }

  // The weights of both must stay in cache.
  const GraphNode* partner_of(const Rewriter& graph, const GraphNode& first) const {
    constexpr size_t kReach = 32;
    const auto weights = [](const GraphNode& node) {
      return node.inputs[ProductOp::kWeight].elements();
    };
    const auto is_fixed = [](const Tensor& input) {
      return !input.defined() || is_constant(input);
    };
    const std::span<const GraphNode> later = graph.nodes_after(first);
    for (const GraphNode& node : later.first(std::min(kReach, later.size()))) {
      if (is_pointwise(node) && symbol_id(node.inputs[ProductOp::kX]) == graph.id_of(first) &&
          !node.inputs[ProductOp::kResidual].defined() &&
          std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_fixed) &&
          weights(first) + weights(node) <= target_.simd.tuning.small_weight_elements) {
        return &node;
      }
    }
    return nullptr;
  }

  Target target_;
  /// By the id of the second convolution.
  std::unordered_map<int, Tensor> second_results_;
};

}  // namespace

RewriteRule make_pointwise_pair_rule(const Target& target) { return PointwisePairRule(target); }

}  // namespace tenscope::detail::cpu
