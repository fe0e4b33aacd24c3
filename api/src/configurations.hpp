// From a sweep's options to the list of what it will measure.
#pragma once

#include <string>
#include <vector>

#include "model_inputs.hpp"

namespace tenscope::detail {

/// For a model whose time is not measured.
inline ModelOptions untuned(ModelOptions options) {
  options.tune = false;
  options.tuning_file.clear();
  return options;
}

struct Configuration {
  const Model* model;
  /// With the device, threads, kernels and precision resolved.
  ModelOptions options;
  std::shared_ptr<const ModelInputs> inputs;
  int64_t batch;
  int concurrency;

  std::string description() const;
  Failure failure(std::string error) const;
};

struct Agenda {
  std::vector<Configuration> configurations;
  /// Devices and kernel sets that are not there.
  std::vector<Failure> failures;
  /// Precisions that a device lacks, and sizes that a model cannot take.
  std::vector<Failure> skipped;
};

/// Checks all that can be checked without loading a model. Throws as `profile` does.
Agenda make_agenda(const std::vector<Model>& models, const SweepOptions& options);

}  // namespace tenscope::detail
