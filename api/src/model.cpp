#include "tenscope/model.hpp"

#include <fmt/format.h>

#include <memory_resource>

#include "choice_store.hpp"
#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/image_file.hpp"
#include "tenscope/detail/model_access.hpp"
#include "tenscope/error.hpp"

namespace tenscope {
namespace {

using namespace detail;

// Each prepared batch size has a plan of its own, which takes time and memory.
constexpr int64_t kMostPreparedBatches = 1024;
constexpr int kMostCallers = 1024;

std::shared_ptr<Executor> make_executor(const Network& network, const ModelOptions& options) {
  auto backend =
      make_backend({options.device, options.kernels, options.precision, options.threads});
  require_runnable(network, options);
  if (options.tune && backend->device().is_cpu() && options.kernels != "blas") {
    backend = make_tuned_backend(backend->options(), open_choice_store(options.tuning_file));
  }
  GraphPass pass;
  if (options.precision == "int8" && !network.quantized) {
    const auto quantizer =
        std::make_shared<Quantizer>(options.scales ? ModelAccess::table(*options.scales) : nullptr);
    pass = [quantizer](const Graph& fused) { return (*quantizer)(fused); };
  }
  return std::make_shared<Executor>(network.staging(), std::move(backend), options.eager,
                                    std::move(pass));
}

Signature::Types types_of(const Signature& signature, const NamedShapes& named) {
  std::vector<Shape> shapes;
  append_in_order(named, signature.input_names(), "input", shapes);
  Signature::Types types;
  for (const DeclaredInput& input : signature.inputs()) {
    types.push_back({input.dtype, shapes[types.size()]});
  }
  signature.check(types);
  return types;
}

void require_distinct(std::string_view role, std::vector<std::string> names) {
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    throw InvalidInput(fmt::format("two {}s are named {}", role, in_quotes(*twice)));
  }
}

DeclaredInput declaration_of(const ModelInput& input) {
  if (std::ssize(input.shape) > Shape::kMaxRank) {
    throw InvalidInput(
        fmt::format("the input {} has more than {} axes", in_quotes(input.name), Shape::kMaxRank));
  }
  std::vector<DeclaredInput::Dimension> dimensions;
  dimensions.reserve(input.shape.size());
  for (const InputAxis& axis : input.shape) {
    if (axis.size < -1)
      throw InvalidInput(
          fmt::format("the input {} has an axis of size {}", in_quotes(input.name), axis.size));
    dimensions.push_back({axis.size, axis.name});
  }
  return {input.name, input.dtype, std::move(dimensions), input.index_limit};
}

void require_one_size_for_each_name(std::span<const ModelInput> declared, Inputs given) {
  std::map<std::string_view, int64_t> sizes;
  for (size_t i = 0; i < declared.size(); ++i) {
    for (int axis = 0; axis < given[i].rank(); ++axis) {
      const std::string& name = declared[i].shape[axis].name;
      const int64_t size = given[i].size(axis);
      if (const int64_t first = sizes.emplace(name, size).first->second;
          first != size && !name.empty()) {
        throw InvalidInput(fmt::format("the axis {} is {} in the input {}, but was {} before it",
                                       in_quotes(name), size, in_quotes(declared[i].name), first));
      }
    }
  }
}

Network own_network(std::string name, const ModelOptions& options) {
  if (!options.weights.empty()) {
    throw InvalidInput("a model of your own gets its weights from its layers, not from options");
  }
  return {.name = std::move(name), .weights_source = "the application"};
}

Network with_function(Network network, std::function<Tensor(const Tensor&)> function) {
  network.set_function(std::move(function));
  return network;
}

Network with_signature(Network network, const std::vector<ModelInput>& inputs,
                       std::vector<std::string> outputs, Forward forward) {
  std::vector<std::string> names;
  for (const ModelInput& input : inputs) {
    network.inputs.push_back(declaration_of(input));
    names.push_back(input.name);
  }
  require_distinct("input", std::move(names));
  require_distinct("output", outputs);
  if (outputs.empty()) throw InvalidInput("a model needs at least one output");
  const size_t count = outputs.size();
  network.outputs = std::move(outputs);
  if (!forward) return network;  // which the executor refuses
  network.forward = [forward = std::move(forward), inputs, count,
                     name = network.name](Inputs given) {
    require_one_size_for_each_name(inputs, given);
    std::vector<Tensor> results = forward(given);
    if (results.size() != count) {
      throw InvalidInput(
          fmt::format("{} names {} outputs, but gave {}", name, count, results.size()));
    }
    return results;
  };
  return network;
}

// A model is always captured before it runs eagerly, so `inner` knows by then if it gets the outer
// one's values. If it only gets ordinary data, it runs by its own plan and options.
bool is_part_of_another_model(Executor& inner, Inputs inputs) {
  if (std::ranges::any_of(inputs, [](const Tensor& input) { return symbol_id(input) >= 0; })) {
    inner.is_nested = true;
    return true;
  }
  return inner.is_nested &&
         std::ranges::any_of(inputs, Runtime::is_running_eagerly, &Tensor::device);
}

void require_defined_outputs(Inputs outputs) {
  if (!std::ranges::all_of(outputs, &Tensor::defined)) {
    throw InvalidInput("the output is an undefined tensor");
  }
}

}  // namespace

