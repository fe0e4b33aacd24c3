#include "tenscope/detail/user_op.hpp"

#include <array>
#include <atomic>

#include "ops/checks.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/runtime.hpp"

namespace tenscope {
namespace detail {
namespace {

// Far more than any call could do, and far enough from overflow for the sums of a report.
constexpr int64_t kMostFlops = int64_t{1} << 53;

std::atomic<uint64_t> next_serial = 0;

std::vector<Shape> shapes_of(std::string_view op, Inputs inputs) {
  if (inputs.empty() || inputs.size() > CustomOp::kMaxInputs) {
    reject(op, "it was given {} inputs, but takes from 1 to {}", inputs.size(),
           CustomOp::kMaxInputs);
  }
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    if (!input.defined()) reject(op, "input {} is an undefined tensor", shapes.size());
    shapes.push_back(input.shape());
  }
  return shapes;
}

Cost checked(std::string_view op, const OpCost& cost) {
  for (const int64_t count : {cost.macs, cost.other_flops}) {
    if (count < 0 || count > kMostFlops) {
      reject(op, "its cost gave {} operations, but must give from 0 to 2^53", count);
    }
  }
  return {cost.macs, cost.other_flops};
}

Shape output_shape(const OpDefinition& definition, std::span<const Shape> inputs) {
  if (!definition.elementwise) return definition.shape(inputs);
  Shape shape;
  for (const Shape& input : inputs) shape = broadcast_shape(definition.name, shape, input);
  if (definition.shape && definition.shape(inputs) != shape) {
    reject(definition.name, "it is element-wise, but its shape rule does not give {}",
           to_string(shape));
  }
  return shape;
}

// That of the first input that is whole, and no weight: a weight is laid out anew only once.
Order elementwise_order(const Operands& operands) {
  for (const Tensor& input : operands.inputs) {
    if (input.shape() == operands.output().shape && !is_constant(input)) return order_of(input);
  }
  return row_major(operands.output().shape.rank());
}

OpDefinition checked(OpDefinition definition) {
  if (definition.name.empty()) throw InvalidInput("an op of your own needs a name");
  if (!definition.shape && !definition.elementwise)
    reject(definition.name, "the op has no shape rule");
  if (!definition.cpu) reject(definition.name, "the op has no CPU function");
  return definition;
}

}  // namespace

UserOp::UserOp(std::shared_ptr<const OpDefinition> definition, uint64_t serial, Inputs inputs)
    : definition_(std::move(definition)),
      serial_(serial),
      inputs_(shapes_of(definition_->name, inputs)),
      output_(output_shape(*definition_, inputs_)) {
  try {
    output_.elements();
  } catch (const InvalidInput& error) {
    reject(definition_->name, "its shape rule gave no valid shape: {}", error.what());
  }
  if (definition_->cost) cost_ = checked(definition_->name, definition_->cost(inputs_, output_));
}

Kernel UserOp::make_kernel(Operands& operands) const {
  const bool flat = definition_->elementwise;
  const Order order = flat ? elementwise_order(operands) : row_major(output_.rank());
  UserOp seen = *this;
  if (flat) std::ranges::fill(seen.inputs_, seen.output_ = Shape{output_.elements()});
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (const DType dtype = operands.inputs[i].dtype(); dtype != DType::f32) {
      throw Unavailable(fmt::format("{}: an op of your own takes f32, but input {} holds {}",
                                    kind(), i, to_string(dtype)));
    }
    if (flat) operands.inputs[i] = operands.inputs[i].expand(output_);
    operands.require(i, flat ? order : row_major(inputs_[i].rank()));
  }
  const auto run = [op = std::move(seen)](const Launch& launch) {
    std::array<OpInput, CustomOp::kMaxInputs> inputs;
    for (size_t i = 0; i < op.inputs_.size(); ++i) {
      const Shape& shape = op.inputs_[i];
      inputs[i] = {shape, {launch.input(i), static_cast<size_t>(shape.elements())}};
    }
    const std::span values(launch.output(), op.output_.elements());
    // Ops that the function calls are no steps of the model, and their time is already this op's.
    const Runtime::Task outside_the_model(Runtime::current({}), {});
    const RecorderBinding unrecorded(nullptr);
    op.definition_->cpu(std::span(inputs).first(op.inputs_.size()), {op.output_, values});
  };
  return {.run = run, .order = order};
}

}  // namespace detail

CustomOp::CustomOp(OpDefinition definition)
    : definition_(std::make_shared<OpDefinition>(detail::checked(std::move(definition)))),
      serial_(detail::next_serial++) {}

Tensor CustomOp::operator()(std::span<const Tensor> inputs, Where where) const {
  return detail::apply(std::make_shared<detail::UserOp>(definition_, serial_, inputs),
                       {inputs.begin(), inputs.end()}, where);
}

}  // namespace tenscope
