// Running a model over a data set, outside any measurement.
#pragma once

#include <atomic>

#include "tenscope/detail/dataset.hpp"
#include "tenscope/detail/model_access.hpp"

namespace tenscope::detail {

/// Thrown when `SweepOptions::stop` ends a configuration.
struct Stopped {};

/// A float model that is to be quantised, and how to run it meanwhile.
struct Subject {
  const Model& model;
  int threads = 0;
  const std::atomic<bool>* stop = nullptr;

  /// On the CPU's best kernels, whatever the model was loaded with, so that the answer is one. It
  /// has the first stage alone, which is all that is quantised.
  std::unique_ptr<Executor> executor(GraphPass pass) const;
  /// 1, unless the model takes no other than its own.
  int64_t batch() const { return ModelAccess::signature(model).fixed_batch().value_or(1); }
};

/// `Dataset::for_each_batch`, unrecorded. Throws `Stopped` between batches once `stop` is true.
void for_each_batch(const Dataset& data, int64_t batch, const std::atomic<bool>* stop,
                    const std::function<void(Inputs, int64_t first, int64_t count)>& use);

/// CPU tensors for the executor's outputs.
std::vector<Tensor> room_for_outputs(Executor& executor, const Executor::Types& inputs);

}  // namespace tenscope::detail