void detail::require_runnable(const Network& network, const ModelOptions& options) {
  if (network.quantized && !Device::parse(options.device).is_cpu()) {
    throw Unavailable(fmt::format("{} is quantised, and int8 runs on the CPU only", network.name));
  }
  if (options.precision == "int8" && options.eager && !network.quantized) {
    throw Unavailable("int8 needs a plan, and so cannot run eagerly");
  }
  if (options.tune && options.eager) {
    throw InvalidInput("tuning times the steps of a plan, and so cannot go with eager mode");
  }
  if (!options.tune && !options.tuning_file.empty()) {
    throw InvalidInput("a tuning file is named, but tuning is off");
  }
}

Model::Model(std::string name, std::function<Tensor(const Tensor&)> forward,
             const ModelOptions& options)
    : Model(with_function(own_network(std::move(name), options), std::move(forward)), options) {}

Model::Model(std::string name, const std::vector<ModelInput>& inputs,
             std::vector<std::string> outputs, Forward forward, const ModelOptions& options)
    : Model(with_signature(own_network(std::move(name), options), inputs, std::move(outputs),
                           std::move(forward)),
            options) {}

Model::Model(detail::Network network, const ModelOptions& options)
    : network_(std::make_shared<detail::Network>(std::move(network))),
      signature_(std::make_shared<Signature>(*network_)),
      options_(options),
      executor_(make_executor(*network_, options)) {}

const std::string& Model::name() const { return network_->name; }

Model Model::with_name(std::string name) const {
  Network network = *network_;
  network.name = std::move(name);
  return {std::move(network), options_};
}

Model Model::with_preprocessing(const Preprocessing& preprocessing) const {
  check_images({}, preprocessing);
  Network network = *network_;
  network.preprocessing = preprocessing;
  network.preprocessing_warnings.clear();
  network.has_users_preprocessing = true;
  return {std::move(network), options_};
}

Model Model::with_labels(std::vector<std::string> labels) const {
  Network network = *network_;
  network.labels = std::move(labels);
  return {std::move(network), options_};
}

std::vector<std::filesystem::path> Model::files() const { return network_->files; }

int64_t Model::parameters() const { return network_->parameters; }
const std::vector<std::string>& Model::labels() const { return network_->labels; }
const Preprocessing& Model::preprocessing() const { return network_->preprocessing; }
std::vector<std::string> Model::warnings() const {
  std::vector<std::string> all = executor_->backend()->warnings();
  all.insert(all.end(), network_->warnings.begin(), network_->warnings.end());
  return all;
}
const std::vector<std::string>& Model::input_names() const { return signature_->input_names(); }
const std::vector<std::string>& Model::output_names() const { return signature_->output_names(); }

