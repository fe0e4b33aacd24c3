#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "checkpoint/checkpoint_source.hpp"
#include "tenscope/detail/constant.hpp"
#include "tenscope/detail/random.hpp"
#include "tenscope/detail/text.hpp"
#include "tenscope/error.hpp"
#include "weight_source.hpp"

namespace tenscope::detail {

struct WeightsState {
  std::mutex mutex;
  std::shared_ptr<WeightSource> source;
  std::map<std::string, int64_t> parameter_sizes;
};

namespace {

class RandomSource final : public WeightSource {
 public:
  explicit RandomSource(uint64_t seed) : seed_(seed) {}

  Fill find(const WeightRequest& request) override {
    // FNV-1a, because std::hash differs between standard libraries.
    uint64_t hash = 0xcbf29ce484222325;
    for (const char c : request.name) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001b3;
    return [seed = seed_ ^ hash, range = request.range](std::span<float> values) {
      fill_uniform(values, seed, range.low, range.high);
    };
  }

  void check_all_used() const override {}

 private:
  uint64_t seed_;
};

class TensorSource final : public WeightSource {
 public:
  explicit TensorSource(std::map<std::string, Tensor> tensors) : tensors_(std::move(tensors)) {}

  Fill find(const WeightRequest& request) override {
    const auto found = tensors_.find(request.name);
    const bool missing = found == tensors_.end() || !found->second.defined();
    if (missing || found->second.shape() != request.shape) {
      throw InvalidInput(fmt::format(
          "the weight {} is {}, but the network needs {}", in_quotes(request.name),
          missing ? "missing" : to_string(found->second.shape()), to_string(request.shape)));
    }
    used_.insert(request.name);
    return [tensor = found->second.to(Device{}).to(DType::f32).contiguous()](std::span<float> out) {
      std::ranges::copy(tensor.data<const float>(), out.begin());
    };
  }

  void check_all_used() const override {
    std::vector<std::string> unused;
    for (const auto& entry : tensors_) {
      if (!used_.contains(entry.first)) unused.push_back(entry.first);
    }
    if (!unused.empty())
      throw InvalidInput("the network has no place for " + some_in_quotes(unused));
  }

 private:
  std::map<std::string, Tensor> tensors_;
  std::set<std::string> used_;
};

}  // namespace

Weights WeightsAccess::from_source(std::shared_ptr<WeightSource> source) {
  Weights weights;
  weights.state_ = std::make_shared<WeightsState>();
  weights.state_->source = std::move(source);
  return weights;
}

Fill WeightsAccess::buffer(const Weights& weights, std::string_view name, const Shape& shape,
                           Weights::Range range) {
  const WeightRequest request{(weights / name).path(), shape, range};
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 1; })) {
    throw InvalidInput(fmt::format("the weight {} would be {}, but every size must be at least 1",
                                   in_quotes(request.name), to_string(shape)));
  }
  const std::lock_guard lock(weights.state_->mutex);
  return weights.state_->source->find(request);
}

Fill WeightsAccess::parameter(const Weights& weights, std::string_view name, const Shape& shape,
                              Weights::Range range) {
  Fill fill = buffer(weights, name, shape, range);
  const std::lock_guard lock(weights.state_->mutex);
  weights.state_->parameter_sizes[(weights / name).path()] = shape.elements();
  return fill;
}

}  // namespace tenscope::detail

namespace tenscope {

using detail::WeightsAccess;

Weights Weights::random(uint64_t seed) {
  return WeightsAccess::from_source(std::make_shared<detail::RandomSource>(seed));
}

Weights Weights::from_file(const std::filesystem::path& path) {
  return WeightsAccess::from_source(std::make_shared<detail::CheckpointSource>(
      detail::Checkpoint(path), detail::KeyNaming(), "the network"));
}

Weights Weights::from_tensors(std::map<std::string, Tensor> tensors) {
  return WeightsAccess::from_source(std::make_shared<detail::TensorSource>(std::move(tensors)));
}

Weights Weights::operator/(std::string_view name) const {
  Weights child = *this;
  if (!path_.empty() && !name.empty()) child.path_ += '.';
  child.path_ += name;
  return child;
}

Tensor Weights::parameter(std::string_view name, const Shape& shape, Range range) const {
  return detail::make_constant(shape, WeightsAccess::parameter(*this, name, shape, range));
}

Tensor Weights::buffer(std::string_view name, const Shape& shape, Range range) const {
  return detail::make_constant(shape, WeightsAccess::buffer(*this, name, shape, range));
}

int64_t Weights::parameter_count() const {
  const std::lock_guard lock(state_->mutex);
  int64_t count = 0;
  for (const auto& entry : state_->parameter_sizes) count += entry.second;
  return count;
}

void Weights::check_all_used() const {
  const std::lock_guard lock(state_->mutex);
  state_->source->check_all_used();
}

}  // namespace tenscope
