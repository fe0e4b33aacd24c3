#include "tenscope/model.hpp"

#include <fmt/format.h>

#include <memory_resource>

#include "tenscope/detail/devices.hpp"
#include "tenscope/detail/executor.hpp"
#include "tenscope/detail/signature.hpp"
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
  if (network.imported) {
    return std::make_shared<Executor>(network.imported->forward, std::move(backend), options.eager);
  }
  return std::make_shared<Executor>(network.forward, std::move(backend), options.eager);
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

void check_inputs(const Signature& signature, Inputs inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined()) signature.check_input(i, type_of(inputs[i]));
  }
}

void require_defined_outputs(Inputs outputs) {
  if (!std::ranges::all_of(outputs, &Tensor::defined)) {
    throw InvalidInput("the output is an undefined tensor");
  }
}

}  // namespace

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
      signature_(std::make_shared<Signature>(*network_)),
      options_(options),
      executor_(make_executor(*network_, options)) {}

const std::string& Model::name() const { return network_->name; }

Model Model::with_name(std::string name) const {
  Network network = *network_;
  network.name = std::move(name);
  return {std::move(network), options_};
}

std::vector<std::filesystem::path> Model::files() const {
  return network_->imported ? network_->imported->files : std::vector<std::filesystem::path>();
}

int64_t Model::parameters() const { return network_->parameters; }
const std::vector<std::string>& Model::labels() const { return network_->labels; }
const Preprocessing& Model::preprocessing() const { return network_->preprocessing; }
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
  check_inputs(*signature_, {&input, 1});
  return executor_->run(input, {});
}

void Model::run(const Tensor& input, const Tensor& output) const {
  signature_->require_single("run_named");
  check_inputs(*signature_, {&input, 1});
  require_defined_outputs({&output, 1});
  executor_->run(input, output);
}

void Model::prepare_named(const NamedShapes& largest, int callers) const {
  if (callers < 1 || callers > kMostCallers) {
    throw InvalidInput(fmt::format("the number of callers is {}, but must be from 1 to {}", callers,
                                   kMostCallers));
  }
  const Signature::Types types = types_of(*signature_, largest);
  std::vector<Signature::Types> alternatives = {types};
  executor_->prepare_all(alternatives, callers);  // fails, if it will, before the rest is planned
  if (!options_.eager && !signature_->fixed_batch()) {
    const int64_t most = std::min(signature_->batch_of(types) - 1, kMostPreparedBatches);
    for (int64_t batch = 1; batch <= most; ++batch) {
      alternatives.push_back(signature_->with_batch(types, batch));
    }
  }
  executor_->prepare_all(alternatives, callers);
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
  check_inputs(*signature_, sources);
  std::vector<Tensor> results(output_names().size());
  executor_->run_all(sources, results);
  NamedTensors outputs;
  for (size_t i = 0; i < results.size(); ++i) outputs[output_names()[i]] = std::move(results[i]);
  return outputs;
}

void Model::run_named(const NamedTensors& inputs, const NamedTensors& outputs) const {
  // On the stack for all but the largest signatures, so that the run allocates nothing.
  alignas(Tensor) std::array<std::byte, 64 * sizeof(Tensor)> room;
  std::pmr::monotonic_buffer_resource stack(room.data(), room.size());
  std::pmr::vector<Tensor> sources(&stack);
  std::pmr::vector<Tensor> results(&stack);
  append_in_order(inputs, input_names(), "input", sources);
  append_in_order(outputs, output_names(), "output", results);
  check_inputs(*signature_, sources);
  require_defined_outputs(results);
  executor_->run_all(sources, results);
}

}  // namespace tenscope
