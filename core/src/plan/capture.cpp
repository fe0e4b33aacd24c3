#include "constant_storage.hpp"
#include "tenscope/detail/graph.hpp"
#include "tenscope/error.hpp"

namespace tenscope::detail {
namespace {

// Every value is row-major here. Layouts are chosen later, so views are kept as nodes.
class Capture final : public Tracer, public std::enable_shared_from_this<Capture> {
 public:
  Tensor add_call(Call call) override {
    for (Tensor& input : call.inputs) input = frozen(input);
    const TensorType type = call.output;
    auto symbol = std::make_shared<Symbol>(weak_from_this(), nodes.size(), Device{});
    nodes.push_back(std::move(call));
    return TensorAccess::dense(std::move(symbol), type, row_major(type.shape.rank()));
  }

  Tensor add_view(const Tensor& source, Tensor view, ViewFunction replay) override {
    const TensorType type{view.dtype(), view.shape()};
    return add_call({std::make_shared<ViewOp>(std::move(replay), type),
                     {source},
                     type,
                     {"view", std::string(current_layer()), {}}});
  }

  std::vector<Call> nodes;
};

}  // namespace

std::shared_ptr<Tracer> Symbol::tracer() const {
  if (auto tracer = tracer_.lock()) return tracer;
  throw InvalidInput("this tensor was kept from a model's capture, and holds no data");
}

int symbol_id(const Tensor& tensor) {
  const auto* symbol = storage_as<Symbol>(tensor);
  return symbol != nullptr ? symbol->id() : -1;
}

Graph capture(std::vector<Graph::Input> inputs,
              const std::function<std::vector<Graph::Output>(Inputs)>& model) {
  const auto tracer = std::make_shared<Capture>();
  std::vector<Tensor> symbols;
  symbols.reserve(inputs.size());
  for (const Graph::Input& input : inputs) {
    input.type.bytes();  // throws for a shape that cannot exist
    symbols.push_back(tracer->add_call({.output = input.type}));
  }
  std::vector<Graph::Output> outputs = model(symbols);
  for (Graph::Output& output : outputs) {
    if (!output.value.defined()) throw InvalidInput("the model returned an undefined tensor");
    output.value = frozen(output.value);
  }
  return {std::move(inputs), std::move(tracer->nodes), std::move(outputs)};
}

}  // namespace tenscope::detail
