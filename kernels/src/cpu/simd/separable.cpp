#include "cpu/simd/separable.hpp"

#include <utility>

#include "cpu/simd/pack.hpp"

namespace tenscope::detail::cpu {

std::optional<Pointwise> take_stage(const Target& target, Operands& operands, Pointwise stage) {
  Tensor& weight = operands.inputs[stage.weight_input];
  if (!weight.defined()) return std::nullopt;
  stage.columns = weight.size(0);
  stage.depth = weight.elements() / stage.columns;
  // As a 1x1 convolution by itself does it, so that all plans share the packed weights.
  weight = weight.permute(channels_last()).flatten(1, operands.where);
  stage.interleaved =
      stage.weight_input == SeparableOp::kProjectWeight && target.simd.tuning.interleaves &&
      2 * stage.columns <= target.simd.panel_width && stage.depth % kInterleavedTerms == 0;
  if (stage.interleaved) {
    weight = weight.reshape({stage.columns, -1, 2}, operands.where)
                 .transpose(1, 2)
                 .reshape({2 * stage.columns, -1}, operands.where);
  }
  operands.transform(stage.weight_input, make_pack_op(target.simd));
  operands.require_row_major(stage.weight_input + 1);
  return stage;
}

void require_layouts(const SeparableOp& op, Operands& operands) {
  if (!op.stem) operands.require(ProductOp::kX, channels_last());
  operands.require(ProductOp::kResidual, channels_last());
  operands.require(ProductOp::kWeight, depthwise_order());
  operands.require_row_major(ProductOp::kBias);
}

namespace {

class Separable {
 public:
  Separable(const SeparableOp& op, Operands& operands, const Target& target)
      : simd_(target.simd),
        threads_(target.threads),
        in_length_(op.shapes.in[3] * op.shapes.in[1]),
        out_length_(operands.output().shape[3] * operands.output().shape[1]),
        slots_(op.shapes.weight[2]),
        keeps_height_(op.shapes.in[2] == op.shapes.out[2]),
        expand_(take_stage(target, operands,
                           {.weight_input = SeparableOp::kExpandWeight,
                            .pixels = op.shapes.in[3],
                            .activation = op.after_expanding})),
        project_(take_stage(target, operands,
                            {.weight_input = SeparableOp::kProjectWeight,
                             .pixels = op.shapes.out[3],
                             .activation = op.after_projecting})),
        lines_(op.shapes.out[0] * op.shapes.out[2], 1, threads_ * simd_.tuning.tasks_per_thread),
        depthwise_(target, op.depthwise, op.shapes, scratch_),
        held_(scratch_.add<int64_t>(slots_, threads_)),
        expanded_(scratch_.add<float>(expand_ ? in_length_ : 0, slots_ * threads_)),
        filtered_(
            scratch_.add<float>(project_ ? op.shapes.out[3] * op.shapes.out[1] : 0, threads_)) {}

  int64_t scratch_bytes() const { return scratch_.bytes(); }

  void operator()(const Launch& launch) const {
    depthwise_.reset(launch);
    for (int worker = 0; worker < threads_; ++worker) {
      std::fill_n(held_.in(launch, worker), slots_, -1);
    }
    parallel_for(launch, lines_.parts(), [&](int64_t task, int worker) {
      const Range lines = lines_[task];
      for (int64_t line = lines.begin; line < lines.end; ++line) run_line(launch, line, worker);
    });
  }

 private:
  void run_line(const Launch& launch, int64_t line, int worker) const {
    const auto input = [&](int64_t index) { return input_line(launch, index, worker); };
    const float* residual = launch.input(ProductOp::kResidual);
    if (residual != nullptr) residual += line * out_length_;
    float* out = launch.output() + line * out_length_;
    if (!project_) return depthwise_.run(launch, {line, input, residual, out}, worker);
    float* filtered = filtered_.in(launch, worker);
    depthwise_.run(launch, {line, input, nullptr, filtered}, worker);
    simd_.gemm(project_->product(
        simd_, launch,
        {.a = filtered,
         .out = out,
         .addend = residual,
         .prefetch = {{{out + out_length_, out_length_}, next_input(launch, line)}}}));
  }

  // The last of the lines that the next window takes, where the window moves by one.
  PrefetchRange next_input(const Launch& launch, int64_t line) const {
    if (expand_ || !keeps_height_) return {};
    return {launch.input(ProductOp::kX) + (line + slots_ / 2 + 1) * in_length_, in_length_};
  }

  // A worker keeps the last lines that it expanded, which its next ones mostly need again.
  const float* input_line(const Launch& launch, int64_t index, int worker) const {
    const float* x = launch.input(ProductOp::kX);
    if (!expand_) return x + index * in_length_;
    const int64_t slot = index % slots_;
    float* expanded = expanded_.in(launch, worker * slots_ + slot);
    if (std::exchange(held_.in(launch, worker)[slot], index) != index) {
      simd_.gemm(expand_->product(simd_, launch,
                                  {.a = x + index * expand_->pixels * expand_->depth,
                                   .out = expanded,
                                   .out_is_cached = true}));
    }
    return expanded;
  }

  const SimdKernels& simd_;
  int threads_;
  int64_t in_length_;
  int64_t out_length_;
  int64_t slots_;
  bool keeps_height_;
  std::optional<Pointwise> expand_;
  std::optional<Pointwise> project_;
  Split lines_;
  ScratchLayout scratch_;
  DepthwiseLines depthwise_;
  ScratchLayout::Array<int64_t> held_;
  ScratchLayout::Array<float> expanded_;
  ScratchLayout::Array<float> filtered_;
};

bool has_no_stem(const SeparableOp& op, const Operands& /*operands*/, const Target& /*target*/) {
  return !op.stem;
}

Kernel build_lines(const SeparableOp& op, Operands& operands, const Target& target) {
  require_layouts(op, operands);
  const Separable run(op, operands, target);
  return {run, channels_last(), run.scratch_bytes()};
}

}  // namespace

void add_separable(Algorithms& table) {
  add_banded_separable(table);
  table.add<SeparableOp>({"line_by_line", build_lines, Accepts::floats, has_no_stem});
}

}  // namespace tenscope::detail::cpu