std::vector<DType> Model::input_dtypes() const {
  std::vector<DType> dtypes;
  for (const DeclaredInput& input : signature_->inputs()) dtypes.push_back(input.dtype);
  return dtypes;
}

void Model::prepare(const Shape& largest, int callers) const {
  if (input_names().size() != 1) signature_->require_single("prepare_named");
  prepare_named({{input_names()[0], largest}}, callers);
}

Shape Model::output_shape(const Shape& input) const {
  signature_->require_single("output_shapes");
  return output_shapes({{input_names()[0], input}}).begin()->second;
}

Tensor Model::run(const Tensor& input) const {
  signature_->require_single("run_named");
  Tensor output;
  run_in_order({&input, 1}, {&output, 1});
  return output;
}

void Model::run(const Tensor& input, const Tensor& output) const {
  signature_->require_single("run_named");
  Tensor result = output;
  require_defined_outputs({&result, 1});
  run_in_order({&input, 1}, {&result, 1});
}

void Model::prepare_named(const NamedShapes& largest, int callers) const {
  if (callers < 1 || callers > kMostCallers) {
    throw InvalidInput(fmt::format("the number of callers is {}, but must be from 1 to {}", callers,
                                   kMostCallers));
  }
  const Signature::Types types = types_of(*signature_, largest);
  std::vector<Signature::Types> alternatives = {types};
  executor_->prepare(alternatives, callers);  // fails, if it will, before the rest is planned
  if (!options_.eager && !signature_->fixed_batch()) {
    const int64_t most = std::min(signature_->batch_of(types) - 1, kMostPreparedBatches);
    for (int64_t batch = 1; batch <= most; ++batch) {
      alternatives.push_back(signature_->with_batch(types, batch));
    }
  }
  executor_->prepare(alternatives, callers);
}

NamedShapes Model::output_shapes(const NamedShapes& inputs) const {
  const Executor::Types types = executor_->output_types(types_of(*signature_, inputs));
  NamedShapes shapes;
  for (size_t i = 0; i < types.size(); ++i) shapes[output_names()[i]] = types[i].shape;
  return shapes;
}

NamedTensors Model::run_named(const NamedTensors& inputs) const {
  std::vector<Tensor> sources;
  append_in_order(inputs, input_names(), "input", sources);
  std::vector<Tensor> results(output_names().size());
  run_in_order(sources, results);
  NamedTensors outputs;
  for (size_t i = 0; i < results.size(); ++i) outputs[output_names()[i]] = std::move(results[i]);
  return outputs;
}

void Model::run_named(const NamedTensors& inputs, const NamedTensors& outputs) const {
  // On the stack for all but the largest signatures, so that the run allocates nothing.
  alignas(Tensor) std::array<std::byte, 64 * sizeof(Tensor)> buffer;
  std::pmr::monotonic_buffer_resource stack(buffer.data(), buffer.size());
  std::pmr::vector<Tensor> sources(&stack);
  std::pmr::vector<Tensor> results(&stack);
  append_in_order(inputs, input_names(), "input", sources);
  append_in_order(outputs, output_names(), "output", results);
  require_defined_outputs(results);
  run_in_order(sources, results);
}

void Model::run_in_order(Inputs inputs, std::span<Tensor> outputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].defined()) throw InvalidInput("the input is an undefined tensor");
    signature_->check_input(i, type_of(inputs[i]));
  }
  const bool has_destinations = std::ranges::any_of(outputs, &Tensor::defined);
  if (has_destinations || !is_part_of_another_model(*executor_, inputs))
    return executor_->run(inputs, outputs);

  const std::string outer_layer = current_origin({}, {}).layer;
  const OriginScope nested(OriginState{.prefix = outer_layer});
  std::ranges::move(network_->forward(inputs), outputs.begin());
}

}  // namespace tenscope
