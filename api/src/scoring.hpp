// A model's accuracy on samples, by itself and against fp32.
#pragma once

#include "sample_runs.hpp"
#include "tenscope/result.hpp"

namespace tenscope::detail {

/// How many classes the model has: 0 unless its first output is floats of [batch, classes].
int64_t class_count(const TensorType& first_output, int64_t batch);

/// A model's outputs for each batch of a data set, so that it need not run over them again.
using KeptOutputs = std::vector<std::vector<Tensor>>;

struct Scoring {
  const Dataset& data;
  int64_t batch = 1;
  const std::atomic<bool>* stop = nullptr;
  /// fp32's, at this batch size. Those that it lacks are added, if they are small.
  KeptOutputs* kept = nullptr;

  /// Runs both models a batch at a time. `fp32` may be `model` itself, or null if there is none.
  Accuracy against(const Model& model, const Model* fp32) const;
  /// The likeliest class of each sample.
  std::vector<int64_t> classes(const Model& model) const;
};

}  // namespace tenscope::detail
