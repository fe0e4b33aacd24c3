// Checks and times the candidates for one op, on random data in buffers of its own.
#pragma once

#include "cuda/chooser/expected.hpp"
#include "cuda/private_runtime.hpp"

namespace tenscope::detail::cuda {

/// What is wrong with a candidate's results.
class WrongResult : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

class Trial {
 public:
  /// The random operands get the types, strides and alignment of `real`. Throws `OutOfMemory`.
  Trial(const Backend& backend, const Op& op, const Operands& real);

  /// Gives the time of the kernel that `build` makes, with the copies that it needs at each run.
  /// Throws `WrongResult`. The first to pass is what all later ones are compared with.
  double seconds(FunctionRef<Kernel(Operands&)> build);

 private:
  struct Sample {
    Shape index;
    double value;
  };

  void add_operand(const Tensor& real, float scale);
  void choose_samples(const Op& op);
  void check(const Tensor& result) const;

  PrivateRuntime runtime_;
  Operands operands_;
  std::vector<PeriodicOperand> on_host_;
  std::vector<bool> is_constant_;
  std::vector<Sample> samples_;
  double tolerance_ = 0;
  Tensor first_result_;
};

}  // namespace tenscope::detail::cuda
