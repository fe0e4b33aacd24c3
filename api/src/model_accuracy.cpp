#include "model_accuracy.hpp"

#include <fmt/format.h>

#include "calibration.hpp"
#include "layer_errors.hpp"
#include "scoring.hpp"

namespace tenscope::detail {
namespace {

// The data lends a quarter of its samples for calibration, and at most so many.
constexpr int64_t kMostLent = 64;

std::optional<double> accuracy_budget(const SweepOptions& options) {
  return options.budget ? options.budget->max_accuracy_loss : std::nullopt;
}

void add_once(std::vector<std::string>& warnings, const std::vector<std::string>& more) {
  for (const std::string& warning : more) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
}

}  // namespace

ModelAccuracy::ModelAccuracy(std::span<const Configuration> configurations,
                             const SweepOptions& options)
    : options_(options),
      inputs_(configurations.front().inputs),
      subject_{*configurations.front().model, 1, options.stop} {
  const Model& model = subject_.model;
  const Network& network = ModelAccess::network(model);
  bool in_int8 = false;
  for (const Configuration& configuration : configurations) {
    subject_.threads = std::max(subject_.threads, configuration.options.threads);
    in_int8 = in_int8 || quantizes(configuration);
  }
  if (accuracy_budget(options) && options.data.empty()) {
    throw InvalidInput("a limit on the accuracy loss needs data to measure it on");
  }
  if (!in_int8 && options.data.empty()) return;

  const Signature::Types types = inputs_->types(subject_.batch());
  Dataset::Options reading{network, inputs_->image_size().value_or(model.preprocessing().size)};
  if (in_int8) {
    needs_samples_ = !ModelAccess::options(model).scales && needs_calibration(subject_, types);
    if (!options.calibration.empty()) calibration_ = Dataset::open(options.calibration, reading);
  }
  if (options.data.empty()) return;
  const Model plain(network, {});
  const auto outputs = ModelAccess::executor(plain).known_output_types(types);
  if (!outputs) {
    throw InvalidInput(fmt::format(
        "{} can't be scored, since the sizes or branches of its runs depend on the data",
        model.name()));
  }
  const TensorType& output = outputs->front();
  reading.classes = class_count(output, subject_.batch());
  if (accuracy_budget(options) && reading.classes == 0) {
    throw InvalidInput(
        fmt::format("{} gives {}, but a limit on the accuracy loss needs [batch, classes]",
                    model.name(), to_string(output.shape)));
  }
  data_ = Dataset::open(options.data, reading);
  if (borrows() && data_->size() < 2) {
    throw InvalidInput(fmt::format("{}: has one sample, and cannot lend any for calibration",
                                   options.data.string()));
  }
}

void ModelAccuracy::lend() {
  std::tie(calibration_, data_) =
      data_->split(std::clamp<int64_t>(data_->size() / 4, 1, kMostLent));
}

bool ModelAccuracy::quantizes(const Configuration& configuration) const {
  return configuration.options.precision == "int8" &&
         !ModelAccess::network(subject_.model).quantized;
}

ModelOptions ModelAccuracy::options_for(const Configuration& configuration,
                                        const std::function<void(std::string_view)>& on_phase) {
  ModelOptions options = configuration.options;
  if (!quantizes(configuration)) return options;
  if (!refusal_.empty()) throw InvalidInput(refusal_);
  if (!scales_) {
    on_phase("calibrating");
    try {
      scales_ = make_scales();
    } catch (const InvalidInput& error) {
      refusal_ = error.what();
      throw;
    }
    if (options_.on_scales) options_.on_scales(subject_.model, *scales_);
  }
  options.scales = scales_;
  return options;
}

Int8Scales ModelAccuracy::make_scales() {
  const Model& model = subject_.model;
  std::optional<Int8Scales> scales = ModelAccess::options(model).scales;
  if (!scales) {
    ScaleTable table = calibrated_scales(
        subject_,
        calibration_ ? *calibration_ : Dataset::one_batch(inputs_->random(subject_.batch(), 0)));
    if (!calibration_) table.samples = 0;
    scales = ModelAccess::scales(std::move(table));
  }
  const std::optional<Dataset>& samples = calibration_ ? calibration_ : data_;
  if (!samples) return *scales;
  const std::optional<double> points = accuracy_budget(options_);
  try {
    layer_errors_ = measure_layer_errors(subject_, *scales, *samples);
  } catch (const Error& error) {
    if (points) throw;
    warnings_.push_back(fmt::format("The error by layer is unknown: {}.", error.what()));
  }
  if (!points) return *scales;
  Int8Scales kept = within_accuracy_loss(subject_, *scales, layer_errors_, *data_, *points);
  if (kept.float_layers() != scales->float_layers()) {
    layer_errors_ = measure_layer_errors(subject_, kept, *samples);
  }
  return kept;
}

void ModelAccuracy::add_to(Result& result, const Configuration& configuration,
                           const std::function<void(std::string_view)>& on_phase) {
  if (quantizes(configuration)) {
    result.layer_errors = layer_errors_;
    result.float_layers = scales_->float_layers();
    add_once(result.warnings, warnings_);
    if (calibration_) add_once(result.warnings, calibration_->warnings());
    std::error_code absent;
    if (scales_->samples() == 0 && !ModelAccess::table(*scales_)->layers.empty()) {
      result.warnings.emplace_back(
          "The int8 scales come from random input, so they and the outputs mean nothing; the "
          "timing "
          "holds. Give samples to calibrate on.");
    } else if (needs_samples_ &&
               std::filesystem::equivalent(options_.calibration, options_.data, absent)) {
      result.warnings.emplace_back(
          "Calibration saw the samples that were scored, so the score may read high.");
    }
  }
  if (!data_) return;
  add_once(result.warnings, data_->warnings());
  if (const Shape scored = data_->types(configuration.batch)[0].shape;
      configuration.inputs->asked().image &&
      scored != configuration.inputs->types(configuration.batch)[0].shape) {
    result.warnings.push_back(
        fmt::format("The score is that of the data's own size, {}, not of the size that was timed.",
                    to_string(scored)));
  }
  const ModelOptions& options = configuration.options;
  const bool by_batch = options.device != "cpu" || ModelAccess::network(subject_.model).quantized;
  const std::tuple key{options.device, options.precision, options.kernels,
                       by_batch ? configuration.batch : 0};
  if (!scores_.contains(key)) {
    on_phase("scoring");
    scores_[key] = score(configuration);
  }
  result.accuracy = scores_[key];
}

Accuracy ModelAccuracy::score(const Configuration& configuration) {
  const Network& network = ModelAccess::network(subject_.model);
  ModelOptions options = configuration.options;
  const Scoring scoring{*data_, configuration.batch, options_.stop,
                        &fp32_outputs_[{options.device, options.kernels, configuration.batch}]};
  const Model model(network, options);
  if (network.quantized) return scoring.against(model, nullptr);
  if (options.precision == "fp32") return scoring.against(model, &model);
  options.precision = "fp32";
  const Model fp32(network, untuned(options));
  return scoring.against(model, &fp32);
}

}  // namespace tenscope::detail
