#include "scoring.hpp"

#include <cmath>

namespace tenscope::detail {
namespace {

// A model's outputs for one batch after another.
class BatchOutputs {
 public:
  BatchOutputs(const Model& model, const Scoring& scoring, KeptOutputs* kept = nullptr)
      : executor_(ModelAccess::executor(model)),
        batch_(scoring.batch),
        outputs_(room_for_outputs(executor_, scoring.data.types(batch_))) {
    constexpr int64_t kMostKeptBytes = 64 << 20;
    int64_t bytes = 0;
    for (const Tensor& output : outputs_) bytes += output.bytes();
    if (bytes <= kMostKeptBytes / (scoring.data.size() / batch_ + 1)) kept_ = kept;
  }

  void run(Inputs inputs) {
    const size_t index = next_batch_++;
    if (kept_ == nullptr) return executor_.run(inputs, outputs_);
    if (index == kept_->size()) {
      std::vector<Tensor> fresh;
      fresh.reserve(outputs_.size());
      for (const Tensor& like : outputs_)
        fresh.push_back(Tensor::empty(like.shape(), like.dtype()));
      executor_.run(inputs, fresh);
      kept_->push_back(std::move(fresh));
    }
    outputs_ = (*kept_)[index];
  }

  size_t count() const { return outputs_.size(); }
  bool classifies() const { return class_count(type_of(outputs_[0]), batch_) > 0; }

  /// Empty unless the output holds floats. One without the batch belongs to the first sample.
  std::span<const float> of_sample(int64_t sample, size_t output = 0) const {
    const Tensor& all = outputs_[output];
    if (all.dtype() != DType::f32) return {};
    if (all.rank() > 0 && all.size(0) == batch_) return all.select(0, sample).data();
    return sample == 0 ? all.data() : std::span<float>();
  }

 private:
  Executor& executor_;
  int64_t batch_;
  std::vector<Tensor> outputs_;
  KeptOutputs* kept_ = nullptr;
  size_t next_batch_ = 0;
};

// The first of equal ones. -1 if there is a NaN.
int64_t likeliest(std::span<const float> logits) {
  if (std::ranges::any_of(logits, [](float logit) { return std::isnan(logit); })) return -1;
  return std::ranges::max_element(logits) - logits.begin();
}

// How many classes come before the label's.
int64_t place_of(int64_t label, std::span<const float> logits) {
  if (likeliest(logits) < 0) return INT64_MAX;
  int64_t ahead = 0;
  for (int64_t i = 0; i < std::ssize(logits); ++i) {
    ahead += logits[i] > logits[label] || (logits[i] == logits[label] && i < label) ? 1 : 0;
  }
  return ahead;
}

struct Products {
  double got = 0, exact = 0, both = 0, error = 0;

  void add(std::span<const float> values, std::span<const float> expected) {
    for (size_t i = 0; i < values.size(); ++i) {
      const double a = values[i];
      const double b = expected[i];
      got += a * a;
      exact += b * b;
      both += a * b;
      error += (a - b) * (a - b);
    }
  }
  double cosine() const { return error == 0 ? 1 : both / std::sqrt(got * exact); }
};

std::optional<double> if_finite(double value) {
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

}  // namespace

int64_t class_count(const TensorType& first_output, int64_t batch) {
  const auto& [dtype, shape] = first_output;
  const bool is_rows =
      shape.rank() >= 2 && shape[0] == batch && shape.elements() == batch * shape[1];
  return dtype == DType::f32 && is_rows && shape[1] > 1 ? shape[1] : 0;
}

Accuracy Scoring::against(const Model& model, const Model* fp32) const {
  BatchOutputs got(model, *this, fp32 == &model ? kept : nullptr);
  std::optional<BatchOutputs> other;
  if (fp32 != nullptr && fp32 != &model) other.emplace(*fp32, *this, kept);
  const BatchOutputs& exact = other ? *other : got;
  const bool labelled = data.has_labels() && got.classifies();

  double top1 = 0, top5 = 0, exact_top1 = 0, agreed = 0, cosines = 0;
  Products all;
  for_each_batch(data, batch, stop, [&](Inputs inputs, int64_t first, int64_t count) {
    got.run(inputs);
    if (other) other->run(inputs);
    for (int64_t i = 0; i < count; ++i) {
      for (size_t k = 0; k < got.count(); ++k) all.add(got.of_sample(i, k), exact.of_sample(i, k));
      Products own;
      own.add(got.of_sample(i), exact.of_sample(i));
      cosines += own.cosine();
      if (!got.classifies()) continue;
      const int64_t best = likeliest(got.of_sample(i));
      agreed += best >= 0 && best == likeliest(exact.of_sample(i)) ? 1 : 0;
      if (!labelled) continue;
      const int64_t label = data.label(first + i);
      top1 += best == label ? 1 : 0;
      top5 += place_of(label, got.of_sample(i)) < 5 ? 1 : 0;
      exact_top1 += likeliest(exact.of_sample(i)) == label ? 1 : 0;
    }
  });

  const auto samples = static_cast<double>(data.size());
  Accuracy accuracy{data.size()};
  if (labelled) {
    accuracy.top1_percent = 100 * top1 / samples;
    accuracy.top5_percent = 100 * top5 / samples;
  }
  if (fp32 == nullptr) return accuracy;
  if (labelled) accuracy.fp32_top1_percent = 100 * exact_top1 / samples;
  if (got.classifies()) accuracy.agreement_percent = 100 * agreed / samples;
  if (got.of_sample(0).empty()) return accuracy;
  accuracy.relative_error = if_finite(all.error == 0 ? 0 : std::sqrt(all.error / all.exact));
  // With one value for all of a batch, there is no sample's own to compare.
  if (batch == 1 || !got.of_sample(1).empty()) accuracy.cosine = if_finite(cosines / samples);
  return accuracy;
}

std::vector<int64_t> Scoring::classes(const Model& model) const {
  BatchOutputs got(model, *this);
  std::vector<int64_t> found;
  for_each_batch(data, batch, stop, [&](Inputs inputs, int64_t /*first*/, int64_t count) {
    got.run(inputs);
    for (int64_t i = 0; i < count; ++i) found.push_back(likeliest(got.of_sample(i)));
  });
  return found;
}

}  // namespace tenscope::detail
