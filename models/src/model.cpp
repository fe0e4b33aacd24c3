#include "tenscope/model.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "tenscope/detail/executor.hpp"
#include "tenscope/detail/network.hpp"
#include "tenscope/error.hpp"

namespace tenscope {

Model::Model(std::string name, std::function<Tensor(const Tensor&)> forward,
             const ModelOptions& options)
    : Model(detail::Network{.name = std::move(name),
                            .forward = std::move(forward),
                            .weights_source = "the application"},
            options) {
  if (!options.weights.empty()) {
    throw InvalidInput("a model of your own gets its weights from its layers, not from options");
  }
}

Model::Model(detail::Network network, const ModelOptions& options)
    : network_(std::make_shared<detail::Network>(std::move(network))),
      options_(options),
      executor_(std::make_shared<detail::Executor>(
          network_->forward,
          detail::make_backend(
              {options.device, options.kernels, options.precision, options.threads}),
          options.eager)) {}

const std::string& Model::name() const { return network_->name; }
int64_t Model::parameters() const { return network_->parameters; }
const std::vector<std::string>& Model::labels() const { return network_->labels; }
const Preprocessing& Model::preprocessing() const { return network_->preprocessing; }

void Model::prepare(const Shape& input) const { executor_->prepare({DType::f32, input}); }

Shape Model::output_shape(const Shape& input) const {
  return executor_->output_type({DType::f32, input}).shape;
}

Tensor Model::run(const Tensor& input) const { return executor_->run(input, {}); }

void Model::run(const Tensor& input, const Tensor& output) const {
  if (!output.defined()) throw InvalidInput("the output is an undefined tensor");
  executor_->run(input, output);
}

Model load_model(std::string_view name, const ModelOptions& options) {
  return {detail::make_network(name, {options.weights, options.seed}), options};
}

std::vector<std::vector<ClassProbability>> top_classes(const Model& model, const Tensor& logits,
                                                       int count) {
  if (logits.rank() != 2) {
    throw InvalidInput(
        fmt::format("logits are {}, but must be [batch, classes]", to_string(logits.shape())));
  }
  const int64_t classes = logits.size(1);
  const std::vector<float> probabilities = softmax(logits.to(Device{})).to_vector();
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
      const bool named = index < std::ssize(model.labels());
      result[image].push_back({index, named ? model.labels()[index] : "", row[index]});
    }
  }
  return result;
}

}  // namespace tenscope
