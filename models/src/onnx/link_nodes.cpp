// From names to numbers, and from the file's order of nodes to one that can run.
#include <unordered_map>
#include <unordered_set>

#include "onnx/errors.hpp"
#include "onnx/model_file.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr int kNoNode = -1;

// Gives the node that makes each value.
std::vector<int> number_values(ModelFile& model) {
  std::unordered_map<std::string_view, int> numbers;
  std::vector<int> makers;
  const auto define = [&](const std::string& name, int maker) {
    if (!numbers.emplace(name, makers.size()).second) {
      refuse("the graph defines the value {} twice", in_quotes(name));
    }
    makers.push_back(maker);
    return static_cast<int>(makers.size() - 1);
  };
  for (Port& input : model.inputs) input.value = define(input.name, kNoNode);
  for (const StoredTensor& tensor : model.initializers) define(tensor.name, kNoNode);
  for (int index = 0; index < std::ssize(model.nodes); ++index) {
    for (Link& output : model.nodes[index].outputs) {
      if (!output.name.empty()) output.value = define(output.name, index);
    }
  }

  const auto resolve = [&](Link& link) {
    const auto found = numbers.find(link.name);
    if (found != numbers.end()) link.value = found->second;
    return found != numbers.end();
  };
  for (Node& node : model.nodes) {
    for (Link& input : node.inputs) {
      if (input.name.empty() || resolve(input)) continue;
      refuse("node {} reads {}, which nothing defines", node.label(), in_quotes(input.name));
    }
  }
  for (Port& output : model.outputs) {
    if (!resolve(output)) refuse("nothing defines the output {}", in_quotes(output.name));
  }
  return makers;
}

// A depth-first walk from each node in turn, so that nodes which are in order stay in it.
std::vector<int> running_order(const std::vector<Node>& nodes, const std::vector<int>& makers) {
  enum class State : uint8_t { unseen, open, placed };
  struct Visit {
    int node;
    size_t next_input = 0;
  };
  std::vector<State> states(nodes.size());
  std::vector<Visit> stack;
  std::vector<int> order;
  const auto enter = [&](int node) {
    if (node == kNoNode || states[node] == State::placed) return;
    if (states[node] == State::open) {
      refuse("the graph has a cycle: node {} depends on its own output", nodes[node].label());
    }
    states[node] = State::open;
    stack.push_back({node});
  };
  for (int root = 0; root < std::ssize(nodes); ++root) {
    for (enter(root); !stack.empty();) {
      Visit& visit = stack.back();
      if (visit.next_input < nodes[visit.node].inputs.size()) {
        const int value = nodes[visit.node].inputs[visit.next_input++].value;
        if (value >= 0) enter(makers[value]);
      } else {
        states[visit.node] = State::placed;
        order.push_back(visit.node);
        stack.pop_back();
      }
    }
  }
  return order;
}

void drop_unneeded(ModelFile& model) {
  std::vector<bool> needed(model.values);
  const auto is_needed = [&](const Link& link) { return link.value >= 0 && needed[link.value]; };
  for (const Port& output : model.outputs) needed[output.value] = true;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_needed)) node->inputs = node->outputs = {};
    for (const Link& input : node->inputs) {
      if (input.value >= 0) needed[input.value] = true;
    }
  }
  std::erase_if(model.nodes, [](const Node& node) { return node.outputs.empty(); });
}

void drop_repeated_ports(ModelFile& model) {
  std::unordered_set<std::string> names;
  std::erase_if(model.outputs, [&](const Port& port) { return !names.insert(port.name).second; });
  names.clear();
  for (const StoredTensor& tensor : model.initializers) names.insert(tensor.name);
  std::erase_if(model.inputs, [&](const Port& port) { return names.contains(port.name); });
}

}  // namespace

void link_nodes(ModelFile& model) {
  drop_repeated_ports(model);
  const std::vector<int> makers = number_values(model);
  model.values = static_cast<int>(makers.size());
  std::vector<Node> ordered;
  ordered.reserve(model.nodes.size());
  for (const int index : running_order(model.nodes, makers)) {
    ordered.push_back(std::move(model.nodes[index]));
  }
  model.nodes = std::move(ordered);
  drop_unneeded(model);
}

}  // namespace tenscope::detail::onnx
