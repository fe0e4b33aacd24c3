#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "tenscope/context.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/error.hpp"
#include "tenscope/model.hpp"

namespace tenscope {
namespace {

// A model from a file may end in a softmax of its own.
bool are_probabilities(std::span<const float> rows, int64_t classes) {
  for (; !rows.empty(); rows = rows.subspan(classes)) {
    const std::span<const float> row = rows.first(classes);
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    if (std::ranges::min(row) < 0 || !(std::abs(total - 1) < 5e-3)) return false;
  }
  return true;
}

}  // namespace

std::vector<std::vector<ClassProbability>> top_classes(const Model& model, const Tensor& logits,
                                                       int count) {
  if (logits.rank() != 2) {
    throw InvalidInput(
        fmt::format("logits are {}, but must be [batch, classes]", to_string(logits.shape())));
  }
  const int64_t classes = logits.size(1);
  const Context no_helpers({.threads = 1});  // the default might pass the model's thread count
  std::vector<float> probabilities = logits.to_vector();
  if (!detail::ModelAccess::network(model).may_end_in_softmax ||
      !are_probabilities(probabilities, classes)) {
    probabilities = softmax(logits.to(Device{})).to_vector();
  }
  if (std::ranges::any_of(probabilities, [](float p) { return std::isnan(p); })) {
    throw InvalidInput(fmt::format("{} gave logits that are not finite", model.name()));
  }
  std::vector<std::vector<ClassProbability>> result(logits.size(0));
  std::vector<int64_t> order(classes);
  for (int64_t image = 0; image < logits.size(0); ++image) {
    const float* row = probabilities.data() + image * classes;
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{}, [&](int64_t index) { return row[index]; });
    for (const int64_t index : std::span(order).first(std::clamp<int64_t>(count, 0, classes))) {
      const bool named = classes == std::ssize(model.labels());
      result[image].push_back({index, named ? model.labels()[index] : "", row[index]});
    }
  }
  return result;
}

}  // namespace tenscope
