#include "photo_classes.hpp"

#include <fmt/format.h>

#include "scoring.hpp"

namespace tenscope::detail {
namespace {

void add_predictions(const Model& model, const Tensor& logits, Result& result) {
  for (const auto& classes : top_classes(model, logits)) {
    auto& predictions = result.predictions.emplace_back();
    for (const auto& [index, label, probability] : classes)
      predictions.push_back(
          {index, label.empty() ? std::nullopt : std::optional(label), probability});
  }
}

// A batch at a time, so that every photo gets its classes whatever the batch size.
Tensor classify(const Model& model, const Configuration& configuration, const SweepOptions& sweep,
                int64_t classes, Result& result) {
  const ModelInputs& inputs = *configuration.inputs;
  const TensorType type = inputs.types(configuration.batch)[0];
  const Tensor batch = Tensor::empty(type.shape, type.dtype);
  Tensor all;
  if (inputs.splits_photos() && (sweep.on_result || sweep.on_outputs) &&
      model.output_names().size() == 1) {
    all = Tensor::empty({inputs.photo_count(), classes});
  }
  for (int64_t first = 0; first < inputs.photo_count(); first += configuration.batch) {
    if (sweep.stop != nullptr && *sweep.stop) throw Stopped{};
    inputs.fill_with_photos(batch, first);
    std::vector<Tensor> outputs(model.output_names().size());
    ModelAccess::executor(model).run({&batch, 1}, outputs);
    const int64_t count = std::min(configuration.batch, inputs.photo_count() - first);
    const Tensor logits = outputs[0].reshape({configuration.batch, classes}).slice(0, 0, count);
    if (all.defined()) std::ranges::copy(logits.to_vector(), all.data().begin() + first * classes);
    add_predictions(model, logits, result);
  }
  return all;
}

}  // namespace

Tensor classify_photos(const Model& model, const Configuration& configuration,
                       const SweepOptions& sweep, const Tensor& first_output, Result& result) {
  const ModelInputs& inputs = *configuration.inputs;
  if (inputs.photo_count() == 0) return {};
  const int64_t batch = configuration.batch;
  // A detector that finds as many objects as there are photos has a classifier's shape by chance.
  const bool sized_by_data = !ModelAccess::executor(model).known_output_types(inputs.types(batch));
  const bool one_class =
      first_output.dtype() == DType::f32 && first_output.shape() == Shape{batch, 1};
  const int64_t classes = sized_by_data ? 0
                          : one_class   ? 1
                                        : class_count(type_of(first_output), batch);
  const int64_t used = classes > 0 ? inputs.photo_count() : std::min(batch, inputs.photo_count());
  for (int64_t i = 0; i < used; ++i) result.images.push_back(inputs.photos()[i].string());

  std::vector<std::string>& warnings = result.warnings;
  if (classes == 0) {
    warnings.push_back(fmt::format(
        "The photos have no classes: the model gives {}, not [batch, classes].{}",
        sized_by_data ? "what its data decides" : to_string(first_output.shape()),
        used < inputs.photo_count() ? fmt::format(" Only the first {} of them ran.", used) : ""));
  } else if (inputs.splits_photos() && !inputs.fixed_batch()) {
    warnings.push_back(
        fmt::format("The {0} photos ran in batches of {1}. To time them as one batch, set the "
                    "batch size to {0}.",
                    used, batch));
  }
  if (classes > 0 && !model.labels().empty() && std::ssize(model.labels()) != classes) {
    warnings.push_back(
        fmt::format("The {} labels do not match the {} classes, so they are not used.",
                    model.labels().size(), classes));
  }
  for (const auto& more : {inputs.warnings(), ModelAccess::network(model).photo_warnings()})
    warnings.insert(warnings.end(), more.begin(), more.end());
  return classes > 0 ? classify(model, configuration, sweep, classes, result) : Tensor();
}

}  // namespace tenscope::detail
