#include "run_sweep.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "exit_status.hpp"
#include "tenscope/safetensors.hpp"
#include "terminal.hpp"
#include "values.hpp"

namespace tenscope::cli {
namespace {

std::vector<std::string> model_names(const std::vector<std::string>& given) {
  if (given.empty()) return {"resnet18", "resnet50", "vit_b_16"};
  std::vector<std::string> names;
  const auto add = [&](std::string_view name) {
    if (std::ranges::find(names, name) == names.end()) names.emplace_back(name);
  };
  for (const std::string& name : given) {
    if (lowercase(name) == "all") {
      for (const BuiltInModel& model : list_models()) add(model.name);
    } else {
      add(canonical_model_name(name));
    }
  }
  return names;
}

Model with_photo_flags(Model model, const Request& request) {
  if (!request.labels.empty()) model = model.with_labels(load_labels(request.labels));
  if (request.preprocessing.empty()) return model;
  Preprocessing preprocessing = model.preprocessing();
  for (const auto& change : request.preprocessing) change(preprocessing);
  return model.with_preprocessing(preprocessing);
}

// Reports tell results apart by their models' names, so files of one name go by their paths.
std::vector<Model> load_models(const std::vector<std::string>& names, const Request& request) {
  std::vector<Model> loaded;
  loaded.reserve(names.size());
  for (const std::string& name : names)
    loaded.push_back(with_photo_flags(load_model(name, request.model), request));
  std::vector<Model> models = loaded;
  for (size_t i = 0; i < models.size(); ++i) {
    if (std::ranges::count(loaded, loaded[i].name(), &Model::name) > 1) {
      models[i] = loaded[i].with_name(names[i]);
    }
  }
  return models;
}

NamedTensors load_inputs(const std::filesystem::path& file, const Model& model) {
  const std::vector<Tensor> tensors = load_tensors(file, model.input_names());
  NamedTensors inputs;
  for (const DType wanted : model.input_dtypes()) {
    const std::string& name = model.input_names()[inputs.size()];
    const Tensor& tensor = tensors[inputs.size()];
    inputs[name] = tensor;
    const DType dtype = tensor.dtype();
    if (wanted == DType::f32 && dtype != wanted) {
      throw InvalidInput(fmt::format("{}: {} holds {}, but must be F32, F16 or BF16", file.string(),
                                     in_quotes(name), to_string(dtype)));
    }
  }
  return inputs;
}

void require_one_configuration(SweepOptions& sweep, const std::vector<Model>& models) {
  sweep.default_batch_sizes = {1};
  const bool all_devices = std::ranges::count(sweep.devices, "all") > 0;
  for (const auto& [flag, count] : std::initializer_list<std::pair<const char*, size_t>>{
           {"--model", models.size()},
           {"--device", all_devices ? 2 : sweep.devices.size()},
           {"--batch-sizes", sweep.batch_sizes.size()},
           {"--threads", sweep.threads.size()},
           {"--concurrency", sweep.concurrency.size()},
           {"--precision", sweep.precisions.size()},
           {"--kernels", sweep.kernels.size()},
           {"--input-size", sweep.input_sizes.size()},
           {"--shape", sweep.shape_sets.size()}}) {
    if (count > 1) {
      throw InvalidInput(
          fmt::format("--save-output keeps one result, so {} needs one value", flag));
    }
  }
}

void check_int8_flags(const Request& request, size_t models) {
  const bool in_int8 = std::ranges::count(request.sweep.precisions, "int8") > 0;
  for (const auto& [flag, given] : {std::pair{"--calibrate", !request.sweep.calibration.empty()},
                                    {"--scales", !request.scales.empty()},
                                    {"--save-scales", !request.save_scales.empty()}}) {
    if (given && !in_int8) throw InvalidInput(fmt::format("{} needs --precision int8", flag));
  }
  if (!request.scales.empty() && !request.sweep.calibration.empty()) {
    throw InvalidInput("give --scales or --calibrate, not both");
  }
  if (models != 1 && !(request.scales.empty() && request.save_scales.empty())) {
    throw InvalidInput("--scales and --save-scales need exactly one --model");
  }
  if (!request.save_scales.empty() && request.sweep.input_sizes.size() > 1) {
    throw InvalidInput("--save-scales needs one --input-size, since each is calibrated by itself");
  }
  if (request.sweep.budget && request.sweep.budget->max_accuracy_loss &&
      request.sweep.data.empty()) {
    throw InvalidInput("--max-accuracy-loss needs --data, to measure the loss on");
  }
}

std::vector<std::filesystem::path> input_files(const Request& request,
                                               const std::vector<Model>& models) {
  std::vector<std::filesystem::path> files = request.sweep.images;
  for (const Model& model : models) {
    std::ranges::copy(model.files(), std::back_inserter(files));
  }
  for (const auto& path : {request.input, request.labels, request.scales, request.sweep.data,
                           request.sweep.calibration, request.model.tuning_file}) {
    if (!path.empty()) files.push_back(path);
  }
  if (!request.sweep.data.empty()) files.push_back(request.sweep.data / "labels.csv");
  std::vector<std::filesystem::path> checkpoints(request.models.begin(), request.models.end());
  if (!request.model.weights.empty()) {
    files.push_back(request.model.weights);
    checkpoints = {request.model.weights};
  }
  for (const std::filesystem::path& checkpoint : checkpoints) {
    std::error_code not_a_folder;
    for (const auto& entry : std::filesystem::directory_iterator(checkpoint, not_a_folder)) {
      const std::string name = entry.path().filename();
      if (name.find(".safetensors") != std::string::npos || name.ends_with("config.json")) {
        files.push_back(entry.path());
      }
    }
  }
  return files;
}

}  // namespace

int run_sweep(Request request, const std::string& command) {
  SweepOptions& sweep = request.sweep;
  const std::vector<std::string> names = model_names(request.models);
  if (!request.model.weights.empty() && names.size() != 1) {
    throw InvalidInput("--weights needs exactly one --model, the one that they belong to");
  }
  if (!request.input.empty() && !sweep.images.empty()) {
    throw InvalidInput("give --input or --image, not both");
  }
  if (request.fail_over_budget && !sweep.budget && sweep.rates.empty()) {
    throw InvalidInput(
        "--fail-over-budget needs a budget, such as --latency-budget-ms, or a --rate");
  }
  check_int8_flags(request, names.size());
  if (!request.scales.empty()) request.model.scales = Int8Scales::load(request.scales);
  const std::vector<Model> models = load_models(names, request);
  if (!request.input.empty()) sweep.inputs = load_inputs(request.input, models[0]);
  if (!request.save_output.empty()) require_one_configuration(sweep, models);
  const Outputs outputs(request.outputs, input_files(request, models),
                        {request.save_output, request.save_scales});

  int status = kDone;
  std::string saved_output;
  sweep.stop = &catch_stop_signals();
  sweep.on_failure = [&](const Error& error) { status = std::max(status, status_of(error)); };
  sweep.on_warning = print_warning;
  if (!request.save_output.empty()) {
    sweep.on_outputs = [&](const Result&, const NamedTensors& tensors) {
      saved_output = serialize_safetensors({tensors.begin(), tensors.end()});
    };
  }
  std::string saved_scales;
  sweep.on_scales = [&](const Model&, const Int8Scales& scales) {
    saved_scales = scales.to_json();
  };
  Report report = [&] {
    const ProgressLine line;
    sweep.on_progress = [&](const SweepProgress& progress) { line.show(progress); };
    return profile(models, sweep);
  }();
  report.command = command;
  for (Result& result : report.results) {
    std::ranges::copy(request.passed_on, std::back_inserter(result.reproduction->arguments));
  }

  bool written = saved_output.empty() || write_output(request.save_output, saved_output);
  if (!request.save_scales.empty()) {
    if (saved_scales.empty())
      print_error(request.save_scales + ": is not written, since nothing was quantised");
    written = !saved_scales.empty() && write_output(request.save_scales, saved_scales) && written;
  }
  const bool all_failed = report.results.empty() && stop_status() == 0;
  if (!all_failed) written = outputs.write(report) && written;
  if (!report.failures.empty()) {
    const Failure& first = report.failures.front();
    const size_t more = report.failures.size() - 1;
    print_error(fmt::format("{}: {}{}", first.model, first.error,
                            more > 0 ? fmt::format(" (and {} more failed)", more) : ""));
  }
  if (stop_status() != 0) return stop_status();
  if (status != kDone) return status;
  if (request.fail_over_budget && is_over_budget(report)) return kRegression;
  return written ? kDone : kBadInput;
}

}  // namespace tenscope::cli
