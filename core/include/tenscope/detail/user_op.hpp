// What a `CustomOp` applies.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tenscope/custom_op.hpp"
#include "tenscope/detail/backend.hpp"

namespace tenscope::detail {

/// A user's op at one set of input shapes. It brings its own kernel, for host memory.
class UserOp final : public Op {
 public:
  /// No other definition has this `serial`. The shape rule and the cost are asked here, once.
  UserOp(std::shared_ptr<const OpDefinition> definition, uint64_t serial, Inputs inputs);

  std::string_view kind() const override { return definition_->name; }
  ResultTypes infer(Inputs /*inputs*/) const override { return {DType::f32, output_}; }
  Cost cost(Inputs /*inputs*/, const Shape& /*output*/) const override { return cost_; }
  std::string attributes() const override { return "user op " + std::to_string(serial_); }

  Kernel make_kernel(Operands& operands) const;

 private:
  std::shared_ptr<const OpDefinition> definition_;
  uint64_t serial_;
  std::vector<Shape> inputs_;
  Shape output_;
  Cost cost_;
};

}  // namespace tenscope::detail
