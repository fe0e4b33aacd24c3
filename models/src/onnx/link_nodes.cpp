// From names to numbers, and from the file's order of nodes to one that can run.
#include <unordered_map>
#include <unordered_set>

#include "onnx/errors.hpp"
#include "onnx/model_file.hpp"

namespace tenscope::detail::onnx {
namespace {

constexpr int kNoNode = -1;

// Gives the node that makes each value.
std::vector<int> number_values(Body& model, bool is_subgraph) {
  std::unordered_map<std::string, int> numbers;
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
    if (const auto found = numbers.find(link.name); found != numbers.end()) {
      link.value = found->second;
    } else if (is_subgraph) {
      link.value = define(link.name, kNoNode);
      model.captures.push_back(link);
    }
    return link.value >= 0;
  };
  for (Node& node : model.nodes) {
    const auto read = [&](Link& link) {
      if (!link.name.empty() && !resolve(link)) {
        refuse("node {} reads {}, which nothing defines", node.label(), in_quotes(link.name));
      }
      node.reads.push_back(link.value);
    };
    std::ranges::for_each(node.inputs, read);
    for (const Attribute& attribute : node.attributes) {
      if (!attribute.graph) continue;
      for (const Link& capture : attribute.graph->captures) {
        Link outer{capture.name};
        read(outer);
      }
    }
  }
  for (Port& output : model.outputs) {
    if (output.name.empty() || !resolve(output))
      refuse("nothing defines the output {}", in_quotes(output.name));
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
      if (visit.next_input < nodes[visit.node].reads.size()) {
        const int value = nodes[visit.node].reads[visit.next_input++];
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

void drop_unneeded(Body& model) {
  std::vector<bool> needed(model.values);
  const auto is_needed = [&](const Link& link) { return link.value >= 0 && needed[link.value]; };
  for (const Port& output : model.outputs) needed[output.value] = true;
  for (auto node = model.nodes.rbegin(); node != model.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, is_needed)) *node = {};
    for (const int value : node->reads) {
      if (value >= 0) needed[value] = true;
    }
  }
  std::erase_if(model.nodes, [](const Node& node) { return node.outputs.empty(); });
}

void link_body(Body& model, bool is_subgraph) {
  std::unordered_set<std::string_view> stored;
  for (const StoredTensor& tensor : model.initializers) stored.insert(tensor.name);
  std::erase_if(model.inputs, [&](const Port& port) { return stored.contains(port.name); });
  for (const Node& node : model.nodes) {
    for (const Attribute& attribute : node.attributes) {
      if (attribute.graph) link_body(*attribute.graph, true);
    }
  }
  const std::vector<int> makers = number_values(model, is_subgraph);
  model.values = static_cast<int>(makers.size());
  std::vector<Node> ordered;
  ordered.reserve(model.nodes.size());
  for (const int index : running_order(model.nodes, makers)) {
    ordered.push_back(std::move(model.nodes[index]));
  }
  model.nodes = std::move(ordered);
  drop_unneeded(model);
}

}  // namespace

void link_nodes(ModelFile& model) {
  std::unordered_set<std::string> names;
  std::erase_if(model.outputs, [&](const Port& port) { return !names.insert(port.name).second; });
  link_body(model, false);
}

}  // namespace tenscope::detail::onnx
