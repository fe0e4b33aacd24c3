#include "onnx/lowering.hpp"

#include <unordered_map>
#include <unordered_set>

#include "onnx/agenda.hpp"
#include "onnx/errors.hpp"
#include "onnx/operators.hpp"
#include "onnx/tensor_math.hpp"
#include "tenscope/detail/optimize.hpp"

namespace tenscope::detail::onnx {
namespace {

// Loops are unrolled. A stage ends after this many of their nodes, so that one which never ends
// takes bounded memory and can be stopped.
constexpr int64_t kMostUnrolledNodes = 20'000;

const Storage* identity_of(const Tensor& symbol) { return TensorAccess::storage(symbol).get(); }

std::vector<Value> values_in(std::span<const Slot> slots) {
  std::vector<Value> values;
  values.reserve(slots.size());
  for (const Slot& slot : slots) values.push_back(slot ? slot->value_or(Value()) : Value());
  return values;
}

// What a stage leaves to the next. Its tensors are constants, and symbols of that stage.
struct Remainder {
  std::shared_ptr<const ModelFile> model;
  Agenda agenda;
  std::vector<Tensor> deciding = {};
  /// The next stage's inputs, but for its seed.
  std::vector<Tensor> carried = {};
};

class StageLowering {
 public:
  StageLowering(Remainder& work, Tensor seed) : work_(work), noise_{std::move(seed)} {}

  /// Lowers all the nodes that it can, and leaves the others on the agenda.
  void run() {
    std::deque<Task>& tasks = work_.agenda.tasks;
    std::deque<Task> waiting;
    while (!tasks.empty()) {
      Task task = std::move(tasks.front());
      tasks.pop_front();
      if (unrolled_ > kMostUnrolledNodes || !task.is_ready() || !lower(task)) {
        waiting.push_back(std::move(task));
      }
    }
    tasks = std::move(waiting);
  }

 private:
  // False if it has to wait.
  bool lower(Task& task) {
    const Node& node = *task.node;
    OriginState state = open_origin();
    state.layer = node.layer;
    state.node = &node.source;
    const OriginScope scope(state);
    try {
      const std::span<const Slot> inputs = std::span(task.inputs).first(node.inputs.size());
      const NodeCall call(node, work_.model->opset, values_in(inputs),
                          {&task.progress, values_in(task.returned), &noise_});
      const Operator& op = node.custom ? custom_operator() : *find_operator(node.op);
      if (call.has(0) && !op.accepts(call[0].dtype())) {
        refuse("the type {} is not supported for this op", to_string(call[0].dtype()));
      }
      finish(task, op.lower(call));
      return true;
    } catch (const Undecided& need) {
      if (need.value.defined() && wanted_.insert(identity_of(need.value)).second) {
        work_.deciding.push_back(need.value);
      }
      return false;
    } catch (const Error&) {
      rethrow_at(node.source.get());
    }
  }

  void finish(Task& task, Results results) {
    if (results.subgraph != nullptr)
      return call_subgraph(task, *results.subgraph, std::move(results.values));
    if (results.values.size() < task.outputs.size()) {
      refuse("it has {} outputs, but gives {}", task.outputs.size(), results.values.size());
    }
    for (size_t i = 0; i < task.outputs.size(); ++i) {
      if (task.outputs[i].use_count() <= 1) continue;
      results.values[i].tensor = with_short_expression(results.values[i].tensor);
      *task.outputs[i] = std::move(results.values[i]);
    }
  }

  void call_subgraph(Task& task, const Body& body, std::vector<Value> arguments) {
    require_count("the subgraph's list of inputs", body.inputs.size(), arguments.size());
    std::span<const Slot> captured = std::span(task.inputs).subspan(task.node->inputs.size());
    for (const Attribute& attribute : task.node->attributes) {
      if (attribute.graph.get() == &body) break;
      if (attribute.graph) captured = captured.subspan(attribute.graph->captures.size());
    }
    const std::vector<Slot> own(captured.begin(), captured.begin() + std::ssize(body.captures));
    if (task.progress.turns++ > 0) unrolled_ += 1 + std::ssize(body.nodes);
    Task& again = work_.agenda.tasks.emplace_front(std::move(task));
    again.returned = work_.agenda.enter(body, std::move(arguments), own);
  }

