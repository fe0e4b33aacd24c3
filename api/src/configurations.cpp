#include "configurations.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/model_access.hpp"

namespace tenscope::detail {
namespace {

constexpr int kMostCallers = 1024;

template <class T>
void require_at_least(std::string_view name, T value, T least) {
  if (value < least) {
    throw InvalidInput(fmt::format("{} is {}, but must be at least {}", name, value, least));
  }
}

void check_numbers(const SweepOptions& options) {
  for (const auto* sizes : {&options.batch_sizes, &options.default_batch_sizes}) {
    for (const int64_t size : *sizes) require_at_least<int64_t>("the batch size", size, 1);
  }
  for (const int threads : options.threads) require_at_least("the thread count", threads, 1);
  for (const int callers : options.concurrency) {
    if (callers < 1 || callers > kMostCallers) {
      throw InvalidInput(
          fmt::format("the concurrency is {}, but must be from 1 to {}", callers, kMostCallers));
    }
  }
  require_at_least<int64_t>("the number of warm-up runs", options.warmup.value_or(0), 0);
  require_at_least<int64_t>("the number of iterations", options.iterations.value_or(1), 1);
  for (const double rate : options.rates) {
    if (rate >= 0.001 && rate <= 1e9) continue;
    throw InvalidInput(
        fmt::format("the rate is {} requests a second, but must be from 0.001 to 1e9", rate));
  }
  if (const auto time = options.max_time_s; time && !(std::isfinite(*time) && *time >= 0)) {
    throw InvalidInput(fmt::format("the sampling time is {} s, but must be 0 or more", *time));
  }
  if (options.budget) check_budget(*options.budget);
}

/// `values` without repeats, or `fallback` if there are none.
template <class T>
std::vector<T> listed(const std::vector<T>& values, std::vector<T> fallback) {
  if (values.empty()) return fallback;
  std::vector<T> distinct;
  for (const T& value : values) {
    if (std::ranges::find(distinct, value) == distinct.end()) distinct.push_back(value);
  }
  return distinct;
}

std::vector<std::string> device_names(const SweepOptions& options, const ModelOptions& own) {
  std::vector<std::string> names;
  for (const std::string& name : listed(options.devices, {own.device})) {
    if (name != "all") {
      names.push_back(to_string(Device::parse(name)));
      continue;
    }
    for (const DeviceStatus& device : list_devices()) {
      if (device.available) names.push_back(device.name);
    }
  }
  return listed(names, {});
}

class AgendaMaker {
 public:
  AgendaMaker(const Model& model, bool is_alone, const SweepOptions& options, Agenda& agenda)
      : model_(model), own_(ModelAccess::options(model)), options_(options), agenda_(agenda) {
    std::vector<Failure> refused;
    for (const InputSizes& sizes : input_sizes_of(options)) {
      try {
        add_inputs(std::make_shared<ModelInputs>(model, options, sizes));
      } catch (const InvalidInput& error) {
        refused.push_back({model.name(), "", std::nullopt, error.what()});
      }
    }
    if (inputs_.empty())
      throw InvalidInput((is_alone ? "" : model.name() + ": ") + refused.front().error);
    agenda.skipped.insert(agenda.skipped.end(), refused.begin(), refused.end());
  }

  void add_device(const std::string& device) {
    const bool cpu = Device::parse(device).is_cpu();
    const std::vector<std::string> own_kernels = {own_.kernels};
    const std::vector<int> own_threads = {own_.threads};
    std::vector<std::string> precisions = listed(options_.precisions, {own_.precision});
    if (ModelAccess::network(model_).quantized) std::ranges::replace(precisions, "fp32", "int8");
    for (const std::string& precision : listed(precisions, {})) {
      for (const std::string& kernels : cpu ? listed(options_.kernels, own_kernels) : own_kernels) {
        for (const int threads : cpu ? listed(options_.threads, own_threads) : own_threads) {
          if (const auto resolved = resolve({device, kernels, precision, threads}))
            add(*resolved, cpu);
        }
      }
    }
  }

 private:
  // Sizes that concern only other models come to the same inputs.
  void add_inputs(std::shared_ptr<const ModelInputs> inputs) {
    const auto sample = [](const auto& it) { return it->types(it->own_batch().value_or(1)); };
    if (std::ranges::count(inputs_, sample(inputs), sample) > 0) return;
    check_sample(*inputs);
    inputs_.push_back(std::move(inputs));
  }

