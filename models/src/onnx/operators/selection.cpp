// Operators whose results have sizes that depend on data. Each finds the size in one stage, and
// gives its results in the next.
#include "tenscope/detail/ops/selection.hpp"

#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"

namespace tenscope::detail::onnx {
namespace {

// [axes, count]. A single number counts as a list.
Tensor true_places(const NodeCall& call, const Tensor& x) {
  const std::vector<Tensor> found = call.once([&] {
    const Tensor mask = (x.rank() == 0 ? x.reshape({1}) : x).to(DType::boolean);
    if (x.elements() == 0) return std::vector{mask, integer_constant({}, {0})};
    // Floats count exactly up to this, and are summed fastest.
    const Tensor ones = mask.to(x.elements() <= 1 << 24 ? DType::f32 : DType::i64).flatten();
    return std::vector{
        mask, (is_floating(ones.dtype()) ? sum(ones) : folded(Fold::sum, ones, 0)).to(DType::i64)};
  });
  return apply(std::make_shared<NonZeroOp>(call.decided(found[1])), {found[0]});
}

Results non_zero(const NodeCall& call) { return true_places(call, call[0]); }

Results compress(const NodeCall& call) {
  require_count("the shape of the condition", call.typed(1, DType::boolean).rank(), 1);
  const Tensor places = true_places(call, call[1]).select(0, 0);
  if (call.node().attribute("axis") == nullptr) return gather(call[0].flatten(), places);
  return gather(call[0], places, call.axis());
}

Results suppress(const NodeCall& call) {
  enum : uint8_t { kBoxes, kScores, kMost, kOverlap, kLeastScore };
  const auto number = [&](size_t index) { return call.typed(index, DType::f32).reshape({}); };
  const int64_t most = call.has(kMost) ? call.known_integer(kMost) : 0;
  const std::vector<Tensor> found = call.once([&] {
    const auto op = std::make_shared<SuppressionOp>(most, call.flag("center_point_box"));
    return apply_all(op,
                     {call[kBoxes], call.typed(kScores, DType::f32),
                      call.has(kOverlap) ? number(kOverlap) : filled_constant({}, 0),
                      call.has(kLeastScore) ? number(kLeastScore) : Tensor()},
                     {});
  });
  return found[0].slice(0, 0, found[0].size(0) == 0 ? 0 : call.decided(found[1]));
}

Results unique(const NodeCall& call) {
  const bool is_flat = call.node().attribute("axis") == nullptr;
  const Tensor x = is_flat ? call[0].flatten() : call[0];
  const int axis = is_flat ? 0 : call.axis();
  const std::vector<Tensor> found = call.once([&] {
    Order order{axis};
    for (const int64_t other : row_major(x.rank())) {
      if (other != axis) order.push_back(other);
    }
    const Tensor rows = x.permute(order);
    return apply_all(
        std::make_shared<UniqueOp>(call.flag("sorted", true)),
        {rows.reshape({rows.size(0), sub_shape(rows.shape(), 1, x.rank()).elements()})}, {});
  });
  const int64_t count = call.decided(found[3]);
  const Tensor firsts = found[0].slice(0, 0, count);
  return std::vector{gather(x, firsts, axis), firsts, found[1], found[2].slice(0, 0, count)};
}

using enum Operator::Takes;

constexpr Operator kSelectingOperators[] = {
    {"Compress", spelled<compress>, 9, anything, 2, "axis"},
    {"NonMaxSuppression", suppress, 10, floats, 5, "center_point_box"},
    {"NonZero", spelled<non_zero>, 9, anything},
    {"Unique", spelled<unique>, 11, anything, 1, "axis sorted", 4},
};

}  // namespace

std::span<const Operator> selecting_operators() { return kSelectingOperators; }

}  // namespace tenscope::detail::onnx
