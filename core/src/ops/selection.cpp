#include "tenscope/detail/ops/selection.hpp"

#include "ops/checks.hpp"

namespace tenscope::detail {

ResultTypes NonZeroOp::infer(Inputs inputs) const {
  return {DType::i64, {inputs[0].rank(), count}};
}

std::string NonZeroOp::attributes() const { return fmt::to_string(count); }

ResultTypes SuppressionOp::infer(Inputs inputs) const {
  require_rank(kind(), "the scores", inputs[kScores], 3, "[batch, classes, boxes]");
  const Shape& scores = inputs[kScores].shape();
  require_shape(kind(), "the boxes", inputs[kBoxes], {scores[0], scores[2], 4});
  const int64_t most = scores[0] * scores[1] * std::clamp<int64_t>(most_per_class, 0, scores[2]);
  return {TensorType{DType::i64, {most, 3}}, TensorType{DType::i64, {}}};
}

// One comparison for each score is the least.
Cost SuppressionOp::cost(Inputs inputs, const Shape& /*output*/) const {
  return {0, inputs[kScores].elements()};
}

std::string SuppressionOp::attributes() const {
  return fmt::format("{} {}", most_per_class, centred);
}

ResultTypes UniqueOp::infer(Inputs inputs) const {
  const TensorType each{DType::i64, {inputs[0].size(0)}};
  return {each, each, each, TensorType{DType::i64, {}}};
}

Cost UniqueOp::cost(Inputs inputs, const Shape& /*output*/) const { return {0, inputs[0].size(0)}; }

std::string UniqueOp::attributes() const { return fmt::to_string(sorted); }

}  // namespace tenscope::detail
