// What stands behind a `Weights` handle.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "tenscope/layers.hpp"

namespace tenscope::detail {

/// Writes a tensor's row-major values. It keeps alive whatever it reads.
using Fill = std::function<void(std::span<float>)>;

struct WeightRequest {
  /// The full name, such as "layer1.0.conv1.weight".
  std::string name;
  Shape shape;
  Weights::Range range;
};

class WeightSource {
 public:
  virtual ~WeightSource() = default;
  /// Throws `InvalidInput` if the source lacks the tensor or has it in another shape.
  virtual Fill find(const WeightRequest& request) = 0;
  virtual void check_all_used() const = 0;
};

struct WeightsAccess {
  static Weights from_source(std::shared_ptr<WeightSource> source);
  /// `Weights::parameter`, for a caller that derives constants of its own from the values.
  static Fill parameter(const Weights& weights, std::string_view name, const Shape& shape,
                        Weights::Range range);
  static Fill buffer(const Weights& weights, std::string_view name, const Shape& shape,
                     Weights::Range range);
};

}  // namespace tenscope::detail
