// The pass that finds the ops of a `SeparableOp` in a graph.
#include <utility>

#include "cpu/simd/separable.hpp"
#include "cpu/simd/tuning.hpp"
#include "tenscope/detail/graph.hpp"

namespace tenscope::detail::cpu {
namespace {

const Conv2dOp* conv_of(const Call& call) { return dynamic_cast<const Conv2dOp*>(call.op.get()); }

// Its weights must stay in cache, since each line passes over all of them.
bool is_small_pointwise(const Call& call) {
  const Conv2dOp* op = conv_of(call);
  if (op == nullptr) return false;
  const Shape& weight = call.inputs[ProductOp::kWeight].shape();
  return weight[2] * weight[3] == 1 && op->options.groups == 1 && op->options.stride == 1 &&
         op->options.padding == 0 && weight[0] > 0 &&
         weight.elements() <= tuning::kSmallWeightElements;
}

bool has_residual(const Call& call) { return call.inputs[ProductOp::kResidual].defined(); }

// "features.2.conv" for "features.2.conv.0" and "features.2.conv.3".
std::string common_parent(std::string a, std::string b) {
  a += '.';
  b += '.';
  a.erase(std::ranges::mismatch(a, b).in1, a.end());
  const size_t dot = a.rfind('.');
  return a.substr(0, dot == std::string::npos ? 0 : dot);
}

class Fusion {
 public:
  Fusion(const Tuned& tuned, Graph& graph)
      : tuned_(tuned), nodes_(graph.nodes), uses_(count_uses(graph)), readers_(nodes_.size()) {
    for (Call& node : nodes_) {
      const int x = conv_of(node) != nullptr ? symbol_id(node.inputs[ProductOp::kX]) : -1;
      if (x >= 0 && uses_[x] == 1 && !has_residual_at(x)) readers_[x] = &node;
    }
  }

  void try_at(int id) {
    Call& middle = nodes_[id];
    if (!is_worth_fusing(middle)) return;
    const int x = symbol_id(middle.inputs[ProductOp::kX]);
    Call* before =
        x >= 0 && readers_[x] != nullptr && is_small_pointwise(nodes_[x]) ? &nodes_[x] : nullptr;
    Call* after =
        readers_[id] != nullptr && is_small_pointwise(*readers_[id]) ? readers_[id] : nullptr;
    if (before != nullptr || after != nullptr) merge(before, middle, after);
  }

 private:
  bool has_residual_at(int id) const {
    return conv_of(nodes_[id]) != nullptr && has_residual(nodes_[id]);
  }

  bool is_worth_fusing(const Call& call) const {
    const Conv2dOp* op = conv_of(call);
    if (op == nullptr) return false;
    const Shape& out = call.output.shape;
    return find_depthwise(tuned_.simd, *op, call.inputs[ProductOp::kWeight].shape()) != nullptr &&
           op->options.dilation.height == 1 &&
           call.inputs[ProductOp::kX].size(3) >= tuning::kLeastFusedWidth &&
           out[0] * out[2] >= tuning::kLeastFusedLines * tuned_.threads;
  }

  // The fused op takes the last one's place, where all that any of them needs has been computed.
  void merge(Call* before, Call& middle, Call* after) const {
    Call& last = after != nullptr ? *after : middle;
    const auto op = std::make_shared<SeparableOp>(
        tuned_, *conv_of(middle),
        ConvShapes{middle.inputs[ProductOp::kX].shape(), middle.inputs[ProductOp::kWeight].shape(),
                   middle.output.shape});
    op->result = last.output;
    Call fused{op, middle.inputs, last.output, middle.origin};
    fused.origin.kind = op->kind();
    fused.inputs.resize(SeparableOp::kInputs);
    if (before != nullptr) {
      op->after_expanding = conv_of(*before)->activation;
      fused.inputs[ProductOp::kX] = before->inputs[ProductOp::kX];
      fused.inputs[SeparableOp::kExpandWeight] = before->inputs[ProductOp::kWeight];
      fused.inputs[SeparableOp::kExpandBias] = before->inputs[ProductOp::kBias];
    }
    if (after != nullptr) {
      op->after_projecting = conv_of(*after)->activation;
      fused.inputs[ProductOp::kResidual] = after->inputs[ProductOp::kResidual];
      fused.inputs[SeparableOp::kProjectWeight] = after->inputs[ProductOp::kWeight];
      fused.inputs[SeparableOp::kProjectBias] = after->inputs[ProductOp::kBias];
    }
    for (Call* stage : {before, &middle, after}) {
      if (stage != nullptr) absorb(std::exchange(*stage, {}), fused, op->total);
    }
    if (fused.origin.layer.empty()) fused.origin.layer = fused.absorbed.front().layer;
    last = std::move(fused);
  }

  static void absorb(const Call& stage, Call& fused, Cost& total) {
    const Cost cost = stage.op->cost(stage.inputs, stage.output.shape);
    total.macs += cost.macs;
    total.elementwise_flops += cost.elementwise_flops;
    fused.origin.layer = common_parent(fused.origin.layer, stage.origin.layer);
    fused.absorbed.push_back(stage.origin);
    fused.absorbed.insert(fused.absorbed.end(), stage.absorbed.begin(), stage.absorbed.end());
  }

  const Tuned& tuned_;
  std::vector<Call>& nodes_;
  std::vector<int> uses_;
  /// For a node without a residual, the convolution that alone reads it.
  std::vector<Call*> readers_;
};

}  // namespace

void fuse_separable(const Tuned& tuned, Graph& graph) {
  Fusion fusion(tuned, graph);
  for (int id = 0; id < std::ssize(graph.nodes); ++id) fusion.try_at(id);
}

}  // namespace tenscope::detail::cpu