  Remainder& work_;
  NoiseSource noise_;
  std::unordered_set<const Storage*> wanted_;
  int64_t unrolled_ = 0;
};

std::vector<Tensor> model_outputs(const Remainder& work) {
  std::vector<Tensor> outputs;
  for (const Value& value : values_in(work.agenda.outputs)) {
    if (!value.tensor.defined()) {
      throw InvalidInput(fmt::format("{}: the output {} is no tensor",
                                     work.model->files[0].string(),
                                     in_quotes(work.model->outputs[outputs.size()].name)));
    }
    outputs.push_back(value.tensor);
  }
  return outputs;
}

// Finds the symbols that later nodes read, and gives the outputs of the stage.
std::vector<Tensor> cut(Remainder& rest, size_t inputs, Stage& stage) {
  std::unordered_set<const Storage*> seen;
  for (const Tensor& value : rest.deciding) seen.insert(identity_of(value));
  std::vector<Tensor> passed_on;
  rest.agenda.mapped([&](const Tensor& value) {
    if (const int id = symbol_id(value); id >= 0 && seen.insert(identity_of(value)).second) {
      (std::cmp_less(id, inputs) ? passed_on : rest.carried).push_back(value);
    }
    return value;
  });
  std::vector<Tensor> outputs = rest.deciding;
  outputs.insert(outputs.end(), rest.carried.begin(), rest.carried.end());
  stage.deciding = rest.deciding.size();
  stage.weight = std::ssize(rest.agenda.tasks) + std::ssize(seen) + std::ssize(rest.agenda.outputs);
  for (const Tensor& value : passed_on) {
    stage.passed_on.push_back(symbol_id(value));
    rest.carried.push_back(value);
  }
  return outputs;
}

Stage next_stage(const Remainder& earlier, Inputs decided);

// `start` gives the agenda for the stage's symbols.
Stage lower_stage(const std::shared_ptr<const ModelFile>& model,
                  const std::vector<TensorType>& inputs, bool has_seed,
                  FunctionRef<Agenda(Inputs)> start) {
  // A line of the importer would mean nothing to the model's author.
  const OriginScope no_line(OriginState{.where = Where{}});
  const auto rest = std::make_shared<Remainder>(Remainder{model});
  Stage stage;
  const auto graph = std::make_shared<const Graph>(simplify(capture(inputs, [&](Inputs symbols) {
    rest->agenda = start(symbols);
    StageLowering(*rest, has_seed ? symbols.back() : Tensor()).run();
    return rest->agenda.tasks.empty() ? model_outputs(*rest) : cut(*rest, symbols.size(), stage);
  })));
  stage.forward = [graph](Inputs values) { return replay(*graph, values); };
  if (!rest->agenda.tasks.empty()) {
    stage.next = [rest](Inputs decided) { return next_stage(*rest, decided); };
  }
  return stage;
}

Stage next_stage(const Remainder& earlier, Inputs decided) {
  std::vector<TensorType> types;
  types.reserve(earlier.carried.size() + 1);
  for (const Tensor& value : earlier.carried) types.push_back(type_of(value));
  types.push_back({DType::i64, {}});
  return lower_stage(earlier.model, types, true, [&](Inputs symbols) {
    std::unordered_map<const Storage*, Tensor> successors;
    for (size_t i = 0; i < decided.size(); ++i) {
      const std::byte* first = address_of(decided[i]);
      successors[identity_of(earlier.deciding[i])] =
          literal_constant(type_of(decided[i]), {first, first + decided[i].bytes()});
    }
    for (size_t i = 0; i < earlier.carried.size(); ++i) {
      successors[identity_of(earlier.carried[i])] = symbols[i];
    }
    return earlier.agenda.mapped([&](const Tensor& value) {
      return symbol_id(value) < 0 ? value : successors.at(identity_of(value));
    });
  });
}

}  // namespace

Stage lower_model(const std::shared_ptr<const ModelFile>& model,
                  const std::vector<TensorType>& inputs) {
  return lower_stage(model, inputs, false, [&](Inputs symbols) {
    Agenda agenda;
    agenda.outputs = agenda.enter(*model, {symbols.begin(), symbols.end()}, {});
    return agenda;
  });
}

}  // namespace tenscope::detail::onnx
