#include "onnx/agenda.hpp"

#include <unordered_map>

namespace tenscope::detail::onnx {
namespace {

Slot slot_of(std::optional<Value> value) {
  return std::make_shared<std::optional<Value>>(std::move(value));
}

}  // namespace

bool Task::is_ready() const {
  const auto is_filled = [](const Slot& slot) { return !slot || slot->has_value(); };
  return std::ranges::all_of(inputs, is_filled) && std::ranges::all_of(returned, is_filled);
}

std::vector<Slot> Agenda::enter(const Body& graph, std::vector<Value> arguments,
                                std::span<const Slot> captured) {
  std::vector<Slot> slots;
  slots.reserve(graph.values);
  for (Value& argument : arguments) slots.push_back(slot_of(std::move(argument)));
  for (const StoredTensor& tensor : graph.initializers) slots.push_back(slot_of(tensor.value));
  slots.resize(graph.values);
  for (size_t i = 0; i < captured.size(); ++i) slots[graph.captures[i].value] = captured[i];
  const auto at = [&](int value) -> Slot {
    if (value < 0) return nullptr;
    if (!slots[value]) slots[value] = slot_of(std::nullopt);
    return slots[value];
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    Task& task = tasks.emplace_front(Task{&*node});
    for (const int value : node->reads) task.inputs.push_back(at(value));
    for (const Link& output : node->outputs) task.outputs.push_back(at(output.value));
  }
  std::vector<Slot> results;
  results.reserve(graph.outputs.size());
  for (const Port& output : graph.outputs) results.push_back(at(output.value));
  return results;
}

Agenda Agenda::mapped(FunctionRef<Tensor(const Tensor&)> change) const {
  const auto change_value = [&](Value& value) {
    value.tensor = change(value.tensor);
    if (!value.sequence) return;
    for (Tensor& tensor : *value.sequence) tensor = change(tensor);
  };
  std::unordered_map<const void*, Slot> copies;
  const auto copy_all = [&](std::vector<Slot>& slots) {
    for (Slot& slot : slots) {
      if (!slot) continue;
      Slot& copy = copies[slot.get()];
      if (!copy) {
        copy = slot_of(*slot);
        if (std::optional<Value>& value = *copy) change_value(*value);
      }
      slot = copy;
    }
  };
  Agenda result = *this;
  for (Task& task : result.tasks) {
    for (auto* slots : {&task.inputs, &task.outputs, &task.returned}) copy_all(*slots);
    std::ranges::for_each(task.progress.kept, change_value);
  }
  copy_all(result.outputs);
  return result;
}

}  // namespace tenscope::detail::onnx
