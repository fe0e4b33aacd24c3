#pragma once

#include "tenscope/detail/executor.hpp"

namespace tenscope::testing {

using Unary = std::function<Tensor(const Tensor&)>;

/// For models with one input and one output.
class UnaryExecutor : public detail::Executor {
 public:
  UnaryExecutor(const Unary& function, std::shared_ptr<const detail::Backend> backend, bool eager)
      : Executor([=](detail::Inputs in) { return std::vector{function(in[0])}; },
                 std::move(backend), eager) {}

  detail::TensorType output_type(const detail::TensorType& input) {
    return output_types({input})[0];
  }
  void prepare(const detail::TensorType& input) {
    Executor::prepare(std::vector<Types>{{input}}, 1);
  }
  Tensor run(const Tensor& input, Tensor output) {
    Executor::run({&input, 1}, {&output, 1});
    return output;
  }
};

}  // namespace tenscope::testing
