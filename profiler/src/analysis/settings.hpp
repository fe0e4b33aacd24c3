// The ways in which the configurations of a sweep differ.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenscope/result.hpp"

namespace tenscope::detail {

struct Setting {
  std::string_view heading;
  bool is_number;
  std::string (*value)(const Result&);
  /// The value in words that stand alone, such as "2 threads". Empty if it goes without saying.
  std::string (*phrase)(const Result&);
};

/// Model, device, input size, batch, threads, callers, precision, kernels, mode, rate and source.
std::span<const Setting> settings();

/// "resnet18, cpu, batch 1, 2 threads, fp32, tuned, planned"
std::string describe(const Result& result);

/// The model, and the settings in which `results` differ.
std::string describe_among(const Result& result, std::span<const Result> results);

/// "past=512, seq=1" for a model with free sizes, and otherwise "3x224x224". It stays short.
std::string input_phrase(const Result& result);

/// The shape of each input without the batch.
std::vector<std::string> sample_shapes(const Result& result);

bool varies(const Setting& setting, std::span<const Result> results);

bool any_under_load(std::span<const Result> results);

/// "1 thread", "2 threads"
std::string counted(int64_t count, std::string_view noun);

/// "1x3x224x224"
std::string format_shape(std::span<const int64_t> shape);

inline bool has_random_weights(const Result& result) {
  return result.weights_source.starts_with("random (seed ");
}

inline bool is_session(const Result& result) { return result.mode == "session"; }

}  // namespace tenscope::detail