  // A model that can take none of the inputs says so now. One that no memory could hold, or whose
  // fixed batch is only one of those asked for, fails later, by itself.
  void check_sample(const ModelInputs& inputs) const {
    const std::vector<int64_t>& asked = options_.batch_sizes;
    int64_t batch = inputs.own_batch().value_or(1);
    if (ModelAccess::signature(model_).fixed_batch() && !asked.empty() &&
        std::ranges::count(asked, batch) == 0) {
      batch = asked[0];
    }
    try {
      // In int8 it may have no scales yet, and this plan is not worth tuning.
      const Model planned =
          own_.precision == "int8" || own_.tune ? Model(ModelAccess::network(model_), {}) : model_;
      ModelAccess::executor(planned).known_output_types(inputs.types(batch));
    } catch (const OutOfMemory&) {
      return;
    }
  }

  std::optional<ContextOptions> resolve(const ContextOptions& wanted) {
    std::vector<Failure>* list = &agenda_.failures;
    try {
      make_backend({wanted.device, wanted.kernels, "fp32", wanted.threads});
      list = &agenda_.skipped;
      ContextOptions resolved = make_backend(wanted)->options();
      require_runnable(
          ModelAccess::network(model_),
          {.device = resolved.device, .precision = resolved.precision, .eager = own_.eager});
      return resolved;
    } catch (const Unavailable& error) {
      const auto same = [&](const Failure& known) {
        return known.model == model_.name() && known.error == error.what();
      };
      if (std::ranges::none_of(*list, same)) {
        list->push_back({model_.name(), wanted.device, std::nullopt, error.what()});
      }
      return std::nullopt;
    }
  }

  std::vector<int64_t> default_batch_sizes(const ModelInputs& inputs, bool cpu) const {
    if (const auto batch = inputs.own_batch()) return {*batch};
    return listed(options_.default_batch_sizes,
                  cpu ? std::vector<int64_t>{1, 4} : std::vector<int64_t>{1, 8, 32, 128});
  }

  void add(const ContextOptions& resolved, bool cpu) {
    ModelOptions options = own_;
    options.device = resolved.device;
    options.kernels = resolved.kernels;
    options.precision = resolved.precision;
    options.threads = resolved.threads;
    for (const int concurrency : listed(options_.concurrency, {1})) {
      for (const std::shared_ptr<const ModelInputs>& inputs : inputs_) {
        for (const int64_t batch :
             listed(options_.batch_sizes, default_batch_sizes(*inputs, cpu))) {
          agenda_.configurations.push_back({&model_, options, inputs, batch, concurrency});
        }
      }
    }
  }

  const Model& model_;
  const ModelOptions& own_;
  const SweepOptions& options_;
  Agenda& agenda_;
  std::vector<std::shared_ptr<const ModelInputs>> inputs_;
};

}  // namespace

std::string Configuration::description() const {
  std::string text = fmt::format("{}, {}, batch {}", model->name(), options.device, batch);
  if (const auto size = inputs->asked().image)
    text += fmt::format(", {}x{}", size->height, size->width);
  for (const auto& [name, shape] : inputs->asked().shapes) {
    text += fmt::format(", {}={}", name, fmt::join(shape, "x"));
  }
  if (Device::parse(options.device).is_cpu()) {
    text += fmt::format(", {} thread{}, {}", options.threads, options.threads == 1 ? "" : "s",
                        options.kernels);
  }
  if (options.device != "cpu" || options.precision != "fp32") text += ", " + options.precision;
  return concurrency > 1 ? fmt::format("{}, {} callers", text, concurrency) : text;
}

Failure Configuration::failure(std::string error) const {
  return {model->name(), options.device, batch, std::move(error), options.precision};
}

Agenda make_agenda(const std::vector<Model>& models, const SweepOptions& options) {
  if (models.empty()) throw InvalidInput("there is no model to profile");
  check_numbers(options);
  check_input_options(models, options);
  Agenda agenda;
  for (const Model& model : models) {
    AgendaMaker maker(model, models.size() == 1, options, agenda);
    for (const std::string& device : device_names(options, ModelAccess::options(model))) {
      maker.add_device(device);
    }
  }
  if (agenda.configurations.empty()) {
    throw Unavailable((agenda.failures.empty() ? agenda.skipped : agenda.failures).front().error);
  }
  return agenda;
}

}  // namespace tenscope::detail
