#include "reproduction.hpp"

#include <fmt/format.h>

#include "tenscope/detail/budget.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/detail/text.hpp"

namespace tenscope::detail {
namespace {

// Members are added in the order of their declarations, as designated initialisers must be.
class OptionList {
 public:
  OptionList(std::vector<std::string>& arguments, std::vector<std::string>& members)
      : arguments_(arguments), members_(members) {}

  void flag(std::string_view name, std::string value) {
    arguments_.emplace_back(name);
    arguments_.push_back(std::move(value));
  }

  void member(std::string_view name, std::string_view source) {
    members_.push_back(fmt::format(".{} = {}", name, source));
  }

  /// Unless the value is the usual one.
  void text(std::string_view flag_name, std::string_view name, const std::string& value,
            std::string_view usual = "") {
    if (value == usual) return;
    flag(flag_name, value);
    member(name, string_literal(value));
  }

  template <class Number>
  void number(std::string_view flag_name, std::string_view name, std::optional<Number> value) {
    if (!value) return;
    flag(flag_name, fmt::to_string(*value));
    member(name, fmt::to_string(*value));
  }

  template <class Number>
  void list_of_one(std::string_view flag_name, std::string_view name, Number value) {
    flag(flag_name, fmt::to_string(value));
    member(name, fmt::format("{{{}}}", value));
  }

  void toggle(std::string_view flag_name, std::string_view name, bool is_on) {
    if (!is_on) return;
    arguments_.emplace_back(flag_name);
    member(name, "true");
  }

 private:
  std::vector<std::string>& arguments_;
  std::vector<std::string>& members_;
};

void add_model_options(Reproduction& all, const ModelOptions& options) {
  OptionList list(all.arguments, all.model_options);
  const bool cpu = Device::parse(options.device).is_cpu();
  list.text("--weights", "weights", options.weights);
  list.number("--seed", "seed", options.seed != 0 ? std::optional(options.seed) : std::nullopt);
  list.text("--device", "device", options.device, "cpu");
  if (cpu) list.text("--kernels", "kernels", options.kernels, "tuned");
  list.text("--precision", "precision", options.precision, "fp32");
  if (cpu) list.number("--threads", "threads", std::optional(options.threads));
  list.toggle("--eager", "eager", options.eager);
  if (options.scales && options.precision == "int8") list.member("scales", "scales");
  list.toggle("--tune", "tune", options.tune);
  list.text("--tuning-file", "tuning_file", options.tuning_file);
  if (!options.custom_ops.empty()) list.member("custom_ops", "custom_ops");
}

void add_shapes(OptionList& list, const NamedShapes& shapes, const Signature& signature) {
  std::vector<std::string> entries;
  for (const auto& [name, shape] : shapes) {
    if (!signature.knows(name)) continue;
    list.flag("--shape", fmt::format("{}={}", name, fmt::join(shape, "x")));
    entries.push_back(fmt::format("{{{}, {{{}}}}}", string_literal(name), fmt::join(shape, ", ")));
  }
  if (!entries.empty()) list.member("shapes", fmt::format("{{{}}}", fmt::join(entries, ", ")));
}

void add_photos(OptionList& list, const std::vector<std::filesystem::path>& photos) {
  std::vector<std::string> literals;
  for (const std::filesystem::path& photo : photos) {
    list.flag("--image", photo);
    literals.push_back(string_literal(photo.native()));
  }
  if (!literals.empty()) list.member("images", fmt::format("{{{}}}", fmt::join(literals, ", ")));
}

}  // namespace

Reproduction reproduction_of(const Configuration& configuration, const SweepOptions& sweep,
                             std::optional<double> rate) {
  const Model& model = *configuration.model;
  Reproduction all{.model = ModelAccess::network(model).source};
  OptionList list(all.arguments, all.sweep_options);
  list.flag("--model", all.model);
  add_model_options(all, configuration.options);
  list.list_of_one("--batch-sizes", "batch_sizes", configuration.batch);
  if (configuration.concurrency > 1) {
    list.list_of_one("--concurrency", "concurrency", configuration.concurrency);
  }
  const InputSizes& sizes = configuration.inputs->asked();
  if (const auto size = sizes.image) {
    list.flag("--input-size", size->height == size->width
                                  ? fmt::to_string(size->height)
                                  : fmt::format("{}x{}", size->height, size->width));
    list.member("input_size", fmt::format("Size2d({}, {})", size->height, size->width));
  }
  if (sweep.input.defined()) list.member("input", "input");
  add_photos(list, sweep.images);
  add_shapes(list, sizes.shapes, ModelAccess::signature(model));
  if (!sweep.inputs.empty()) list.member("inputs", "inputs");
  list.text("--data", "data", sweep.data);
  if (configuration.options.precision == "int8" && !ModelAccess::network(model).quantized) {
    list.text("--calibrate", "calibration", sweep.calibration);
  }
  if (rate) list.list_of_one("--rate", "rates", *rate);
  if (all.model.empty() || !configuration.options.custom_ops.empty()) all.arguments.clear();
  if (sweep.budget) set_budget(all, *sweep.budget);
  if (ModelAccess::network(model).has_users_preprocessing) {
    all.model_calls.emplace_back(".with_preprocessing(preprocessing)");
  }
  return all;
}

}  // namespace tenscope::detail
